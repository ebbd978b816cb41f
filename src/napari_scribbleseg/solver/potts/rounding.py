"""From the relaxed u to labels."""

import numpy as np

from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Floats,
    Ints,
    Shorts,
    load,
    maximum,
    store,
    store_some,
    where,
)
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.state import ABSENT, AHEAD, FIRST_OWN, State, U
from napari_scribbleseg.solver.tiles import PLANE_BITS, TILE, in_volume, tile_origin, within_tile


def rounded(problem: Problem, state: State) -> Shorts:
    """The volume of the index of each pixel's largest u. Its indicators are left in AHEAD, for a survey."""
    indices: Shorts = problem.device.xp.empty(problem.tiling.shape, np.uint16)
    arguments = problem.labels, state.slots, state.slot_size, state.pool, indices
    problem.device.run(_round, problem.tiling.size, problem.tiling.layout, *arguments)
    return indices


def _round(
    tile: int, lane: int, layout: Ints, labels: int, slots: Ints, slot_size: int, pool: Floats, indices: Shorts
) -> None:
    first_z, first_y, first_x = tile_origin(layout, tile)
    for i in range(lane, TILE, STRIDE):
        largest, index = -1.0, 0.0
        for label in range(labels):
            if slots[tile * labels + label] != ABSENT:
                u = load(pool, slots[tile * labels + label] * slot_size + U + i)
                index = where(u > largest, label, index)
                largest = maximum(largest, u)
        for label in range(labels):
            if slots[tile * labels + label] >= FIRST_OWN:
                store(pool, slots[tile * labels + label] * slot_size + AHEAD + i, where(index == label, 1, 0))
        z, y, x = within_tile(layout[PLANE_BITS], i)
        at, count = in_volume(layout, first_z + z, first_y + y, first_x + x)
        store_some(indices, at, count, index)
