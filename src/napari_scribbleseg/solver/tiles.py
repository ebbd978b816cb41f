"""The division of an image into tiles, and how kernels find their way in one.

Every image is a volume (z, y, x), with one plane if it is 2D. A tile holds `TILE` pixels in rows of `ROW`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    LANES,
    ROW,
    Bytes,
    Floats,
    Ints,
    Pack,
    load,
    load_next,
    load_previous,
)

TILE_BITS, ROW_BITS = 8, 4
TILE = 1 << TILE_BITS

# The entries of `Tiling.layout`.
DEPTH, HEIGHT, WIDTH, TILES_Z, TILES_Y, TILES_X, PLANE_BITS = range(7)


@dataclass(frozen=True)
class Tiling:
    """Tiles that cover a volume, numbered in C order."""

    device: Device
    shape: tuple[int, int, int]
    planes: int
    """The planes in a tile: 1 or 4."""

    @classmethod
    def covering(cls, device: Device, shape: tuple[int, ...], spacing: tuple[float, ...]) -> "Tiling":
        """Tiles that are as compact in physical space as they can be."""
        depth, height, width = shape
        return cls(device, (depth, height, width), 4 if depth >= 4 and spacing[0] < 4 * spacing[1] else 1)

    @property
    def sides(self) -> tuple[int, int, int]:
        """The shape of a tile."""
        return self.planes, TILE // ROW // self.planes, ROW

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The tiles along each axis."""
        return tuple(-(-length // side) for length, side in zip(self.shape, self.sides, strict=True))

    @cached_property
    def size(self) -> int:
        """The number of tiles."""
        return math.prod(self.counts)

    @cached_property
    def layout(self) -> Ints:
        """All of the above, for kernels."""
        plane_bits = int(math.log2(TILE // self.planes))
        layout: Ints = self.device.xp.array([*self.shape, *self.counts, plane_bits], np.int64)
        return layout

    def dilated(self, chosen: NDArray[Any]) -> NDArray[Any]:
        """A truth value for each tile: whether it or one of its `neighbours` is chosen."""
        grown: Bytes = self.device.xp.empty(self.size, np.uint8)
        self.device.run(_dilate, -(-self.size // TILE), self.layout, chosen.view(np.uint8), grown)
        return grown.view(bool)


def tile_coordinates(layout: Ints, tile: int) -> tuple[int, int, int]:
    """The place of a tile among the tiles."""
    row = tile // layout[TILES_X]
    plane = row // layout[TILES_Y]
    return plane, row - plane * layout[TILES_Y], tile - row * layout[TILES_X]


def tile_origin(layout: Ints, tile: int) -> tuple[int, int, int]:
    """The first pixel of a tile."""
    z, y, x = tile_coordinates(layout, tile)
    return z * (TILE >> layout[PLANE_BITS]), y << (layout[PLANE_BITS] - ROW_BITS), x << ROW_BITS


def within_tile(plane_bits: int, i: int) -> tuple[int, int, int]:
    """The place of a tile's pixel number `i`, from the tile's origin."""
    return i >> plane_bits, (i & ((1 << plane_bits) - 1)) >> ROW_BITS, i & (ROW - 1)


def in_volume(layout: Ints, z: int, y: int, x: int) -> tuple[int, int]:
    """A pixel's index in the flat volume, and how many pixels its row has from there on (none, outside)."""
    inside = z < layout[DEPTH] and y < layout[HEIGHT]
    return (z * layout[HEIGHT] + y) * layout[WIDTH] + x, layout[WIDTH] - x if inside else 0


def neighbours(layout: Ints, tile: int, sign: int) -> tuple[int, int, int]:
    """The next (`sign` 1) or previous (-1) tile along each axis.

    The last tile along an axis leads on to some first one. That saves every test for borders, and does no harm where
    nothing crosses a far border.
    """
    row = layout[TILES_X]
    plane = row * layout[TILES_Y]
    size = plane * layout[TILES_Z]
    return _wrapped(tile + sign * plane, size), _wrapped(tile + sign * row, size), _wrapped(tile + sign, size)


def _wrapped(tile: int, size: int) -> int:
    return tile + size if tile < 0 else (tile - size if tile >= size else tile)


def next_z(array: Floats, start: int, next_start: int, plane: int, i: int) -> Pack:
    """The values one step along z from pixel `i` of the tile at `start`, whose planes hold `plane` pixels."""
    return load(array, (start if i + plane < TILE else next_start - TILE) + i + plane)


def next_y(array: Floats, start: int, next_start: int, plane: int, i: int) -> Pack:
    """Like `next_z`."""
    return load(array, (start if (i & (plane - 1)) + ROW < plane else next_start - plane) + i + ROW)


def next_x(array: Floats, start: int, next_start: int, i: int) -> Pack:
    """Like `next_z`."""
    return load_next(array, start + i, next_start + (i & -ROW))


def previous_z(array: Floats, start: int, previous_start: int, plane: int, i: int) -> Pack:
    """Like `next_z`."""
    return load(array, (start if i >= plane else previous_start + TILE) + i - plane)


def previous_y(array: Floats, start: int, previous_start: int, plane: int, i: int) -> Pack:
    """Like `next_z`."""
    return load(array, (start if (i & (plane - 1)) >= ROW else previous_start + plane) + i - ROW)


def previous_x(array: Floats, start: int, previous_start: int, i: int) -> Pack:
    """Like `next_z`."""
    return load_previous(array, start + i, previous_start + (i & -ROW))


def _dilate(item: int, lane: int, layout: Ints, chosen: Bytes, grown: Bytes) -> None:
    size = layout[TILES_Z] * layout[TILES_Y] * layout[TILES_X]
    for tile in range(item * TILE + lane, min(item * TILE + TILE, size), LANES):
        after_z, after_y, after_x = neighbours(layout, tile, 1)
        before_z, before_y, before_x = neighbours(layout, tile, -1)
        after = chosen[after_z] | chosen[after_y] | chosen[after_x]
        grown[tile] = chosen[tile] | after | chosen[before_z] | chosen[before_y] | chosen[before_x]
