"""The buttons that correct kept objects."""

from magicgui.widgets import Container, Widget

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.proofreader import Proofreader
from napari_scribbleseg.plugin.widgets.parts import button


class ObjectsPanel(Container[Widget]):
    """Strokes on kept objects say which ones are meant."""

    def __init__(self, controller: Controller) -> None:
        self._selection, proofreader = controller.selection, Proofreader(controller)
        self.reopen_button = button("Reopen", "Dab a kept object, and return it to Preview (R).", proofreader.reopen)
        self.split_button = button("Split", "Paint a stroke on each part, and cut the object (G).", proofreader.split)
        self.merge_button = button("Merge", "Paint across kept objects, and join them (J).", proofreader.merge)
        self.delete_button = button("Delete", "Dab kept objects, and remove them (D).", proofreader.delete)
        widgets = [self.reopen_button, self.split_button, self.merge_button, self.delete_button]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)

    def render_state(self) -> None:
        """Offer the buttons once something is kept."""
        self.visible = self._selection.kept is not None and self._selection.scribbles is not None
