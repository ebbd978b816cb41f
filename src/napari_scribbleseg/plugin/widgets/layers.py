"""The panel that chooses the image and the scribbles."""

from collections.abc import Iterable

from magicgui.widgets import CheckBox, ComboBox, Container, Select, Widget
from napari.layers import Layer

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.placing import names_time
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.widgets.parts import button, form, offer, row, show, shrinkable

_MOST_LIST_ROWS = 4


def by_name(layers: Iterable[Layer]) -> list[tuple[str, Layer]]:
    """Entries for a list of layers."""
    return [(layer.name, layer) for layer in layers]


class LayersPanel(Container[Widget]):
    """Image layers, and a scribbles layer or the button that makes one."""

    def __init__(self, controller: Controller, tools: Tools) -> None:
        self._selection = controller.selection
        self.images = Select(label="Image", tooltip="Hold Ctrl to select several layers as channels of one image.")
        self.scribbles = shrinkable(
            ComboBox(
                tooltip="A Labels layer with your strokes. If they opened as an image, "
                "right-click that layer and choose Convert to Labels."
            )
        )
        self.create_button = button("New scribbles", "Add a layer that matches the image.", tools.create_scribbles)
        self.is_time = CheckBox(text="The first axis is time", tooltip="Segment one frame at a time.")
        super().__init__(
            widgets=[form(self.images, row(self.scribbles, self.create_button, label="Strokes")), self.is_time],
            labels=False,
        )
        self.is_time.changed.connect(self._selection.name_time_axis)
        self.images.changed.connect(self._choose_images)
        self.scribbles.changed.connect(self._selection.choose_scribbles)

    def render_state(self) -> None:
        """Show the layers on offer, and those chosen."""
        selection = self._selection
        offer(self.images, by_name(selection.image_choices), selection.images)
        rows = min(max(1, len(selection.image_choices)), _MOST_LIST_ROWS)
        self.images.native.setFixedHeight(round((rows + 0.6) * self.images.native.fontMetrics().lineSpacing()))
        offer(self.scribbles, [("(none)", None), *by_name(selection.scribbles_choices)], selection.scribbles)
        self.create_button.enabled = bool(selection.images)
        self.is_time.visible = bool(selection.images) and selection.images[0].ndim > 2
        show(self.is_time, bool(selection.images) and names_time(selection.images[0]))

    def _choose_images(self, clicked: list[Layer]) -> None:
        self._selection.choose_images([layer for layer in self._selection.image_choices if layer in clicked])
