"""Boxes in a volume."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.solver.default_model.position import Face
from napari_scribbleseg.solver.strokes import Strokes


class Box(NamedTuple):
    """The pixels from `start` up to but not including `stop`."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def between(cls, start: ArrayLike, stop: ArrayLike) -> "Box":
        """From any whole numbers."""
        return cls(*map(tuple, np.array([start, stop], np.int64).tolist()))

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        """All of a volume."""
        return cls((0,) * len(shape), tuple(shape))

    @classmethod
    def around(cls, positions: NDArray[np.intp]) -> "Box":
        """The least box that holds these columns of coordinates."""
        return cls.between(positions.min(axis=1), positions.max(axis=1) + 1)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its sides."""
        return tuple(stop - start for start, stop in zip(*self, strict=True))

    @property
    def size(self) -> int:
        """Its pixels."""
        return math.prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        """As an index."""
        return tuple(map(slice, *self))

    @property
    def trailing(self) -> tuple[Any, ...]:
        """As an index into an array's last axes."""
        return ..., *self.slices

    def grown(self, margins: ArrayLike, limit: "Box", aligned: ArrayLike = 1) -> "Box":
        """With margins, as far as they lie in `limit`, and starting on a multiple of `aligned`."""
        start = np.subtract(self.start, margins) // aligned * aligned
        return Box.between(start, np.add(self.stop, margins)).within(limit)

    def within(self, other: "Box") -> "Box":
        """What both hold, which may be nothing."""
        return Box.between(*np.clip(self, *other))

    def seen_from(self, outer: "Box") -> "Box":
        """In the coordinates of an array that holds `outer`."""
        return Box.between(*np.subtract(self, outer.start))

    def cuts(self, whole: "Box") -> list[Face]:
        """Its faces that lie inside `whole`."""
        return [(axis, -end) for end in (0, 1) for axis in range(3) if self[end][axis] != whole[end][axis]]

    def tiles(self, sides: Sequence[int]) -> Iterator["Box"]:
        """Boxes that cover it, in C order. The last along each axis may be shorter."""
        for start in product(*map(range, *self, sides)):
            yield Box(start, tuple(map(min, self.stop, (at + side for at, side in zip(start, sides, strict=True)))))

    def holds(self, positions: NDArray[np.intp]) -> NDArray[np.bool_]:
        """For each column of coordinates, whether it lies inside."""
        start, stop = np.array(self)[..., None]
        inside: NDArray[np.bool_] = ((start <= positions) & (positions < stop)).all(axis=0)
        return inside

    def own(self, strokes: Strokes, among: "Box | None" = None) -> Strokes:
        """In its own coordinates, the strokes that lie in it, or in a part of it. They keep all their ids."""
        box = among or self
        planes = slice(*np.searchsorted(strokes.positions[0], [box.start[0], box.stop[0]]))
        labels, positions = strokes.labels[planes], strokes.positions[:, planes]
        inside = box.holds(positions)
        return Strokes(strokes.ids, labels[inside], positions[:, inside] - np.array(self.start)[:, None])
