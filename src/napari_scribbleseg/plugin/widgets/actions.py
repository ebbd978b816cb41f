"""The panel that segments and keeps, and says what to do next."""

from magicgui.widgets import CheckBox, ComboBox, Container, ProgressBar, Widget

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.widgets.layers import by_name
from napari_scribbleseg.plugin.widgets.parts import ERROR_COLOR, button, offer, row, show, shrinkable, wrapping_text

_ERROR_STYLE = f"border-left: 3px solid {ERROR_COLOR}; padding-left: 4px"
_STATUS_LINES = 3
_SEGMENT_WIDTH = 130


class ActionsPanel(Container[Widget]):
    """The status line, what is segmented and when, Keep and Undo."""

    def __init__(self, controller: Controller, tools: Tools) -> None:
        self._controller = controller
        self.status = wrapping_text()
        self.status.min_height = _STATUS_LINES * self.status.native.fontMetrics().lineSpacing()
        self.scope = ComboBox(
            choices=[(scope.value, scope) for scope in Scope],
            tooltip="One object solves only a box around the strokes, which grows with the object. "
            "In view previews the part of a large image that you are looking at.",
        )
        self.live = CheckBox(text="Live", tooltip="Segment after each stroke, erasure and undo (A).")
        self.suggest_button = button("Suggest", "Jump to where the next stroke helps most (N).", tools.suggest)
        self.segment_button = button("Segment", "Segment the image into the Preview layer (S).", controller.segment)
        self.cancel_button = button("Cancel", "Stop segmenting (Shift+S).", controller.cancel)
        self.progress = ProgressBar(min=0, max=100)
        self.keep_button = button(
            "Keep", "Move Preview's foreground into Kept, and clear the strokes (K).", controller.keep
        )
        self.undo_button = button("Undo", "Take back the last Keep, correction or clean-up (U).", controller.undo)
        self.keep_as = shrinkable(
            ComboBox(
                choices=[(f"as {keep_as}", keep_as) for keep_as in KeepAs],
                tooltip="Number the kept pixels by their label, or give each connected object a new number.",
            )
        )
        self.kept = shrinkable(ComboBox(tooltip="Where Keep writes. No solve takes this layer's labelled pixels."))
        super().__init__(
            widgets=[
                self.status,
                row(self.scope, self.live, self.suggest_button),
                row(self.segment_button, self.progress, self.cancel_button),
                row(self.keep_button, self.undo_button),
                row(self.keep_as, self.kept),
            ],
            labels=False,
        )
        self.segment_button.min_width = self.scope.min_width = _SEGMENT_WIDTH
        # PySide hands back a StrEnum as a plain string.
        self.scope.changed.connect(lambda scope: tools.choose_scope(Scope(scope)))
        self.live.changed.connect(controller.set_live)
        self.keep_as.changed.connect(self._choose_numbering)
        self.kept.changed.connect(controller.selection.choose_kept)

    def render_state(self) -> None:
        """Show the status, and enable what can be pressed now."""
        controller, selection, status = self._controller, self._controller.selection, self._controller.status
        self.status.value = status.text
        if (style := _ERROR_STYLE if status.is_error else "") != self.status.native.styleSheet():
            self.status.native.setStyleSheet(style)
        show(self.scope, controller.scope)
        show(self.live, controller.is_live)
        show(self.keep_as, controller.keep_as)
        self.suggest_button.enabled = controller.result is not None
        has_result = len(controller.painted) > 1 and controller.scope is not Scope.VIEW
        self.keep_button.enabled = has_result or controller.history.reopened is not None
        self.undo_button.enabled = controller.history.can_undo
        destinations = [(f"in {name}", layer) for name, layer in by_name(selection.kept_choices)]
        offer(self.kept, [("in a new layer", None), *destinations], selection.kept)
        self.render_progress()

    def render_progress(self) -> None:
        """Show how far the solve has come, or else the job, and offer to cancel it."""
        job = self._controller.jobs.current
        run = self._controller.run or (job and job.reins)
        self.cancel_button.enabled = run is not None
        # magicgui's setter would process events, and Qt's would draw the whole window at once.
        bar, done = self.progress.native, 0 if run is None else run.progress
        if (round(done * bar.maximum()), run is not None) != (bar.value(), bar.isTextVisible()):
            bar.setUpdatesEnabled(False)
            bar.setValue(round(done * bar.maximum()))
            bar.setTextVisible(run is not None)
            bar.setUpdatesEnabled(True)

    def _choose_numbering(self, keep_as: str) -> None:
        self._controller.keep_as = KeepAs(keep_as)
