"""Which layers the user works on, kept valid while layers come and go."""

from collections.abc import Sequence
from typing import Any

from napari.components import LayerList
from napari.layers import Image, Labels, Layer, Shapes
from psygnal import Signal

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.wording import Wording


class Selection:
    """The chosen Image layers, the scribbles, and the layer that Keep writes to."""

    changed = Signal()
    """Another layer was chosen."""
    choices_changed = Signal()
    """A layer was added, removed or renamed."""

    def __init__(self, layers: LayerList) -> None:
        self._layers = layers
        self.images = self._images_on_top()
        self.scribbles = _topmost(self.scribbles_choices, Role.SCRIBBLES) or _topmost(self.scribbles_choices, None)
        self.kept = _topmost(self.kept_choices, Role.KEPT)
        layers.events.connect(self._on_layer_event)

    @property
    def image_choices(self) -> list[Image]:
        """The layers that can be segmented."""
        return [layer for layer in self._layers if isinstance(layer, Image) and role_of(layer) is not Role.MAP]

    @property
    def scribbles_choices(self) -> list[Labels]:
        """The layers that can hold strokes."""
        return self._labels_other_than(Role.PREVIEW, Role.VIOLATIONS, Role.KEPT)

    @property
    def kept_choices(self) -> list[Labels]:
        """The layers that Keep can write to."""
        layers = self._labels_other_than(Role.PREVIEW, Role.VIOLATIONS, Role.SCRIBBLES)
        return [layer for layer in layers if layer is not self.scribbles and self._is_on_image_grid(layer)]

    @property
    def example_choices(self) -> list[Labels]:
        """The layers that rules can be learned from."""
        return [
            layer for layer in self._labels_other_than(Role.VIOLATIONS, Role.SCRIBBLES) if layer is not self.scribbles
        ]

    @property
    def region(self) -> Shapes | None:
        """The layer in which the user draws where to segment."""
        return next((layer for layer in reversed(self._layers) if role_of(layer) is Role.REGION), None)

    @property
    def legend(self) -> Legend:
        """The names, meanings and rules of the scribbles."""
        return Legend.of(self.scribbles)

    @property
    def wording(self) -> Wording:
        """The words for the legend and the image."""
        return Wording(self.legend, Grid.of(self.require_image()))

    def require_image(self) -> Image:
        """The first image, whose grid all results share. Without one, the error says what to do."""
        if not self.images:
            raise ValueError(guidance.NO_IMAGE.text)
        return self.images[0]

    def require_scribbles(self) -> Labels:
        """The scribbles. Without them, the error says what to do."""
        if self.scribbles is None:
            self.require_image()
            raise ValueError(guidance.NO_SCRIBBLES.text)
        return self.scribbles

    def includes(self, layer: Layer) -> bool:
        """Whether `layer` is one of those chosen."""
        return layer in self._chosen() or role_of(layer) is Role.REGION

    def require_kept(self) -> Labels:
        """The layer of finished labels. Without one, the error says what to do."""
        if self.kept is None:
            raise ValueError("Nothing is kept yet. Press Keep, or choose a segmentation in the box under it.")
        return self.kept

    def name_time_axis(self, is_time: bool) -> None:
        """Say whether the first axis of the chosen layers is time."""
        for layer in self._chosen():
            layer.axis_labels = ("t" if is_time else "z", *layer.axis_labels[1:])
        self._announce()

    def choose_images(self, images: Sequence[Image]) -> None:
        """Segment these layers, as the channels of one image."""
        self.images = list(images)
        self._announce()

    def choose_scribbles(self, scribbles: Labels | None) -> None:
        """Read strokes from this layer."""
        self.scribbles = scribbles
        self._announce()

    def choose_kept(self, kept: Labels | None) -> None:
        """Keep results in this layer. With None, the next Keep adds one."""
        self.kept = kept
        self._announce()

    def _chosen(self) -> list[Layer]:
        return [layer for layer in (*self.images, self.scribbles, self.kept) if layer is not None]

    def _announce(self) -> None:
        if self.kept not in self.kept_choices:
            self.kept = None
        self.changed.emit()

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "inserted":
            self._consider(event.value)
        if event.type in ("inserted", "removed", "changed", "name"):
            self._drop_missing()
            self.choices_changed.emit()

    def _consider(self, layer: Layer) -> None:
        """Choose a new layer if it fills a gap, is another channel, or is a fresh scribbles layer."""
        before = self.images, self.scribbles
        if role_of(layer) is Role.SCRIBBLES and layer in self.scribbles_choices:
            self.scribbles = layer
            if not self._is_on_image_grid(layer):
                self.images = []
        elif layer in self.image_choices and _is_channel(layer) and self._is_on_image_grid(layer):
            self.images = [*self.images, layer]
        self.images = self.images or self._images_on_top()
        if self.scribbles is None and layer in self.scribbles_choices:
            self.scribbles = layer
        if (self.images, self.scribbles) != before:
            self._announce()

    def _drop_missing(self) -> None:
        if all(layer in self._layers for layer in self._chosen()):
            return
        self.images = [image for image in self.images if image in self._layers] or self._images_on_top()
        # No other Labels layer steps in: it may be a finished segmentation, and Keep clears the scribbles.
        if self.scribbles not in self.scribbles_choices:
            self.scribbles = None
        self._announce()

    def _images_on_top(self) -> list[Image]:
        """The topmost image, with the channels that show through it."""
        images: list[Image] = []
        for layer in reversed(self.image_choices):
            if images and not (_is_channel(images[0]) and Grid.of(layer).matches(Grid.of(images[0]))):
                break
            images.insert(0, layer)
        return images

    def _labels_other_than(self, *roles: Role) -> list[Labels]:
        return [layer for layer in self._layers if isinstance(layer, Labels) and role_of(layer) not in roles]

    def _is_on_image_grid(self, layer: Image | Labels) -> bool:
        return bool(self.images) and Grid.of(layer).matches(Grid.of(self.images[0]))


def _topmost(layers: Sequence[Labels], role: Role | None) -> Labels | None:
    return next((layer for layer in reversed(layers) if role_of(layer) is role), None)


def _is_channel(image: Image) -> bool:
    """Whether `image` is drawn as napari draws every channel after the first."""
    return bool(image.blending == "additive")
