"""The panel that segments and keeps, and says what to do next."""

from magicgui.widgets import ComboBox, Container, ProgressBar, Widget

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.keeping import KeepAs
from napari_scribbleseg.plugin.widgets.layers import by_name
from napari_scribbleseg.plugin.widgets.parts import ERROR_COLOR, button, offer, row, shrinkable, wrapping_text

_ERROR_STYLE = f"border-left: 3px solid {ERROR_COLOR}; padding-left: 4px"
_STATUS_LINES = 3
_SEGMENT_WIDTH = 130


class ActionsPanel(Container[Widget]):
    """Segment and Cancel, Keep and its Undo, the progress bar and the status line."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.segment_button = button("Segment", "Segment the image into the Preview layer.", controller.segment)
        self.cancel_button = button("Cancel", "Stop segmenting.", controller.cancel)
        self.progress = ProgressBar(min=0, max=100)
        self.status = wrapping_text()
        self.status.min_height = _STATUS_LINES * self.status.native.fontMetrics().lineSpacing()
        self.keep_button = button("Keep", "Move Preview's foreground into Kept, and clear the strokes.", self._keep)
        self.undo_button = button("Undo keep", "Take back the last Keep, on all three layers.", controller.undo_keep)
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
                row(self.segment_button, self.progress, self.cancel_button),
                row(self.keep_button, self.undo_button),
                row(self.keep_as, self.kept),
            ],
            labels=False,
        )
        self.segment_button.min_width = _SEGMENT_WIDTH
        self.kept.changed.connect(controller.selection.choose_kept)

    def render_state(self) -> None:
        """Show the status, and enable what can be pressed now."""
        controller, selection = self._controller, self._controller.selection
        self.status.value = controller.status.text
        self.status.native.setStyleSheet(_ERROR_STYLE if controller.status.is_error else "")
        self.cancel_button.enabled = controller.run is not None
        self.keep_button.enabled = len(controller.painted) > 1
        self.undo_button.enabled = controller.can_undo_keep
        destinations = [(f"in {name}", layer) for name, layer in by_name(selection.kept_choices)]
        offer(self.kept, [("in a new layer", None), *destinations], selection.kept)
        self.render_progress()

    def render_progress(self) -> None:
        """Show how far the solve has come."""
        run = self._controller.run
        self.progress.value = 0 if run is None else round(100 * run.progress)
        self.progress.native.setTextVisible(run is not None)

    def _keep(self) -> None:
        self._controller.keep(KeepAs(self.keep_as.value))
