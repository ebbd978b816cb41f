"""How a volume is cut into blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from dask.system import CPU_COUNT
from dask.utils import format_bytes
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.default_model.grid import strides_for
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.limits import check_reach
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.volumes.budget import ENOUGH, for_arrays

# In pixels of the finest axis, for planes and for volumes, where halos cost more.
_MODEL_HALO = (64, 24)
_SOLVER_HALO = (24, 4)
_LEAST_HALO = 2
_ROUND_SIDE = 16  # Sides are multiples of this, so that they divide into good chunks.
MOST_BLOCKS = 2**20


def halo(region: Region, widths: tuple[int, int] | None = None) -> NDArray[np.intp]:
    """For each axis, how far beyond a box the model must see."""
    width = (widths or _MODEL_HALO)[len(region.axes) > 2]
    return np.array([max(math.ceil(width / step), _LEAST_HALO) for step in region.spacing])


@dataclass(frozen=True, eq=False)
class Plan:
    """A block is solved in an inner box around it, whose costs are made from a still larger, outer one."""

    region: Region
    sides: tuple[int, ...]
    reach: NDArray[np.intp] | None
    """How far the rules reach along each axis, if there are any."""
    footprint: Footprint

    @classmethod
    def of(
        cls, region: Region, terms: Terms | None, footprint: Footprint, memory: int, block_shape: Sequence[int] | None
    ) -> "Plan":
        """One block if the memory holds it, or else the largest that suit it, unless their shape is given."""
        reaches = [abs(each.offsets).max(axis=0, initial=0) for each in (terms.neighbourhoods if terms else ())]
        plan = cls(region, region.shape, np.max(reaches, axis=0) if reaches else None, footprint)
        if block_shape is not None:
            plan = replace(
                plan, sides=tuple(np.clip(_checked(block_shape, region), plan._least, region.shape).tolist())
            )
        elif plan.need > for_arrays(memory):
            plan = plan._divided(for_arrays(min(memory, ENOUGH)))
        check_reach(region.part(plan.sides), terms)
        if (count := math.prod(plan.counts)) > MOST_BLOCKS:
            raise ValueError(
                f"That makes {count:,} blocks, and the limit is {MOST_BLOCKS:,}. Allow more memory, or larger blocks."
            )
        return plan

    @property
    def whole(self) -> Box:
        """The volume."""
        return Box.whole(self.region.shape)

    @property
    def counts(self) -> tuple[int, ...]:
        """The blocks along each axis."""
        return tuple(-(-length // side) for length, side in zip(self.region.shape, self.sides, strict=True))

    @property
    def is_whole(self) -> bool:
        """Whether there is just one block."""
        return self.sides == self.region.shape

    @property
    def need(self) -> int:
        """The bytes of one block at work."""
        if self.is_whole:  # Then the features stay while it is solved.
            return int(self.whole.size * max(self.footprint.model, self.footprint.solver + self.footprint.lesson))
        inner, outer = (np.minimum(self.sides + 2 * width, self.region.shape) for width in self._halos)
        return int(max(inner.prod(dtype=float) * self.footprint.solver, outer.prod(dtype=float) * self.footprint.model))

    def workers(self, memory: int) -> int:
        """How many blocks may run at once."""
        if self.need > for_arrays(memory):
            ways = "" if self.reach is None else ", or shorten the rules' reach, as a block holds all of it"
            raise ValueError(
                f"A block of shape {self.sides[-len(self.region.axes) :]} needs {format_bytes(self.need)}, but the "
                f"limit of {format_bytes(memory)} leaves {format_bytes(for_arrays(memory))}. Allow more memory{ways}."
            )
        return int(min(for_arrays(memory) // self.need, CPU_COUNT))

    def boxes(self, block: Box) -> tuple[Box, Box]:
        """The inner and the outer one."""
        inner, outer = self._halos
        strides = strides_for(self.region.shape, self.region.spacing)
        return block.grown(inner, self.whole), block.grown(outer, self.whole, strides)

    def earlier(self, block: Box) -> list[Box]:
        """With rules, the neighbours that are solved first, and whose labels this block must then agree with.

        Blocks take turns by whether their place along each axis is odd, so no two that touch share a turn.
        """
        if self.reach is None:
            return []
        place = np.array(block.start) // self.sides
        around = (place + step for step in product((-1, 0, 1), repeat=3))
        first = [other for other in around if tuple(other % 2) < tuple(place % 2)]
        boxes = (Box.between(other * self.sides, (other + 1) * self.sides).within(self.whole) for other in first)
        return [box for box in boxes if box.size]

    @property
    def _halos(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        reach = 0 if self.reach is None else self.reach
        return halo(self.region, _SOLVER_HALO) + reach, halo(self.region) + reach

    @property
    def _least(self) -> NDArray[np.intp]:
        """No rule may reach past a neighbour. So one that reaches the border keeps its axis whole."""
        return np.ones(3, np.intp) if self.reach is None else self.reach + 1

    def _divided(self, budget: int) -> "Plan":
        """Keep shortening the side that is the longest in halos."""
        plan, lengths, widths = self, self.region.shape, self._halos[1]
        floors = np.maximum(self._least, np.minimum(halo(self.region), _ROUND_SIDE))
        while plan.need > budget:
            shorter = [_shorter(*pair) for pair in zip(lengths, plan.sides, strict=True)]
            axes = [axis for axis in range(3) if floors[axis] <= shorter[axis] < plan.sides[axis]]
            if not axes:
                break
            axis = max(axes, key=lambda axis: plan.sides[axis] / widths[axis])
            plan = replace(plan, sides=(*plan.sides[:axis], shorter[axis], *plan.sides[axis + 1 :]))
        return plan


def _shorter(length: int, side: int) -> int:
    """The next side down that cuts the length about evenly."""
    unit = _ROUND_SIDE if side > 2 * _ROUND_SIDE else 1
    count = -(-length // max((side - 1) // unit * unit, 1))
    return -(-length // (count * unit)) * unit


def _checked(block_shape: Sequence[int], region: Region) -> list[int]:
    sides = np.asarray(block_shape)
    if sides.shape != (len(region.full_shape),) or sides.dtype.kind not in "iu" or (sides < 1).any():
        raise ValueError(
            f"The block shape is {block_shape!r}. Give a whole number from 1 up for each axis of {region.full_shape}."
        )
    return [1] * (3 - len(region.axes)) + [int(sides[axis]) for axis in region.axes]
