"""The user's scribbles as a list of marked pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.region import Region


@dataclass(frozen=True, eq=False)
class Strokes:
    """The marked pixels inside the mask, in C order, on the host."""

    ids: NDArray[Any]
    """The user's label ids, in the scribbles' dtype. They come by their first pixel, so their numbers sway nothing."""
    labels: NDArray[np.intp]
    """For each marked pixel, an index into `ids`."""
    positions: NDArray[np.intp]
    """The rows z, y and x of the marked pixels in the volume."""

    @classmethod
    def read(cls, scribbles: Any, region: Region) -> "Strokes":
        """Check and collect the scribbles."""
        volume = region.crop(scribbles, "scribbles")
        check_whole_numbers(volume.dtype)
        marked = volume != 0 if region.mask is None else (volume != 0) & region.mask
        positions = np.array(np.unravel_index(np.flatnonzero(marked), volume.shape))
        return cls.at(positions, volume[tuple(positions)])

    @classmethod
    def at(cls, positions: NDArray[np.intp], values: NDArray[Any]) -> "Strokes":
        """From the marked pixels in C order, and the id at each."""
        ids, firsts, labels = np.unique(values, return_index=True, return_inverse=True)
        if ids.size and ids[0] < 0:
            raise ValueError(f"The scribbles hold the label {ids[0]}. Number labels from 1, and leave 0 for unmarked.")
        order = np.argsort(firsts)
        return cls(ids[order], np.argsort(order)[labels], positions)

    @classmethod
    def numbered(cls, count: int, scribbles: Any, region: Region) -> "Strokes":
        """Strokes, perhaps none, among the labels 1 to `count`."""
        ids = np.arange(1, count + 1, dtype=np.min_scalar_type(count))
        if scribbles is None:
            return cls(ids, np.empty(0, np.intp), np.empty((3, 0), np.intp))
        read = cls.read(scribbles, region)
        if read.ids.size and read.ids.max() > count:
            raise ValueError(
                f"The scribbles hold the label {read.ids.max()}, but there are costs for 1 to {count} only."
            )
        dtype = read.ids.dtype if read.ids.dtype.kind != "b" and count <= np.iinfo(read.ids.dtype).max else ids.dtype
        return cls(ids.astype(dtype), read.ids[read.labels].astype(np.intp) - 1, read.positions)

    def same_as(self, other: "Strokes") -> bool:
        """Whether both mark the same pixels with the same ids."""
        return np.array_equal(self.positions, other.positions) and np.array_equal(
            self.ids[self.labels], other.ids[other.labels]
        )


def check_whole_numbers(dtype: np.dtype[Any]) -> None:
    """Refuse scribbles of another kind."""
    if dtype.kind not in "bui":
        raise TypeError(
            f"The scribbles have the dtype {dtype}, but labels are whole numbers. "
            "Paint in a Labels layer, or convert them with `scribbles.astype(int)`."
        )


def check_two_labels(ids: NDArray[Any], place: str = "") -> None:
    """Say what to paint next, if there is nothing to tell apart."""
    if len(ids) == 0:
        raise ValueError(f"There are no strokes{place}. Paint at least two labels, such as background and an object.")
    if len(ids) == 1:
        raise ValueError(f"Only one label, {int(ids[0])}, has strokes{place}. Paint a second label on the rest.")
