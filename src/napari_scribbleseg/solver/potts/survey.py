"""The energy and the primal-dual gap of each tile, and the labels that it lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Bytes,
    Doubles,
    Floats,
    Ints,
    accumulate,
    anywhere,
    load,
    minimum,
    sqrt,
    where,
)
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.state import ABSENT, DUAL_X, DUAL_Y, DUAL_Z, State, U, divergence, gradient
from napari_scribbleseg.solver.tiles import PLANE_BITS, TILE, neighbours

ENERGY, GAP = range(2)


class Survey:
    """Measures tiles, over all labels and not just the active ones, so that the gap covers the whole problem.

    The gap is a sum of terms that are never negative, one for each pixel, and so shows where work is left.
    """

    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._state = problem, state
        xp = problem.device.xp
        self.sums: Doubles = xp.zeros((problem.tiling.size, 2), np.float64)
        """By tile, the primal `ENERGY` and the `GAP`."""
        self.wanted: NDArray[Any] = xp.zeros(state.slots.shape, bool)
        """By tile and label: the label is absent, and the gap cannot close until it is active."""

    def update(self, changed: NDArray[Any]) -> tuple[float, float]:
        """Measure some tiles again. Return the energy and gap of all tiles."""
        problem, state, device = self._problem, self._state, self._problem.device
        self.sums[...] = device.xp.where(changed[:, None], 0, self.sums)
        self.wanted &= ~changed[:, None]
        device.run(
            _measure,
            problem.tiling.size,
            changed.view(np.uint8),
            problem.tiling.layout,
            problem.labels,
            *problem.reach,
            problem.costs,
            problem.weights,
            problem.edges,
            state.slots,
            state.slot_size,
            state.pool,
            self.sums,
            self.wanted.view(np.uint8),
        )
        energy, gap = self.sums.sum(axis=0).tolist()
        return energy, min(max(gap, 0.0), energy)  # No cost is negative, so 0 is a dual energy too.


def _measure(
    tile: int,
    lane: int,
    changed: Bytes,
    layout: Ints,
    labels: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    costs: Floats,
    weights: Floats,
    edges: Bytes,
    slots: Ints,
    slot_size: int,
    pool: Floats,
    sums: Doubles,
    wanted: Bytes,
) -> None:
    if not changed[tile]:
        return
    plane = 1 << layout[PLANE_BITS]
    next_z, next_y, next_x = neighbours(layout, tile, 1)
    previous_z, previous_y, previous_x = neighbours(layout, tile, -1)
    energy, gap = 0.0, 0.0
    for i in range(lane, TILE, STRIDE):
        pixel = tile * TILE + i
        weight = load(weights, pixel)
        paid, least, best_absent = 0.0, 1e30, -1.0
        # First the labels that are here, then the absent ones, which are compared with them.
        for turn in range(2):
            for label in range(labels):
                place = tile * labels + label
                if (slots[place] == ABSENT) != (turn == 1):
                    continue
                slot = slots[place] * slot_size
                after_z, after_y, after_x = (
                    slots[next_z * labels + label] * slot_size,
                    slots[next_y * labels + label] * slot_size,
                    slots[next_x * labels + label] * slot_size,
                )
                before_z, before_y, before_x = (
                    slots[previous_z * labels + label] * slot_size,
                    slots[previous_y * labels + label] * slot_size,
                    slots[previous_x * labels + label] * slot_size,
                )
                cost, u = load(costs, place * TILE + i), load(pool, slot + U + i)
                reduced, border = cost, 0.0
                if (slot | after_z | after_y | after_x | before_z | before_y | before_x) != 0:
                    reduced -= divergence(pool, slot, before_z, before_y, before_x, plane, reach_z, reach_y, reach_x, i)
                    z, y, x = gradient(
                        pool,
                        slot + U,
                        after_z + U,
                        after_y + U,
                        after_x + U,
                        edges,
                        pixel,
                        plane,
                        reach_z,
                        reach_y,
                        reach_x,
                        i,
                    )
                    border = weight * sqrt(z * z + y * y + x * x)
                    gap += border - y * load(pool, slot + DUAL_Y + i) - x * load(pool, slot + DUAL_X + i)
                    if reach_z > 0:
                        gap -= z * load(pool, slot + DUAL_Z + i)
                energy += u * cost + border
                paid += u * reduced
                if turn == 1:
                    best_absent = where(reduced < least, label, best_absent)
                    if anywhere(border > 0):
                        wanted[place] = True
                least = minimum(least, reduced)
        if anywhere(best_absent >= 0):
            for label in range(labels):
                if anywhere(best_absent == label):
                    wanted[tile * labels + label] = True
        gap += paid - least
    accumulate(sums, 2 * tile + ENERGY, energy)
    accumulate(sums, 2 * tile + GAP, gap)
