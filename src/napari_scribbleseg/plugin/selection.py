"""Which layers the user works on, kept valid while layers come and go."""

from collections.abc import Sequence
from typing import Any

from napari.components import LayerList
from napari.layers import Image, Labels, Layer, Shapes
from psygnal import Signal

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.placing import SOURCE_KEY
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.wording import Wording

_PAINTED_ON_KEY = "scribbleseg_painted_on"
_KEPT_FROM_KEY = "scribbleseg_kept_from"


class Selection:
    """The chosen Image layers, the scribbles, and the layer that Keep writes to.

    The last two remember their images, so that choosing one layer of another image brings the others along.
    """

    leaving = Signal()
    """Other images or scribbles are about to be chosen."""
    changed = Signal()
    """Another layer was chosen."""
    choices_changed = Signal()
    """A layer was added, removed or renamed."""

    def __init__(self, layers: LayerList) -> None:
        self._layers = layers
        self.images: list[Image] = []
        self.scribbles: Labels | None = None
        self.kept: Labels | None = None
        scribbles = _topmost(self.scribbles_choices, Role.SCRIBBLES) or _topmost(self.scribbles_choices, None)
        self.choose(self.images_under(scribbles) or self._images_on_top(), scribbles, None)
        kept = _topmost(self.kept_choices, Role.KEPT)
        self.choose_kept(self._kept_from(self.images) or (None if self._images_of(kept, _KEPT_FROM_KEY) else kept))
        layers.events.connect(self._on_layer_event)

    @property
    def image_choices(self) -> list[Image]:
        """The layers that can be segmented."""
        return [layer for layer in self._layers if isinstance(layer, Image) and role_of(layer) is not Role.MAP]

    @property
    def scribbles_choices(self) -> list[Labels]:
        """The layers that can hold strokes."""
        return self._labels_other_than(Role.PREVIEW, Role.VIOLATIONS, Role.KEPT, Role.RESULT)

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
        self.changed.emit()

    def images_under(self, scribbles: Labels | None) -> list[Image]:
        """The images that were chosen when these strokes were last painted, as far as they are still open."""
        return self._images_of(scribbles, _PAINTED_ON_KEY)

    def choose(self, images: Sequence[Image], scribbles: Labels | None, kept: Labels | None) -> None:
        """Work on these layers."""
        before = self.images, self.scribbles, self.kept
        if (list(images), scribbles) != before[:2]:
            self.leaving.emit()
        self.images, self.scribbles = list(images), scribbles
        self.kept = kept if kept in self.kept_choices else None
        for layer, key in (self.scribbles, _PAINTED_ON_KEY), (self.kept, _KEPT_FROM_KEY):
            if not self._belongs_elsewhere(layer, key, self.images):
                self._tie(layer, key)
        if (self.images, self.scribbles, self.kept) != before:
            self.changed.emit()

    def choose_images(self, images: Sequence[Image]) -> None:
        """Segment these layers, as the channels of one image."""
        scribbles, kept = self.scribbles, self.kept
        theirs = [layer for layer in self.scribbles_choices if set(self.images_under(layer)) & set(images)]
        if theirs and scribbles not in theirs:
            scribbles, kept = theirs[-1], None
        self.choose(images, scribbles, kept or self._kept_from(images))

    def choose_scribbles(self, scribbles: Labels | None) -> None:
        """Read strokes from this layer."""
        self._choose_with_kept(self.images_under(scribbles) or self.images, scribbles)

    def choose_kept(self, kept: Labels | None) -> None:
        """Keep results in this layer. With None, the next Keep adds one."""
        self.choose(self.images, self.scribbles, kept)
        self._tie(self.kept, _KEPT_FROM_KEY)

    def tie_scribbles(self) -> None:
        """Note that the scribbles are being painted on the chosen images."""
        self._tie(self.scribbles, _PAINTED_ON_KEY)

    def _chosen(self) -> list[Layer]:
        return [layer for layer in (*self.images, self.scribbles, self.kept) if layer is not None]

    def _tie(self, layer: Labels | None, key: str) -> None:
        if layer is not None and self.images:
            layer.metadata[key] = [image.unique_id for image in self.images]

    def _images_of(self, layer: Labels | None, key: str) -> list[Image]:
        ids = () if layer is None else layer.metadata.get(key, ())
        return [image for image in self.image_choices if image.unique_id in ids]

    def _belongs_elsewhere(self, layer: Labels | None, key: str, images: Sequence[Image]) -> bool:
        own = set(self._images_of(layer, key))
        return bool(own) and own.isdisjoint(images)

    def _kept_from(self, images: Sequence[Image]) -> Labels | None:
        layers = reversed(self._labels_other_than())
        return next((layer for layer in layers if set(self._images_of(layer, _KEPT_FROM_KEY)) & set(images)), None)

    def _choose_with_kept(self, images: Sequence[Image], scribbles: Labels | None) -> None:
        is_foreign = self._belongs_elsewhere(self.kept, _KEPT_FROM_KEY, images) or set(images).isdisjoint(self.images)
        self.choose(images, scribbles, self._kept_from(images) if is_foreign else self.kept)

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "inserted":
            self._consider(event.value)
        if event.type in ("inserted", "removed", "changed", "name"):
            self._drop_missing()
            self.choices_changed.emit()

    def _consider(self, layer: Layer) -> None:
        """Choose a new layer if it fills a gap, is another channel, or is a fresh scribbles layer."""
        images = self.images or self._images_on_top()
        if layer in self.scribbles_choices and role_of(layer) is Role.SCRIBBLES:
            self._choose_with_kept(images if self._is_on_image_grid(layer) else self._images_on_top(), layer)
        elif layer in self.scribbles_choices and self.scribbles is None:
            self.choose(images, layer, self.kept)
        elif layer in self.image_choices:
            is_channel = bool(self.images) and _is_channel_of(layer, images[0])
            self.choose([*images, layer] if is_channel else images, self.scribbles, self.kept)

    def _drop_missing(self) -> None:
        if not all(layer in self._layers for layer in self._chosen()):
            images = [image for image in self.images if image in self._layers] or self._images_on_top()
            # No other Labels layer steps in: it may be a finished segmentation, and Keep clears the scribbles.
            self.choose(images, self.scribbles if self.scribbles in self.scribbles_choices else None, self.kept)

    def _images_on_top(self) -> list[Image]:
        """The topmost image, with the channels that show through it."""
        images: list[Image] = []
        for layer in reversed(self.image_choices):
            if images and not _is_channel_of(images[0], layer):
                break
            images.insert(0, layer)
        return images

    def _labels_other_than(self, *roles: Role) -> list[Labels]:
        return [layer for layer in self._layers if isinstance(layer, Labels) and role_of(layer) not in roles]

    def _is_on_image_grid(self, layer: Image | Labels) -> bool:
        return bool(self.images) and Grid.of(layer).matches(Grid.of(self.images[0]))


def _topmost(layers: Sequence[Labels], role: Role | None) -> Labels | None:
    return next((layer for layer in reversed(layers) if role_of(layer) is role), None)


def _is_channel_of(layer: Image, image: Image) -> bool:
    """Whether `layer` is drawn as napari draws every channel after the first, and comes from the same file."""
    files = [other.metadata.get(SOURCE_KEY) or other.source.path for other in (layer, image)]
    return bool(layer.blending == "additive" and files[0] == files[1] and Grid.of(layer).matches(Grid.of(image)))
