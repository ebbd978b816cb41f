"""The primal-dual iteration (Chambolle and Pock), over-relaxed and with a step size for each pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import (
    LANES,
    STRIDE,
    Bytes,
    Floats,
    Ints,
    Pack,
    anywhere,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.state import (
    AHEAD,
    DUAL_X,
    DUAL_Y,
    DUAL_Z,
    FIRST_OWN,
    State,
    U,
    divergence,
    gradient,
)
from napari_scribbleseg.solver.tiles import PLANE_BITS, TILE, neighbours, previous_x, previous_y, previous_z

RELAXATION = 1.9
_DUAL_STEP = 0.5  # For each unit of weight.
_LEAST_WEIGHT = 0.02  # Added to the weights, so that no step is 0 or infinite.

# A working tile has a table of links: a heading, then a row of offsets for each label with a slot of its own.
_LINK = 8
_PIXELS, _ROWS = range(2)
_COSTS, _SLOT, _AFTER_Z, _AFTER_Y, _AFTER_X, _BEFORE_Z, _BEFORE_Y, _BEFORE_X = range(_LINK)


class Iteration:
    """Iterates on chosen tiles of a state, while the others stand still."""

    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._state = problem, state
        self._dual_step = _DUAL_STEP / (max(problem.reach) or 1)
        self.primal_steps = problem.device.empty(*problem.weights.shape)

    def work_on(self, working: NDArray[Any]) -> int:
        """Choose the tiles, set their steps, and count them. No label may fill them from a shared slot."""
        problem, state, device = self._problem, self._state, self._problem.device
        tiles = device.xp.flatnonzero(working)
        self._links = device.xp.empty((len(tiles), problem.labels + 1, _LINK), np.int64)
        table = problem.tiling.layout, problem.labels, state.slots, state.slot_size
        device.run(_link, -(-len(tiles) // TILE), tiles, len(tiles), working.view(np.uint8), *table, self._links)
        steps = problem.weights, self._dual_step, *problem.reach, self.primal_steps
        device.run(_choose_steps, len(tiles), tiles, problem.tiling.layout, *steps)
        return len(tiles)

    def run(self, iterations: int, over_relaxed: int) -> None:
        """Iterate, at first with over-relaxation. That leaves the feasible set, and one plain iteration returns."""
        problem, state, device = self._problem, self._state, self._problem.device
        device.run(
            _iterate,
            len(self._links),
            over_relaxed,
            self._links,
            problem.labels,
            TILE // problem.tiling.planes,
            *problem.reach,
            problem.costs,
            problem.weights,
            problem.edges,
            self.primal_steps,
            self._dual_step,
            state.pool,
            phases=2 * iterations,
        )


def _choose_steps(
    item: int,
    lane: int,
    tiles: Ints,
    layout: Ints,
    weights: Floats,
    dual_step: float,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    steps: Floats,
) -> None:
    """Dual steps follow the weights, and each primal step is the largest that its pixel's edges then allow."""
    tile = tiles[item]
    before_z, before_y, before_x = neighbours(layout, tile, -1)
    start, plane = tile * TILE, 1 << layout[PLANE_BITS]
    for i in range(lane, TILE, STRIDE):
        own = load(weights, start + i) + 2 * _LEAST_WEIGHT
        stiffness = reach_z * reach_z * (own + previous_z(weights, start, before_z * TILE, plane, i))
        stiffness += reach_y * reach_y * (own + previous_y(weights, start, before_y * TILE, plane, i))
        stiffness += reach_x * reach_x * (own + previous_x(weights, start, before_x * TILE, i))
        store(steps, start + i, 1 / maximum(2 * dual_step * stiffness, 1e-6))


def _link(
    item: int,
    lane: int,
    tiles: Ints,
    count: int,
    working: Bytes,
    layout: Ints,
    labels: int,
    slots: Ints,
    slot_size: int,
    links: Ints,
) -> None:
    for number in range(item * TILE + lane, min(item * TILE + TILE, count), LANES):
        tile, heading = tiles[number], number * (labels + 1) * _LINK
        after_z, after_y, after_x = neighbours(layout, tile, 1)
        before_z, before_y, before_x = neighbours(layout, tile, -1)
        row = heading + _LINK
        for label in range(labels):
            if slots[tile * labels + label] >= FIRST_OWN:
                links[row + _COSTS] = (tile * labels + label) * TILE
                links[row + _SLOT] = slots[tile * labels + label] * slot_size
                # Where a tile stands still, u is its own extrapolation.
                links[row + _AFTER_Z] = slots[after_z * labels + label] * slot_size + (AHEAD if working[after_z] else U)
                links[row + _AFTER_Y] = slots[after_y * labels + label] * slot_size + (AHEAD if working[after_y] else U)
                links[row + _AFTER_X] = slots[after_x * labels + label] * slot_size + (AHEAD if working[after_x] else U)
                links[row + _BEFORE_Z] = slots[before_z * labels + label] * slot_size
                links[row + _BEFORE_Y] = slots[before_y * labels + label] * slot_size
                links[row + _BEFORE_X] = slots[before_x * labels + label] * slot_size
                row += _LINK
        links[heading + _PIXELS] = tile * TILE
        links[heading + _ROWS] = row


def _iterate(
    phase: int,
    item: int,
    lane: int,
    over_relaxed: int,
    links: Ints,
    labels: int,
    plane: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    costs: Floats,
    weights: Floats,
    edges: Bytes,
    primal_steps: Floats,
    dual_step: float,
    pool: Floats,
) -> None:
    heading = item * (labels + 1) * _LINK
    pixels, first, end = links[heading + _PIXELS], heading + _LINK, links[heading + _ROWS]
    relaxation = RELAXATION if phase < 2 * over_relaxed else 1.0
    if phase & 1:
        for row in range(first, end, _LINK):
            slot, after_z, after_y, after_x = (
                links[row + _SLOT],
                links[row + _AFTER_Z],
                links[row + _AFTER_Y],
                links[row + _AFTER_X],
            )
            for i in range(lane, TILE, STRIDE):
                z, y, x = gradient(
                    pool,
                    slot + AHEAD,
                    after_z,
                    after_y,
                    after_x,
                    edges,
                    pixels + i,
                    plane,
                    reach_z,
                    reach_y,
                    reach_x,
                    i,
                )
                weight = load(weights, pixels + i)
                step = dual_step * (weight + _LEAST_WEIGHT)
                _ascend(pool, slot + i, step * z, step * y, step * x, weight, reach_z > 0, relaxation)
    elif end - first == 2 * _LINK:
        one, other = links[first + _SLOT], links[first + _LINK + _SLOT]
        for i in range(lane, TILE, STRIDE):
            step = load(primal_steps, pixels + i)
            lead = _descended(pool, costs, links, first, step, plane, reach_z, reach_y, reach_x, i)
            lead -= _descended(pool, costs, links, first + _LINK, step, plane, reach_z, reach_y, reach_x, i)
            share = minimum(maximum(0.5 + 0.5 * lead, 0), 1)
            _move(pool, one + i, share, relaxation)
            _move(pool, other + i, 1 - share, relaxation)
    else:
        for i in range(lane, TILE, STRIDE):
            step, highest = load(primal_steps, pixels + i), -1e30
            for row in range(first, end, _LINK):
                value = _descended(pool, costs, links, row, step, plane, reach_z, reach_y, reach_x, i)
                store(pool, links[row + _SLOT] + AHEAD + i, value)
                highest = maximum(highest, value)
            level = _simplex_level(pool, links, first, end, highest, i)
            for row in range(first, end, _LINK):
                at = links[row + _SLOT] + i
                _move(pool, at, maximum(load(pool, at + AHEAD) - highest - level, 0), relaxation)


def _ascend(pool: Floats, at: int, z: Pack, y: Pack, x: Pack, weight: Pack, is_volume: bool, relaxation: float) -> None:
    """Step the dual vector by (z, y, x), and project it onto the ball whose radius is the weight."""
    old_z = load(pool, at + DUAL_Z) if is_volume else 0.0
    old_y, old_x = load(pool, at + DUAL_Y), load(pool, at + DUAL_X)
    new_z, new_y, new_x = old_z + z, old_y + y, old_x + x
    shrink = minimum(weight / sqrt(new_z * new_z + new_y * new_y + new_x * new_x + 1e-30), 1)
    store(pool, at + DUAL_X, relaxed(old_x, shrink * new_x, relaxation))
    store(pool, at + DUAL_Y, relaxed(old_y, shrink * new_y, relaxation))
    if is_volume:
        store(pool, at + DUAL_Z, relaxed(old_z, shrink * new_z, relaxation))


def _descended(
    pool: Floats,
    costs: Floats,
    links: Ints,
    row: int,
    step: Pack,
    plane: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    i: int,
) -> Pack:
    """One label's u after a gradient step, before the projection."""
    slot, before_z, before_y, before_x = (
        links[row + _SLOT],
        links[row + _BEFORE_Z],
        links[row + _BEFORE_Y],
        links[row + _BEFORE_X],
    )
    pull = divergence(pool, slot, before_z, before_y, before_x, plane, reach_z, reach_y, reach_x, i)
    return load(pool, slot + U + i) + step * (pull - load(costs, links[row + _COSTS] + i))


def _simplex_level(pool: Floats, links: Ints, first: int, end: int, highest: Pack, i: int) -> Pack:
    """The level above which the values in AHEAD, less the highest, sum to 1 (Michelot's method)."""
    level, count = -1.0, 0.0
    for _ in range(first, end, _LINK):
        total, former, count = 0.0, count, 0.0
        for row in range(first, end, _LINK):
            value = load(pool, links[row + _SLOT] + AHEAD + i) - highest
            total += where(value > level, value, 0)
            count += where(value > level, 1, 0)
        level = (total - 1) / count
        if not anywhere((count > 2) & (count != former)):
            break
    return level


def _move(pool: Floats, at: int, projected: Pack, relaxation: float) -> None:
    old = load(pool, at + U)
    store(pool, at + AHEAD, 2 * projected - old)
    store(pool, at + U, relaxed(old, projected, relaxation))


def relaxed(old: Pack, stepped: Pack, relaxation: float) -> Pack:
    """A step, lengthened by the factor `relaxation`."""
    return stepped + (relaxation - 1) * (stepped - old)
