"""A Potts problem laid out in tiles."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Bytes,
    Doubles,
    Floats,
    Ints,
    Shorts,
    accumulate,
    load,
    load_some,
    minimum,
    store,
    where,
)
from napari_scribbleseg.solver.tiles import (
    DEPTH,
    HEIGHT,
    PLANE_BITS,
    TILE,
    WIDTH,
    Tiling,
    in_volume,
    tile_origin,
    within_tile,
)

# The values of a volume of constraints. `FIXED + k` fixes a pixel to the label with index k.
OUTSIDE, FREE, FIXED = range(3)
# The bits of `Problem.edges`: the pixel and its next neighbour along that axis are both inside.
OPEN_Z, OPEN_Y, OPEN_X = 1, 2, 4
# The cost of a forbidden label. Weights are at most 1e6, so no minimiser pays this.
FORBIDDEN = 1e9

_INFINITY = math.inf
_LEAST_SCALE = 1e-30


@dataclass(frozen=True)
class Problem:
    """Minimise ``offset + scale * (sum of cost * u + sum of weight * |gradient of u|)`` over u in the simplex."""

    tiling: Tiling
    spacing: tuple[float, ...]
    costs: Floats
    """By tile, label and pixel. Each pixel's least is 0."""
    weights: Floats
    """By tile and pixel. A typical one is 1."""
    edges: Bytes
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def from_volumes(
        cls,
        device: Device,
        costs: Floats,
        edge_weights: Floats,
        smoothness: float,
        constraints: Shorts,
        spacing: tuple[float, ...],
        least_scale: float = 0.0,
    ) -> "Problem":
        """Lay out the device's volumes."""
        xp, tiling = device.xp, Tiling.covering(device, constraints.shape, spacing)
        tiled = device.empty(tiling.size, len(costs), TILE)
        weights, edges = device.empty(tiling.size, TILE), xp.empty((tiling.size, TILE), np.uint8)
        scale = max(smoothness / 2 * _typical(device, edge_weights), least_scale, _LEAST_SCALE)
        offsets = xp.zeros(tiling.size, np.float64)
        volumes = costs, 1 / scale, edge_weights, smoothness / 2 / scale, constraints
        device.run(_lay_out, tiling.size, tiling.layout, len(costs), *volumes, tiled, weights, edges, offsets)
        if not math.isfinite(offset := float(offsets.sum())):
            raise ValueError(
                "Some pixel has a cost of NaN or -inf, or no finite cost at all. Replace those, or `mask` them out."
            )
        return cls(tiling, spacing, tiled, weights, edges, scale, offset)

    @property
    def device(self) -> Device:
        """Where the arrays are."""
        return self.tiling.device

    @property
    def labels(self) -> int:
        """The number of labels."""
        return int(self.costs.shape[1])

    @cached_property
    def reach(self) -> tuple[float, ...]:
        """The factor on a difference along each axis. It is 0 where there are none, so kernels can skip z."""
        return tuple(
            1 / step if length > 1 else 0.0 for step, length in zip(self.spacing, self.tiling.shape, strict=True)
        )


def _typical(device: Device, weights: Floats) -> float:
    """A high quantile, since a few huge weights must not set the step sizes of all."""
    sample = np.sort(device.to_host(weights.ravel()[:: weights.size // 1000 | 1]))
    largest = float(weights.max())
    return max(float(sample[len(sample) * 9 // 10]) or largest, 1e-6 * largest)


def _lay_out(
    tile: int,
    lane: int,
    layout: Ints,
    labels: int,
    costs: Floats,
    cost_factor: float,
    edge_weights: Floats,
    weight_factor: float,
    constraints: Shorts,
    tiled: Floats,
    weights: Floats,
    edges: Bytes,
    offsets: Doubles,
) -> None:
    first_z, first_y, first_x = tile_origin(layout, tile)
    pixels = layout[DEPTH] * layout[HEIGHT] * layout[WIDTH]
    for i in range(lane, TILE, STRIDE):
        z, y, x = within_tile(layout[PLANE_BITS], i)
        at, count = in_volume(layout, first_z + z, first_y + y, first_x + x)
        constraint = load_some(constraints, at, count)
        least, damage = _INFINITY, 0.0
        for label in range(labels):
            cost = load_some(costs, label * pixels + at, count)
            cost = where(
                constraint == FIXED + label,
                where(cost == _INFINITY, 0, cost),
                where(constraint == FREE, cost, _INFINITY),
            )
            cost = where(constraint == OUTSIDE, 0, cost)
            store(tiled, (tile * labels + label) * TILE + i, cost)
            least = minimum(cost, least)
            damage += where(cost != cost, _INFINITY, 0)
        accumulate(offsets, tile, least + damage)
        for label in range(labels):
            place = (tile * labels + label) * TILE + i
            store(tiled, place, minimum((load(tiled, place) - least) * cost_factor, FORBIDDEN))

        below, count_below = in_volume(layout, first_z + z + 1, first_y + y, first_x + x)
        open_edges = where(load_some(constraints, below, count_below) != OUTSIDE, OPEN_Z, 0)
        below, count_below = in_volume(layout, first_z + z, first_y + y + 1, first_x + x)
        open_edges += where(load_some(constraints, below, count_below) != OUTSIDE, OPEN_Y, 0)
        open_edges += where(load_some(constraints, at + 1, count - 1) != OUTSIDE, OPEN_X, 0)
        store(edges, tile * TILE + i, where(constraint != OUTSIDE, open_edges, 0))
        weight = load_some(edge_weights, at, count) * weight_factor
        store(weights, tile * TILE + i, where(constraint != OUTSIDE, weight, 0))
