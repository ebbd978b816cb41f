"""The primal and dual variables, stored only for the labels that are in play in each tile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import Bytes, Floats, Ints, Pack, load, load_bit, where
from napari_scribbleseg.solver.potts.problem import OPEN_X, OPEN_Y, OPEN_Z, Problem
from napari_scribbleseg.solver.tiles import TILE, next_x, next_y, next_z, previous_x, previous_y, previous_z

# A slot holds these fields of one label in one tile. AHEAD is the extrapolated u, and 2D has no DUAL_Z.
U, AHEAD, DUAL_X, DUAL_Y, DUAL_Z = range(0, 5 * TILE, TILE)
# Two constant slots, without dual variables, are shared: a label is absent from a tile, or fills it.
ABSENT, FILLS, FIRST_OWN = range(3)


class State:
    """A pool of slots, and the slot of each tile and label. At first the first label fills every tile."""

    def __init__(self, problem: Problem) -> None:
        self.tiling, self.device = problem.tiling, problem.device
        self.slot_size = (DUAL_Z if problem.reach[0] else DUAL_Y) + TILE
        self.slots: Ints = self.device.xp.full((problem.tiling.size, problem.labels), ABSENT, np.int64)
        self.slots[:, 0] = FILLS
        self.used = FIRST_OWN
        self.pool = self.device.empty(FIRST_OWN, self.slot_size)
        self.pool[:] = 0
        self.pool[FILLS, :DUAL_X] = 1

    @property
    def unsettled(self) -> NDArray[Any]:
        """For each tile, whether it has slots of its own."""
        tiles: NDArray[Any] = self.device.xp.any(self.slots >= FIRST_OWN, axis=1)
        return tiles

    def claim(self, chosen: NDArray[Any]) -> Ints:
        """Give unset slots to the chosen pairs of tile and label, and return the slots that they had."""
        xp = self.device.xp
        places = xp.flatnonzero(chosen)
        first, self.used = self.used, self.used + len(places)
        if self.used > len(self.pool):
            grown = self.device.empty(min(self.used * 3 // 2, FIRST_OWN + self.slots.size), self.slot_size)
            grown[:first] = self.pool[:first]
            self.pool = grown
        slots = self.slots.ravel()
        former: Ints = slots[places]
        slots[places] = xp.arange(first, self.used)
        return former

    def activate(self, chosen: NDArray[Any]) -> None:
        """Let the chosen pairs of tile and label vary from now on. No value changes."""
        former = self.claim(chosen & (self.slots < FIRST_OWN))
        fresh, filled = self.pool[self.used - len(former) : self.used], (former == FILLS)[:, None]
        fresh[:, :DUAL_X], fresh[:, DUAL_X:] = filled, 0


def gradient(
    pool: Floats,
    start: int,
    after_z: int,
    after_y: int,
    after_x: int,
    edges: Bytes,
    pixel: int,
    plane: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    i: int,
) -> tuple[Pack, Pack, Pack]:
    """Forward differences of the field at `start`, which goes on at `after_*` in the next tiles."""
    here = load(pool, start + i)
    along_x = (next_x(pool, start, after_x, i) - here) * where(load_bit(edges, pixel, OPEN_X), reach_x, 0)
    along_y = (next_y(pool, start, after_y, plane, i) - here) * where(load_bit(edges, pixel, OPEN_Y), reach_y, 0)
    along_z = 0.0
    if reach_z > 0:
        along_z = (next_z(pool, start, after_z, plane, i) - here) * where(load_bit(edges, pixel, OPEN_Z), reach_z, 0)
    return along_z, along_y, along_x


def divergence(
    pool: Floats,
    slot: int,
    before_z: int,
    before_y: int,
    before_x: int,
    plane: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    i: int,
) -> Pack:
    """The negative adjoint of `gradient`, for the duals of the slot at `slot`. They are 0 on closed edges."""
    total = reach_x * (load(pool, slot + DUAL_X + i) - previous_x(pool, slot + DUAL_X, before_x + DUAL_X, i))
    total += reach_y * (load(pool, slot + DUAL_Y + i) - previous_y(pool, slot + DUAL_Y, before_y + DUAL_Y, plane, i))
    if reach_z > 0:
        total += reach_z * (
            load(pool, slot + DUAL_Z + i) - previous_z(pool, slot + DUAL_Z, before_z + DUAL_Z, plane, i)
        )
    return total
