"""Changes to Kept and the scribbles that can be taken back. Plan them on any thread; that checks everything."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from napari.layers import Labels
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.inputs import Indices
from napari_scribbleseg.plugin.numbering import NUMBERING_KEY, Numbering
from napari_scribbleseg.plugin.placing import NAMES_KEY
from napari_scribbleseg.plugin.tiled import TiledArray

STROKES_KEY = "scribbleseg_strokes"
"""In Kept's metadata: for an id, the strokes that made it."""
_MOST_IN_NAPARIS_HISTORY = 2**17  # pixels


def indices_where(is_chosen: NDArray[np.bool_]) -> Indices:
    """`numpy.nonzero`, which is several times slower on a volume."""
    return np.unravel_index(np.flatnonzero(is_chosen), is_chosen.shape)


def box_around(indices: Indices) -> tuple[slice, ...]:
    """The smallest box that holds these pixels."""
    return tuple(slice(axis.min(), axis.max() + 1) for axis in indices)


def writable(layer: Labels) -> Any:
    """The layer's array, if it can be edited."""
    if not (isinstance(layer.data, TiledArray) or (isinstance(layer.data, np.ndarray) and layer.data.flags.writeable)):
        raise ValueError(
            f"Cannot write to '{layer.name}', which is read-only, lazy or multiscale. "
            "Choose another layer, or add a copy of it that is a NumPy array."
        )
    return layer.data


@dataclass(frozen=True, eq=False)
class Edit:
    """Some pixels of a layer, with their values before and after."""

    layer: Labels
    shape: tuple[int, ...]
    places: NDArray[np.intp]
    """Flat indices."""
    before: NDArray[Any]
    after: NDArray[Any]

    @classmethod
    def plan(cls, layer: Labels, indices: Indices, after: ArrayLike, before: ArrayLike | None = None) -> Self:
        """Write `after` wherever these pixels still hold `before`, which by default is what they hold now."""
        data, largest = writable(layer), np.max(after, initial=0)
        if largest > np.iinfo(data.dtype).max:
            raise ValueError(
                f"'{layer.name}' holds {data.dtype}, which has no room for label {largest}. "
                "Right-click it and choose a larger type under Convert data type."
            )
        old, new = (
            np.broadcast_to(np.asarray(values).astype(data.dtype), indices[0].shape)
            for values in (data[indices] if before is None else before, after)
        )
        return cls(layer, data.shape, np.ravel_multi_index(indices, data.shape), old, new)

    @classmethod
    def filling(cls, layer: Labels, indices: Indices, after: ArrayLike) -> Self:
        """Write `after` to those of these pixels that are still 0."""
        return cls.plan(layer, indices, after, before=0)

    def replace(self, old: NDArray[Any], new: NDArray[Any]) -> None:
        """Leave alone the pixels that were edited by hand meanwhile."""
        layer, places = self.layer, self.places
        untouched = layer.data.take(places) == old
        if not untouched.all():
            places, new = places[untouched], new[untouched]
        if not places.size:
            return
        # A hidden layer has no slice to edit. Showing one that is already visible would put its brush away.
        if not layer.visible:
            layer.visible = True
        if places.size <= _MOST_IN_NAPARIS_HISTORY:
            layer.data_setitem(np.unravel_index(places, self.shape), new, refresh=False)
        else:
            layer.data.put(places, new)
            _forget_napari_history(layer)
        layer.refresh()  # unlike the edit's own refresh, this redraws the thumbnail


def _forget_napari_history(layer: Labels) -> None:
    """After a write that it has not seen, napari's undo would bring back stale pixels."""
    mode, layer.editable = layer.mode, False
    layer.editable, layer.mode = True, mode


@dataclass(frozen=True, eq=False)
class Reopened:
    """An object that has left Kept to be corrected. Indices are those of its frame."""

    label: int
    frame: int | None
    pixels: Indices
    strokes: SparseLabels
    painted_with: int


@dataclass(frozen=True, eq=False)
class Change:
    """One step for Undo."""

    kept: Edit
    scribbles: Edit | None
    frame: int | None
    strokes_by_id: Mapping[int, SparseLabels | None] = field(default_factory=dict)
    """What Reopen should bring back for these ids."""
    names: Mapping[int, str] = field(default_factory=dict)
    reopened: Reopened | None = None
    is_keep: bool = False
    numbering: Numbering | None = None
    """What Kept's numbers mean afterwards, if that is news."""
    _metadata_before: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def layers(self) -> list[Labels]:
        """The layers that it writes to."""
        return [edit.layer for edit in self._edits]

    @property
    def fits(self) -> bool:
        """Whether the layers still have the shape that they had."""
        return all(edit.layer.data.shape == edit.shape for edit in self._edits)

    @property
    def _edits(self) -> list[Edit]:
        return [self.kept, self.scribbles] if self.scribbles else [self.kept]

    def apply(self) -> None:
        """Carry it out."""
        for edit in self._edits:
            edit.replace(edit.before, edit.after)
        metadata = self.kept.layer.metadata
        blank: dict[str, Any] = {STROKES_KEY: {}, NAMES_KEY: {}, NUMBERING_KEY: None}
        self._metadata_before.update({key: metadata.get(key, value) for key, value in blank.items()})
        metadata[NUMBERING_KEY] = self.numbering or metadata.get(NUMBERING_KEY)
        strokes = {**metadata.get(STROKES_KEY, {}), **self.strokes_by_id}
        metadata[STROKES_KEY] = {label: own for label, own in strokes.items() if own is not None}
        metadata[NAMES_KEY] = {**metadata.get(NAMES_KEY, {}), **self.names}

    def revert(self) -> None:
        """Take it back."""
        for edit in self._edits:
            edit.replace(edit.after, edit.before)
        self.kept.layer.metadata.update(self._metadata_before)
