"""Each label's colours near each cell, learned from a first guess, and the costs that they give to pixels."""

import math
from dataclasses import dataclass

import numpy as np

from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.evidence import DOUBT, Evidence
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.default_model.weights import Weights
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    ROW,
    STRIDE,
    Doubles,
    Floats,
    Pack,
    accumulate,
    counting,
    floor,
    load_doubled,
    load_some,
    log,
    maximum,
    store_some,
)
from napari_scribbleseg.solver.tiles import TILE

_SPAN = 16 * TILE
_GLOBAL_SHARE = 0.05  # Of a neighbourhood. Where a label is absent, it has its colours in the whole image.
_LEAST_VARIANCE = 0.02
_SHARED_VARIANCE = 0.15  # Of all labels' together. Else the more varied label takes every pixel on a blurred edge.


@dataclass(frozen=True, eq=False)
class LocalColours:
    """A Gaussian in colour for each label and cell, beside the cell's cost from all other terms."""

    grid: Grid
    maps: Floats
    """Flat, and by label within each of: the cost, the log determinant, and a mean and a precision for each colour."""
    weights: Floats
    """By label, the factor on the colours' cost."""
    totals: Floats
    """By label, the sums over the whole image of its share, and of that times each colour and its square."""

    @classmethod
    def of(
        cls, evidence: Evidence, grid: Grid, colours: Floats, weights: Weights, totals: Floats | None = None
    ) -> "LocalColours":
        """From the colours at the cells. A block is given the `totals` of its whole image."""
        device, xp, regimes = evidence.device, evidence.device.xp, evidence.intent.regimes
        first, final = (np.einsum("lr,tr->lt", regimes, table) for table in weights)
        labels, cells = len(regimes), math.prod(grid.shape)
        moments = device.empty(1 + 2 * len(colours), labels, *grid.shape)
        maps = device.empty(moments.size + labels * cells + ROW)
        maps[-ROW:] = 0  # `_interpolate` reads past the last cell, and gives those values no weight.
        evidence.weigh(first, final[:, :-2], moments[0], maps[: labels * cells])
        spans = -(-cells // _SPAN)
        sums = xp.zeros((len(moments), labels, spans))
        device.run(_moments, labels * spans, colours, len(colours), labels, cells, spans, moments, sums)
        totals = (sums.sum(axis=2) if totals is None else xp.asarray(totals)).astype(np.float32)
        moments = blur(device, moments, evidence.intent.neighbourhood, grid.spacing)
        support, colour = xp.asarray(np.ascontiguousarray(final[:, -2:].T, np.float32))
        device.run(_gaussians, -(-cells // TILE), moments, totals, len(colours), labels, cells, support, maps)
        return cls(grid, maps, colour, totals)

    def costs(self, device: Device, colours: Floats, origin: tuple[int, ...]) -> Floats:
        """For the pixels of a block, the costs of each label."""
        count, *shape = colours.shape
        costs = device.empty(len(self.weights), *shape)
        grid = *self.grid.shape, *self.grid.strides
        model = self.maps, self.weights, len(self.weights)
        device.run(_pixel_costs, shape[0] * shape[1], colours, count, *shape, *origin, *grid, *model, costs)
        return costs


def _moments(
    item: int,
    lane: int,
    colours: Floats,
    count: int,
    labels: int,
    cells: int,
    spans: int,
    moments: Floats,
    sums: Doubles,
) -> None:
    """After the guess, its products with each colour and that colour's square, and the sums of all over each span."""
    label, first = item // spans, item % spans * _SPAN
    for row in range(1 + 2 * count):
        total = 0.0
        for i in range(first + lane, min(first + _SPAN, cells), STRIDE):
            left = cells - i
            value = load_some(moments, label * cells + i, left)
            if row > 0:
                colour = load_some(colours, (row - 1) // 2 * cells + i, left)
                value *= colour if row % 2 == 1 else colour * colour
                store_some(moments, (row * labels + label) * cells + i, left, value)
            total += value
        accumulate(sums, row * labels * spans + item, total)


def _gaussians(
    item: int,
    lane: int,
    moments: Floats,
    totals: Floats,
    colours: int,
    labels: int,
    cells: int,
    support_weights: Floats,
    maps: Floats,
) -> None:
    plane = labels * cells
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left = cells - i
        for row in range(1, 1 + 2 * colours, 2):
            mean, square = 0.0, 0.0
            for at in range(row * plane + i, (row + 1) * plane, cells):
                mean += load_some(moments, at, left)
                square += load_some(moments, plane + at, left)
            least = _LEAST_VARIANCE + _SHARED_VARIANCE * maximum(square - mean * mean, 0)
            for label in range(labels):
                at, prior = label * cells + i, _GLOBAL_SHARE / totals[label]
                share = 1 / (load_some(moments, at, left) + _GLOBAL_SHARE)
                mean = share * (load_some(moments, row * plane + at, left) + prior * totals[row * labels + label])
                square = load_some(moments, (row + 1) * plane + at, left) + prior * totals[(row + 1) * labels + label]
                store_some(maps, (row + 1) * plane + at, left, mean)
                store_some(maps, (row + 2) * plane + at, left, 1 / (maximum(share * square - mean * mean, 0) + least))
        for label in range(labels):
            at, precision = label * cells + i, 1.0
            for colour in range(colours):
                precision *= load_some(maps, (3 + 2 * colour) * plane + at, left)
            support = support_weights[label] * log(load_some(moments, at, left) + DOUBT)
            store_some(maps, at, left, load_some(maps, at, left) - support)
            store_some(maps, plane + at, left, -log(precision))


def _pixel_costs(
    row: int,
    lane: int,
    colours: Floats,
    count: int,
    depth: int,
    height: int,
    width: int,
    first_z: int,
    first_y: int,
    first_x: int,
    cells_z: int,
    cells_y: int,
    cells_x: int,
    stride_z: int,
    stride_y: int,
    stride_x: int,
    maps: Floats,
    weights: Floats,
    labels: int,
    costs: Floats,
) -> None:
    z, y = first_z + row // height, first_y + row % height
    pixels, cells = depth * height * width, cells_z * cells_y * cells_x
    next_z, next_y, plane = z % stride_z * cells_y * cells_x, y % stride_y * cells_x, labels * cells
    start = (z // stride_z * cells_y + y // stride_y) * cells_x + first_x // stride_x
    for x in range(lane, width, STRIDE):
        at, left = row * width + x, width - x
        corner = start + (x // ROW * (ROW // 2) if stride_x == 2 else x)
        half = 0.5 * counting(x)
        between = half - floor(half) + 0.5 * (first_x % 2)
        for label in range(labels):
            cell = label * cells + corner
            misfit = _interpolate(maps, plane + cell, next_z, next_y, stride_x, x, between)
            for colour in range(count):
                mean_at = (2 + 2 * colour) * plane + cell
                error = load_some(colours, colour * pixels + at, left)
                error -= _interpolate(maps, mean_at, next_z, next_y, stride_x, x, between)
                misfit += error * error * _interpolate(maps, mean_at + plane, next_z, next_y, stride_x, x, between)
            store_some(costs, label * pixels + at, left, -0.5 * misfit)
        softmax_in_place(costs, at, pixels, labels, left)
        for label in range(labels):
            out = label * pixels + at
            cost = _interpolate(maps, label * cells + corner, next_z, next_y, stride_x, x, between)
            store_some(costs, out, left, cost - weights[label] * log(load_some(costs, out, left) + DOUBT))


def _interpolate(maps: Floats, at: int, next_z: int, next_y: int, stride_x: int, x: int, between: Pack) -> Pack:
    """Midway between the row of cells at `at` and those `next_z` and `next_y` further on, which may be 0."""
    value = _enlarge(maps, at, stride_x, x, between)
    if next_y + next_z == 0:
        return value
    value += _enlarge(maps, at + next_y + next_z, stride_x, x, between)
    if next_y == 0 or next_z == 0:
        return 0.5 * value
    value += _enlarge(maps, at + next_y, stride_x, x, between)
    return 0.25 * (value + _enlarge(maps, at + next_z, stride_x, x, between))


def _enlarge(maps: Floats, at: int, stride_x: int, x: int, between: Pack) -> Pack:
    if stride_x == 1:
        return load_some(maps, at, ROW)
    before = load_doubled(maps, at, x % ROW)
    return before + between * (load_doubled(maps, at + 1, x % ROW) - before)
