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
        if volume.dtype.kind not in "bui":
            raise TypeError(
                f"The scribbles have the dtype {volume.dtype}, but labels are whole numbers. "
                "Paint in a Labels layer, or convert them with `scribbles.astype(int)`."
            )
        marked = volume != 0 if region.mask is None else (volume != 0) & region.mask
        positions = np.array(np.unravel_index(np.flatnonzero(marked), volume.shape))
        ids, firsts, labels = np.unique(volume[tuple(positions)], return_index=True, return_inverse=True)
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
