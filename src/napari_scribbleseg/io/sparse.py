"""Labels as runs of equal pixels, so that their size follows what is painted and not the volume."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.io.refusals import require_memory

_BLOCK_PIXELS = 2**20


@dataclass(frozen=True, eq=False)
class SparseLabels:
    """The nonzero pixels of an array, in C order. It shares no memory with the array."""

    shape: tuple[int, ...]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    labels: NDArray[np.int64]

    @classmethod
    def of(cls, labels: ArrayLike) -> Self:
        """From a whole array."""
        array = np.asarray(labels)
        if array.dtype.kind not in "bui":
            raise TypeError(f"Labels are whole numbers, but these have the dtype {array.dtype}. Convert them first.")
        flat = array.reshape(-1)
        changes = [np.zeros(1, np.int64)]
        for start in range(0, flat.size, _BLOCK_PIXELS):
            block = flat[start : start + _BLOCK_PIXELS + 1]
            changes.append(np.flatnonzero(block[1:] != block[:-1]) + start + 1)
        starts = np.concatenate(changes)
        painted = flat[starts] != 0
        lengths = np.diff(starts, append=flat.size)
        return cls(array.shape, starts[painted], lengths[painted], flat[starts[painted]].astype(np.int64))

    @classmethod
    def at(cls, shape: tuple[int, ...], indices: tuple[NDArray[np.intp], ...], values: ArrayLike) -> Self:
        """From some pixels, given as `numpy.nonzero` gives them, and their labels."""
        places, order = np.unique(np.ravel_multi_index(indices, shape), return_index=True)
        labels = np.broadcast_to(values, np.shape(indices[0]))[order].astype(np.int64)
        firsts = np.flatnonzero((np.diff(places, prepend=-2) != 1) | (np.diff(labels, prepend=0) != 0))
        return cls(shape, places[firsts], np.diff(firsts, append=len(places)), labels[firsts])

    @classmethod
    def from_bytes(cls, shape: tuple[int, ...], content: bytes) -> Self:
        """The inverse of `to_bytes`. Raises ValueError unless every run lies inside the shape."""
        gaps, lengths, labels = np.frombuffer(content, "<i8", len(content) // 24 * 3).reshape(3, -1)
        if (
            len(content) % 24
            or (gaps < 0).any()
            or (lengths < 1).any()
            or gaps.sum(dtype=float) + lengths.sum(dtype=float) > math.prod(shape)
        ):
            raise ValueError(f"It is damaged: its labels do not fit the shape {shape}. Use another copy.")
        return cls(shape, np.cumsum(gaps + lengths) - lengths, lengths.astype(np.int64), labels.astype(np.int64))

    def to_bytes(self) -> bytes:
        """Three rows of little-endian 64-bit integers: the gap before each run, its length and its label."""
        return np.array([self._gaps, self.lengths, self.labels], "<i8").tobytes()

    @property
    def indices(self) -> tuple[NDArray[np.intp], ...]:
        """Where the pixels are, as an index into the shape."""
        require_memory((len(self.shape) + 2, self.lengths.sum()), np.int64)
        places = np.arange(self.lengths.sum()) + np.repeat(np.cumsum(self._gaps), self.lengths)
        return np.unravel_index(places, self.shape)

    @property
    def values(self) -> NDArray[np.int64]:
        """The label at each of `indices`."""
        require_memory((self.lengths.sum(),), np.int64)
        return np.repeat(self.labels, self.lengths)

    def dense(self, at_least: type[np.unsignedinteger] = np.uint8) -> NDArray[Any]:
        """The whole array, in the smallest type that holds its labels."""
        extremes = (self.labels.min(initial=0), self.labels.max(initial=0))
        values = np.zeros(2 * len(self.labels) + 1, np.result_type(at_least, *map(np.min_scalar_type, extremes)))
        require_memory(self.shape, values.dtype)
        counts = np.empty(len(values), np.int64)
        values[1::2], counts[1::2], counts[:-1:2] = self.labels, self.lengths, self._gaps
        counts[-1] = math.prod(self.shape) - counts[:-1].sum()
        return np.repeat(values, counts).reshape(self.shape)

    @property
    def _gaps(self) -> NDArray[np.int64]:
        return np.diff(self.starts + self.lengths, prepend=0) - self.lengths
