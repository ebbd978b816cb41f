"""An image and its strokes as the functions for volumes and models take them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from napari.layers import Image, Labels

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.inputs import Channels, Inputs, Source, require_one_grid
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.placing import geometry_of
from napari_scribbleseg.solver import Rule


@dataclass(frozen=True, eq=False)
class Subject:
    """The layers of one image, noted on the interface thread and read on any."""

    images: tuple[Source, ...]
    geometry: Geometry

    @classmethod
    def of(cls, images: Sequence[Image]) -> Self:
        """These layers are its channels."""
        sources = tuple(map(Source.of, images))
        require_one_grid(sources)
        return cls(sources, geometry_of(images[0]))

    @property
    def picture(self) -> Picture:
        """All frames, unread."""
        return Picture(Channels(self.images), self.geometry, self.images[0].name)

    @property
    def windows(self) -> list[tuple[slice, ...]]:
        """The index of each frame, or of the image itself."""
        return [(slice(time, time + 1),) for time in range(self.geometry.shape[0])] if self.geometry.has_time else [()]

    def read_frame(self, window: tuple[slice, ...]) -> Picture:
        """One of `windows`, without a time axis."""
        frame = self.geometry.frame
        return Picture(Channels(self.images, window)[()].reshape(-1, *frame.shape), frame)


@dataclass(frozen=True, eq=False)
class Example:
    """An image with its strokes, in all frames."""

    subject: Subject
    scribbles: Source
    legend: Legend

    @classmethod
    def of(cls, images: Sequence[Image], scribbles: Labels) -> Self:
        """Refuse strokes on another grid."""
        inputs = Inputs.capture(images, scribbles)
        inputs.require_same_grid()
        return cls(Subject.of(images), inputs.scribbles, Legend.of(scribbles))

    def read_strokes(self) -> SparseLabels:
        """Refuse a layer without any."""
        strokes = self.scribbles.sparse()
        if not strokes.labels.size:
            raise ValueError(f"'{self.scribbles.name}' has no strokes. Paint some, or Undo the Keep that cleared them.")
        return strokes

    def rules(self, painted: Collection[int]) -> list[Rule]:
        """The legend's directions have a part for each axis of the layer, and these for each axis of a frame."""
        skipped = self.subject.geometry.has_time
        rules = self.legend.rules(painted)
        return [replace(rule, direction=rule.direction and rule.direction[skipped:]) for rule in rules]


def shared_names(examples: Sequence[Example]) -> dict[int, str]:
    """The names of all. Refuses examples whose numbers mean different things."""
    first, names = examples[0], dict[int, str]()
    for example in examples:
        layer = example.scribbles.name
        if example.legend.background != first.legend.background:
            raise ValueError(f"'{first.scribbles.name}' and '{layer}' have different backgrounds. Choose the same one.")
        for label, name in example.legend.names.items():
            for other, taken in names.items():
                if (other == label) != (taken.casefold() == name.casefold()):
                    raise ValueError(
                        f"Label {label} is '{name}' in '{layer}', but label {other} is '{taken}' in another layer. "
                        "Give each number the same name in all."
                    )
            names.setdefault(label, name)
    return names
