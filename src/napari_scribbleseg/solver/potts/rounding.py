"""From the relaxed u to labels, and their energy."""

import numpy as np

from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Bytes,
    Doubles,
    Floats,
    Ints,
    Pack,
    Shorts,
    accumulate,
    anywhere,
    load,
    load_bit,
    load_some,
    maximum,
    sqrt,
    store_some,
    where,
)
from napari_scribbleseg.solver.potts.problem import OPEN_X, OPEN_Y, OPEN_Z, Problem
from napari_scribbleseg.solver.potts.state import ABSENT, State, U
from napari_scribbleseg.solver.tiles import PLANE_BITS, TILE, in_volume, tile_origin, within_tile


def rounded(state: State, above: float = 0.0) -> Shorts:
    """The volume of the index of each pixel's largest u, or the number of labels where none is `above` a level."""
    indices: Shorts = state.device.xp.empty(state.tiling.shape, np.uint16)
    arguments = state.slots.shape[1], state.slots, state.slot_size, state.pool, above, indices
    state.device.run(_round, state.tiling.size, state.tiling.layout, *arguments)
    return indices


def energy_of(problem: Problem, indices: Shorts) -> float:
    """The energy of a volume of label indices, before the problem's scale and offset."""
    sums = problem.device.xp.zeros(problem.tiling.size, np.float64)
    arguments = problem.labels, problem.costs, problem.weights, problem.edges, *problem.reach, indices, sums
    problem.device.run(_add_up, problem.tiling.size, problem.tiling.layout, *arguments)
    return float(sums.sum())


def _round(
    tile: int,
    lane: int,
    layout: Ints,
    labels: int,
    slots: Ints,
    slot_size: int,
    pool: Floats,
    above: float,
    indices: Shorts,
) -> None:
    first_z, first_y, first_x = tile_origin(layout, tile)
    for i in range(lane, TILE, STRIDE):
        largest, index = above, np.float32(labels)
        for label in range(labels):
            if slots[tile * labels + label] != ABSENT:
                u = load(pool, slots[tile * labels + label] * slot_size + U + i)
                index = where(u > largest, label, index)
                largest = maximum(largest, u)
        z, y, x = within_tile(layout[PLANE_BITS], i)
        at, count = in_volume(layout, first_z + z, first_y + y, first_x + x)
        store_some(indices, at, count, index)


def _add_up(
    tile: int,
    lane: int,
    layout: Ints,
    labels: int,
    costs: Floats,
    weights: Floats,
    edges: Bytes,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    indices: Shorts,
    sums: Doubles,
) -> None:
    first_z, first_y, first_x = tile_origin(layout, tile)
    total = 0.0
    for i in range(lane, TILE, STRIDE):
        z, y, x = within_tile(layout[PLANE_BITS], i)
        z, y, x, pixel = first_z + z, first_y + y, first_x + x, tile * TILE + i
        here = _index_at(layout, indices, z, y, x)
        after_z = where(load_bit(edges, pixel, OPEN_Z), _index_at(layout, indices, z + 1, y, x), here)
        after_y = where(load_bit(edges, pixel, OPEN_Y), _index_at(layout, indices, z, y + 1, x), here)
        after_x = where(load_bit(edges, pixel, OPEN_X), _index_at(layout, indices, z, y, x + 1), here)
        for label in range(labels):
            if anywhere((here == label) | (after_z == label) | (after_y == label) | (after_x == label)):
                u = where(here == label, 1, 0)
                along_z = reach_z * (where(after_z == label, 1, 0) - u)
                along_y = reach_y * (where(after_y == label, 1, 0) - u)
                along_x = reach_x * (where(after_x == label, 1, 0) - u)
                total += load(weights, pixel) * sqrt(along_z * along_z + along_y * along_y + along_x * along_x)
                total += u * load(costs, (tile * labels + label) * TILE + i)
    accumulate(sums, tile, total)


def _index_at(layout: Ints, indices: Shorts, z: int, y: int, x: int) -> Pack:
    at, count = in_volume(layout, z, y, x)
    return load_some(indices, at, count)
