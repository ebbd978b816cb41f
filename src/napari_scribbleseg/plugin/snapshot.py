"""What the painted layers held at one moment. Taking it reads every pixel, so it is done off the interface thread."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.plugin.numbering import MOST_CLASSES

_MOSTLY = 0.8


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The strokes and the kept labels in the inputs' frame, safe from further painting."""

    inputs: Inputs
    strokes: SparseLabels
    kept: SparseLabels | None
    painted: list[int]
    """The labels that have strokes, ascending."""
    is_on_kept: bool
    """Whether most of each label's strokes, or all of one's, lie on kept objects. They then start no solve."""

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        """Read the layers. An edit may tear this, so take another after each."""
        strokes = inputs.scribbles.sparse(inputs.window)
        painted = np.unique(strokes.labels).tolist()
        if inputs.kept is None:
            return cls(inputs, strokes, None, painted, False)
        kept = inputs.read(inputs.kept)
        return cls(inputs, strokes, SparseLabels.of(kept), painted, _lie_on(kept, strokes))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Snapshot)
            and self.has_scene_of(other)
            and self.inputs.scribbles.grid.matches(other.inputs.scribbles.grid)
            and are_same(self.strokes, other.strokes)
        )

    def has_scene_of(self, other: "Snapshot") -> bool:
        """Whether both differ in their strokes at most."""
        ours, theirs = self.inputs, other.inputs
        return (ours.images, ours.frame) == (theirs.images, theirs.frame) and are_same(self.kept, other.kept)

    def free_pixels(self) -> NDArray[np.bool_] | None:
        """Where nothing is kept, or None for everywhere."""
        if self.inputs.kept is None or self.kept is None or not self.kept.labels.size:
            return None
        free: NDArray[np.bool_] = self.inputs.read(self.inputs.kept) == 0
        return free

    def free_strokes(self, free: NDArray[np.bool_] | None = None) -> NDArray[Any]:
        """The scribbles on the image's grid. Every label must have some on the `free` pixels."""
        inputs, scribbles = self.inputs, self.inputs.scribbles
        strokes, indices = np.zeros(self.strokes.shape, scribbles.data.dtype), self.strokes.indices
        strokes[indices] = self.strokes.values
        if not scribbles.grid.matches(inputs.grid):
            strokes = scribbles.grid.resample(strokes, onto=inputs.grid)
            indices = np.nonzero(strokes)
            self._require_every_label(
                strokes[indices],
                f"outside the image: '{scribbles.name}' has shape {scribbles.grid.shape} and "
                f"'{inputs.images[0].name}' has shape {inputs.grid.shape}, placed differently. "
                "Paint it on the image, or give both layers the same scale and translation.",
            )
        if free is not None:
            self._require_every_label(
                strokes[indices][free[indices]],
                "on kept pixels, which no solve takes. Paint it elsewhere, or erase it.",
            )
        return strokes

    def _require_every_label(self, values: NDArray[Any], where_else: str) -> None:
        if lost := set(self.painted) - set(np.unique(values).tolist()):
            raise ValueError(f"Label {min(lost)} is painted only {where_else}")


def _lie_on(kept: NDArray[Any], strokes: SparseLabels) -> bool:
    if kept.shape != strokes.shape or not 0 < len(np.unique(strokes.labels)) <= MOST_CLASSES:
        return False
    _, labels = np.unique(strokes.values, return_inverse=True)
    shares = np.bincount(labels, kept[strokes.indices] != 0) / np.bincount(labels)
    return bool(shares.min() > _MOSTLY or shares.max() == 1)


def are_same(first: SparseLabels | None, second: SparseLabels | None) -> bool:
    """Whether both hold the same labels at the same pixels."""
    if first is None or second is None:
        return first is second
    return all(np.array_equal(value, getattr(second, name)) for name, value in vars(first).items())
