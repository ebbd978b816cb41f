"""The dock widget, which joins the panels to a controller and drives it from Qt's event loop."""

import inspect
from collections.abc import Callable

from magicgui.widgets import Container
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.widgets.actions import ActionsPanel
from napari_scribbleseg.plugin.widgets.files import FileChooser, FilesPanel
from napari_scribbleseg.plugin.widgets.finishing import FinishingPanel
from napari_scribbleseg.plugin.widgets.keys import Keys
from napari_scribbleseg.plugin.widgets.labels import LabelsPanel
from napari_scribbleseg.plugin.widgets.layers import LayersPanel
from napari_scribbleseg.plugin.widgets.objects import ObjectsPanel
from napari_scribbleseg.plugin.widgets.parts import WheelGuard
from napari_scribbleseg.plugin.widgets.rules import RulesPanel
from napari_scribbleseg.plugin.widgets.settings import SettingsPanel
from napari_scribbleseg.plugin.widgets.spreading import SpreadingPanel

_PROGRESS_MS = 200
_PAUSE_AFTER_EDIT_MS = 10
_PAUSE_BEFORE_PANELS_MS = 200
_PAUSE_AFTER_MOVE_MS = 250
_AUTOSAVE_MS = 20_000
_LEAST_WIDTH = 360
_PANEL_MARGINS = (8, 2, 8, 2)


class _Bell(QObject):
    """Carries a call from any thread to the interface's. It has no parent, so it outlasts a closed dock."""

    rung = Signal()

    def ring(self) -> None:
        self.rung.emit()


class ScribbleDock(QWidget):
    """Segment from scribbles."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # Layers reached through napari's proxy are proxies too, and fail `is`.
        self.controller = controller = Controller(inspect.unwrap(napari_viewer))
        controller.is_live = True
        tools = Tools(controller)
        chooser = FileChooser(self, controller.selection)
        self.files_panel = FilesPanel(controller, chooser)
        self.layers_panel = LayersPanel(controller, tools)
        self.labels_panel = LabelsPanel(controller, tools)
        self.rules_panel = RulesPanel(controller, tools, self.labels_panel)
        self.settings_panel = SettingsPanel(controller)
        self.objects_panel = ObjectsPanel(controller)
        self.finishing_panel = FinishingPanel(controller, chooser)
        self.spreading_panel = SpreadingPanel(controller, chooser)
        self.actions_panel = ActionsPanel(controller, tools)
        self._scrolling_panels = (
            self.files_panel,
            self.layers_panel,
            self.labels_panel,
            self.rules_panel,
            self.settings_panel,
            self.objects_panel,
            self.finishing_panel,
            self.spreading_panel,
        )
        self._wheel_guard = WheelGuard(self)
        self._lay_out()
        self._keys = Keys(controller, self.labels_panel, self.settings_panel, self.objects_panel, self.actions_panel)

        self._progress_timer = self._timer(_PROGRESS_MS, self.actions_panel.render_progress, repeats=True)
        self._edit_timer = self._timer(_PAUSE_AFTER_EDIT_MS, controller.refresh)
        self._move_timer = self._timer(_PAUSE_AFTER_MOVE_MS, controller.follow_view)
        self._panels_timer = self._timer(_PAUSE_BEFORE_PANELS_MS, self._render_panels)
        self._timer(_AUTOSAVE_MS, self.files_panel.autosave.save, repeats=True).start()
        self._bell = _Bell()
        self._bell.rung.connect(self._poll, Qt.ConnectionType.QueuedConnection)
        controller.woken.connect(self._bell.ring)
        controller.watcher.edited.connect(self._refresh_soon)
        controller.watcher.moved.connect(self._follow_soon)
        controller.changed.connect(self._render_state)
        controller.selection.choices_changed.connect(self._render_state)
        self._render_state()
        self._bell.ring()

    def event(self, event: QEvent | None) -> bool:
        """Stop solving when the dock or its window closes."""
        kind = None if event is None else event.type()
        dock_closed = kind == QEvent.Type.ParentChange and self.parent() is None
        window_closed = kind == QEvent.Type.Hide and not (self.window() or self).isVisible()
        if dock_closed:
            self.controller.close()
            self._keys.unbind()
        elif kind == QEvent.Type.ParentChange:
            self._keys.bind()
        if dock_closed or window_closed:
            self.controller.cancel()
            self.controller.jobs.cancel()
            self.files_panel.autosave.save()
        return super().event(event)

    def _timer(self, milliseconds: int, action: Callable[[], object], *, repeats: bool = False) -> QTimer:
        timer = QTimer(self)
        timer.setInterval(milliseconds)
        timer.setSingleShot(not repeats)
        timer.timeout.connect(action)
        return timer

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

    def _follow_soon(self) -> None:
        self._move_timer.start()

    def _poll(self) -> None:
        self.controller.poll()

    def _render_state(self) -> None:
        """During a solve the panels wait: drawing them slows the solver, and most solves are over at once."""
        if self.controller.run is None and self.controller.jobs.current is None:
            self._progress_timer.stop()
        elif not self._progress_timer.isActive():
            self._progress_timer.start()
        if self.controller.run is None:
            self._render_panels()
        elif not self._panels_timer.isActive():
            self._panels_timer.start()

    def _render_panels(self) -> None:
        self._panels_timer.stop()
        for panel in (*self._scrolling_panels, self.actions_panel):
            panel.render_state()
        self._wheel_guard.protect(self.scroll_area)
