"""Keep: move a result's foreground into the user's layer, in a way that can be taken back."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from skimage import measure

from napari_scribbleseg.plugin.legend import Legend


class KeepAs(StrEnum):
    """How kept pixels are numbered."""

    CLASSES = "classes"
    OBJECTS = "separate objects"


def class_numbers(labels: NDArray[Any], background: int | None) -> NDArray[Any]:
    """Write the background as 0 and close the gap. A label's number never depends on which others are painted."""
    if background is None:
        return labels
    return np.where(labels == background, 0, labels - (labels > background))


def stroke_numbers(classes: NDArray[Any], background: int | None) -> NDArray[Any]:
    """The inverse of `class_numbers`."""
    if background is None:
        return classes
    wide = classes.astype(np.promote_types(classes.dtype, np.uint32))
    return np.where(wide == 0, background, wide + (wide >= background))


@dataclass(frozen=True)
class _Edit:
    """Some pixels of a layer, with their values before and after."""

    layer: Labels
    shape: tuple[int, ...]
    indices: tuple[NDArray[np.intp], ...]
    before: NDArray[Any]
    after: NDArray[Any]

    @classmethod
    def plan(cls, layer: Labels, indices: tuple[NDArray[np.intp], ...], after: NDArray[Any]) -> Self:
        if not (isinstance(layer.data, np.ndarray) and layer.data.flags.writeable):
            raise ValueError(
                f"Keep cannot write to '{layer.name}', which is read-only, lazy or multiscale. "
                "Choose another layer, or add a copy of it that is a NumPy array."
            )
        if after.max(initial=0) > np.iinfo(layer.data.dtype).max:
            raise ValueError(
                f"'{layer.name}' holds {layer.data.dtype}, which has no room for label {after.max()}. "
                "Right-click it and choose a larger type under Convert data type."
            )
        return cls(layer, layer.data.shape, indices, layer.data[indices], after)

    def apply(self) -> None:
        self._replace(self.before, self.after)

    def revert(self) -> None:
        self._replace(self.after, self.before)

    def _replace(self, old: NDArray[Any], new: NDArray[Any]) -> None:
        """Write through napari's own history, and leave alone the pixels that were edited by hand meanwhile."""
        untouched = self.layer.data[self.indices] == old
        # A hidden layer has no slice to edit. Showing one that is already visible would put its brush away.
        if not self.layer.visible:
            self.layer.visible = True
        self.layer.data_setitem(tuple(axis[untouched] for axis in self.indices), new[untouched], refresh=False)
        self.layer.refresh()  # unlike the edit's own refresh, this redraws the thumbnail


class Keep:
    """One press of Keep. Making it checks everything and changes nothing."""

    def __init__(self, labels: NDArray[Any], scribbles: Labels, kept: Labels, keep_as: KeepAs) -> None:
        taken = np.asarray(kept.data)
        numbers = class_numbers(labels, Legend.of(scribbles).background) * (taken == 0)
        foreground = np.nonzero(numbers)
        if keep_as is KeepAs.OBJECTS:
            values = measure.label(numbers)[foreground].astype(np.uint64) + int(taken.max(initial=0))
        else:
            values = numbers[foreground]
        if not values.size:
            raise ValueError("There is nothing to keep but background. Paint on an object with another label.")
        strokes = np.nonzero(np.asarray(scribbles.data))
        self.count = len(np.unique(values))
        self._edits = (
            _Edit.plan(kept, foreground, values),
            _Edit.plan(scribbles, strokes, np.zeros(len(strokes[0]), np.uint8)),
        )

    @property
    def layers(self) -> tuple[Labels, ...]:
        """The layer that receives the labels, and the scribbles."""
        return tuple(edit.layer for edit in self._edits)

    @property
    def is_revertible(self) -> bool:
        """Whether both layers still have the shape that they had."""
        return all(edit.layer.data.shape == edit.shape for edit in self._edits)

    def apply(self) -> None:
        """Write the labels and clear the strokes."""
        for edit in self._edits:
            edit.apply()

    def revert(self) -> None:
        """Take the labels back out and restore the strokes."""
        for edit in self._edits:
            edit.revert()
