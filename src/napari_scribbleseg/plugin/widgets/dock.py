"""The dock widget, which joins the panels to a controller and drives it from Qt's event loop."""

import inspect

from magicgui.widgets import Container
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.widgets.actions import ActionsPanel
from napari_scribbleseg.plugin.widgets.labels import LabelsPanel
from napari_scribbleseg.plugin.widgets.layers import LayersPanel
from napari_scribbleseg.plugin.widgets.parts import WheelGuard
from napari_scribbleseg.plugin.widgets.rules import RulesPanel
from napari_scribbleseg.plugin.widgets.settings import SettingsPanel

_POLL_MS = 15
_PAUSE_AFTER_EDIT_MS = 100
_LEAST_WIDTH = 360
_PANEL_MARGINS = (8, 4, 8, 4)


class ScribbleDock(QWidget):
    """Segment from scribbles."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # Layers reached through napari's proxy are proxies too, and fail `is`.
        self.controller = Controller(inspect.unwrap(napari_viewer))
        self.layers_panel = LayersPanel(self.controller)
        self.labels_panel = LabelsPanel(self.controller)
        self.rules_panel = RulesPanel(self.controller, self.labels_panel)
        self.actions_panel = ActionsPanel(self.controller)
        self.settings_panel = SettingsPanel(self.controller)
        self._scrolling_panels = self.layers_panel, self.labels_panel, self.rules_panel, self.settings_panel
        self._wheel_guard = WheelGuard(self)
        self._lay_out()

        self._poll_timer = QTimer(self)
        self._poll_timer.setInterval(_POLL_MS)
        self._poll_timer.timeout.connect(self._poll)
        self._edit_timer = QTimer(self)
        self._edit_timer.setInterval(_PAUSE_AFTER_EDIT_MS)
        self._edit_timer.setSingleShot(True)
        self._edit_timer.timeout.connect(self.controller.refresh)

        self.controller.edited.connect(self._refresh_soon)
        self.controller.changed.connect(self._render_state)
        self.controller.selection.choices_changed.connect(self._render_state)
        self._render_state()

    def event(self, event: QEvent | None) -> bool:
        """Stop solving when the dock or its window closes."""
        kind = None if event is None else event.type()
        dock_closed = kind == QEvent.Type.ParentChange and self.parent() is None
        window_closed = kind == QEvent.Type.Hide and not (self.window() or self).isVisible()
        if dock_closed or window_closed:
            self.controller.cancel()
        return super().event(event)

    def _lay_out(self) -> None:
        """The status line and its buttons stay in sight, however many labels and rules there are."""
        for panel in (*self._scrolling_panels, self.actions_panel):
            panel.margins = _PANEL_MARGINS
        self._content = Container(widgets=self._scrolling_panels, labels=False)
        self._content.margins = (0, 0, 0, 0)
        self._content.native.layout().addStretch(1)
        self.scroll_area = QScrollArea()
        self.scroll_area.setWidget(self._content.native)
        self.scroll_area.setWidgetResizable(True)
        self.scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.scroll_area, stretch=1)
        layout.addWidget(self.actions_panel.native)
        self.setMinimumWidth(_LEAST_WIDTH)

    def _refresh_soon(self) -> None:
        self._edit_timer.start()

    def _poll(self) -> None:
        self.controller.poll()
        self.actions_panel.render_progress()

    def _render_state(self) -> None:
        for panel in (*self._scrolling_panels, self.actions_panel):
            panel.render_state()
        self._wheel_guard.protect(self.scroll_area)
        if self.controller.run is None:
            self._poll_timer.stop()
        else:
            self._poll_timer.start()
