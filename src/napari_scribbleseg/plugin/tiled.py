"""Arrays for layers on a huge grid, which hold only the parts that are not 0."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from napari_scribbleseg.io.sparse import SparseLabels

MOST_DENSE_PIXELS = 2**28
_MOST_READ_PIXELS = 2**30
_TILE = (8, 64, 64)

_Corner = tuple[int, ...]


class TiledArray:
    """Enough of NumPy's indexing for napari to draw, paint and undo: boxes, and pixels as `numpy.nonzero` gives them.

    A zarr array in memory would store as little, but napari reads a whole plane at each move of a slider, and zarr
    visits every chunk of that plane. This visits only the tiles that were written.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.ndim, self.size = len(shape), math.prod(shape)
        self._sides = ((1,) * self.ndim + _TILE)[-self.ndim :]
        self._tiles: dict[_Corner, NDArray[Any]] = {}

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(tile.nbytes for tile in self._tiles.values())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any) -> Any:
        if _is_pixels(key):
            return self._gather(key)
        starts, stops, within = self._box(key)
        if math.prod((stops - starts).tolist()) > _MOST_READ_PIXELS:
            if _is_3d_view(key, self.ndim):
                return np.zeros((1, 1, 1), self.dtype)  # what napari itself draws of a layer that is out of view
            raise ValueError(
                f"A layer of shape {self.shape} is too large to read at once. Keep its strokes with Save project."
            )
        values = np.zeros(stops - starts, self.dtype)
        tiles = self._tiles.copy()  # another thread may be painting
        corners = np.array(list(tiles), np.intp).reshape(-1, self.ndim)
        for corner in corners[((corners < stops) & (corners + self._sides > starts)).all(axis=1)].tolist():
            in_tile, in_box = self._overlap(corner, starts, stops)
            values[in_box] = tiles[tuple(corner)][in_tile]
        return values[within]

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        if _is_pixels(key):
            spread = np.broadcast_to(values, np.shape(key[0]))
            for corner, chosen, in_tile in self._by_tile(key):
                self._write(corner, in_tile, spread[chosen])
            return
        starts, stops, within = self._box(key)
        block = self[tuple(map(slice, starts, stops))]
        block[within] = values
        first = starts // self._sides
        for step in np.ndindex(*(-(-stops // self._sides) - first)):
            corner = tuple(((first + step) * self._sides).tolist())
            in_tile, in_box = self._overlap(corner, starts, stops)
            self._write(corner, in_tile, block[in_box])

    def take(self, places: NDArray[np.intp]) -> NDArray[Any]:
        """The values at flat indices."""
        return self._gather(np.unravel_index(places, self.shape))

    def put(self, places: NDArray[np.intp], values: ArrayLike) -> None:
        """Write to flat indices."""
        self[np.unravel_index(places, self.shape)] = values

    def sparse(self, frames: slice = slice(None)) -> SparseLabels:
        """The pixels that are not 0, in a part of the first axis and with indices into that part."""
        span = range(self.shape[0])[frames]
        pixels, values = [np.zeros((0, self.ndim), np.intp)], [np.zeros(0, self.dtype)]
        for corner, tile in self._tiles.copy().items():
            if corner[0] < span.stop and corner[0] + self._sides[0] > span.start:
                places = np.flatnonzero(tile != 0)
                pixels.append(np.transpose(np.unravel_index(places, tile.shape)) + corner)
                values.append(tile.take(places))
        first, *others = np.concatenate(pixels).T
        inside = (first >= span.start) & (first < span.stop)
        indices = tuple(axis[inside] for axis in (first - span.start, *others))
        return SparseLabels.at((len(span), *self.shape[1:]), indices, np.concatenate(values)[inside])

    def _box(self, key: Any) -> tuple[NDArray[np.intp], NDArray[np.intp], tuple[Any, ...]]:
        """The bounds of what `key` picks, and the index that picks it from those."""
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
        parts[at : at + 1] = [slice(None)] * (self.ndim - sum(part is not Ellipsis for part in parts))
        bounds, within = [], list[Any]()
        for length, part in zip(self.shape, parts, strict=True):
            picked = range(length)[part]
            ends = [picked] if isinstance(picked, int) else [*picked[:1], *picked[-1:]]
            bounds.append((min(ends, default=0), max(ends, default=-1) + 1))
            within.append(0 if isinstance(picked, int) else slice(None, None, picked.step))
        starts, stops = np.transpose(bounds)
        return starts, stops, tuple(within)

    def _overlap(self, corner: Any, starts: Any, stops: Any) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """What a tile shares with a box, as an index into each."""
        lows, highs = np.maximum(corner, starts), np.minimum(np.add(corner, self._sides), stops)
        return tuple(map(slice, lows - corner, highs - corner)), tuple(map(slice, lows - starts, highs - starts))

    def _by_tile(self, pixels: Any) -> Iterator[tuple[_Corner, NDArray[np.intp], tuple[Any, ...]]]:
        """Each tile that holds some of the pixels, their places in that list, and their index into the tile."""
        tiles, in_tiles = np.divmod(np.transpose(pixels), self._sides)
        numbers = np.ravel_multi_index(tuple(tiles.T), self.shape)
        order = np.argsort(numbers, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if order.size else ():
            yield tuple((tiles[chosen[0]] * self._sides).tolist()), chosen, tuple(in_tiles[chosen].T)

    def _gather(self, pixels: Any) -> NDArray[Any]:
        values = np.zeros(np.shape(pixels[0]), self.dtype)
        for corner, chosen, in_tile in self._by_tile(pixels):
            if (tile := self._tiles.get(corner)) is not None:
                values[chosen] = tile[in_tile]
        return values

    def _write(self, corner: _Corner, index: tuple[Any, ...], values: NDArray[Any]) -> None:
        if corner not in self._tiles:
            self._tiles[corner] = np.zeros(self._sides, self.dtype)
        self._tiles[corner][index] = values
        if not (values.any() or self._tiles[corner].any()):
            del self._tiles[corner]


def blank(shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    """Zeros, in tiles if they are many."""
    if math.prod(shape[-2:]) > _MOST_READ_PIXELS:
        raise ValueError(
            f"napari draws a whole plane of strokes at once, and one of shape {shape[-2:]} has over "
            f"{_MOST_READ_PIXELS:,} pixels. Paint on a crop, teach a model there, and apply it to this image."
        )
    return TiledArray(shape, dtype) if math.prod(shape) > MOST_DENSE_PIXELS else np.zeros(shape, dtype)


def paintable(labels: SparseLabels) -> Any:
    """The array for a Labels layer, in the smallest type that holds them."""
    array = blank(labels.shape, np.min_scalar_type(labels.labels.max(initial=0)))
    if isinstance(array, np.ndarray):
        return labels.dense()
    array[labels.indices] = labels.values
    return array


def _is_pixels(key: Any) -> bool:
    return isinstance(key, tuple) and any(np.ndim(part) for part in key)


def _is_3d_view(key: Any, ndim: int) -> bool:
    """Whether this is how napari's 3D view asks for a volume. It does so before any plugin hears of it."""
    return isinstance(key, tuple) and len(key) == ndim and key.count(slice(None)) == 3
