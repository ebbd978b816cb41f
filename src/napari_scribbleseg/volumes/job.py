"""What a worker does with one block."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.numbering import class_numbers
from napari_scribbleseg.solver.blockwise.labellers import BlockLabeller, Order, WholeLabeller
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import Shorts
from napari_scribbleseg.solver.potts.problem import FIXED, FREE
from napari_scribbleseg.solver.rules.labelled import Labelled
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.volumes.fitting import checksum
from napari_scribbleseg.volumes.output import Block, Output, Receipt
from napari_scribbleseg.volumes.plan import Plan
from napari_scribbleseg.volumes.source import Source


@dataclass(frozen=True, eq=False)
class Job:
    """All that the blocks of a run share. Each method may be repeated, as when a worker dies."""

    source: Source
    plan: Plan
    order: Order
    labellers: Mapping[int, BlockLabeller | WholeLabeller]
    """By frame. The others stay 0."""
    background: int | None
    output: Output
    control: Control = field(default_factory=Control)

    @property
    def blocks(self) -> list[Block]:
        """Of all frames."""
        return [Block(time, box) for time in self.labellers for box in self.plan.whole.tiles(self.plan.sides)]

    @property
    def label_ids(self) -> tuple[int, ...]:
        """Of all frames, ascending."""
        return tuple(sorted({label for own in self.labellers.values() for label in own.strokes.ids.tolist()}))

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The smallest that holds the labels."""
        return np.min_scalar_type(self.label_ids[-1])

    def earlier(self, block: Block) -> list[Block]:
        """See `Plan.earlier`."""
        return [Block(block.time, box) for box in self.plan.earlier(block.box)]

    def label(self, block: Block) -> tuple[NDArray[Any], Receipt]:
        """The block's labels, as they are to be written."""
        inner, outer = self.plan.boxes(block.box)
        pixels, settled = self.source.frame(block.time).read(outer), None
        for neighbour in self.plan.earlier(block.box):
            settled = np.full(inner.shape, FREE, np.uint16) if settled is None else settled
            shared = neighbour.within(inner)
            settled[shared.seen_from(inner).slices] = FIXED + self._indices(Block(block.time, shared))
        result = self.labellers[block.time].label(pixels, inner, outer, self.order, settled, self.control)
        ids = result.labels.reshape(inner.shape)[block.box.seen_from(inner).slices]
        labels = class_numbers(ids.astype(self.dtype), self.background)
        return labels, Receipt(
            checksum([pixels]), checksum([labels]), bool(result.gap <= self.order.settings.tolerance)
        )

    def complete(self, block: Block) -> Receipt:
        """Label and write the block, unless that was done before."""
        if (receipt := self.output.receipt(block)) is None:
            labels, receipt = self.label(block)
            self.output.write(block, labels, receipt)
        return receipt

    def is_unchanged(self, block: Block) -> bool:
        """Whether the image is still what the block was done from. Labels that did not reach the disk are withdrawn."""
        if (receipt := self.output.receipt(block)) is None:
            return True
        if checksum([self.source.frame(block.time).read(self.plan.boxes(block.box)[1])]) != receipt.pixels:
            return False
        try:
            is_intact = checksum([self.output.read(block)]) == receipt.labels
        except (RuntimeError, ValueError):  # A chunk cannot be decoded.
            is_intact = False
        if not is_intact:
            self.output.withdraw(block)
        return True

    def audit(self, block: Block) -> dict[Rule, int]:
        """For each broken rule, its pixels in the finished block."""
        inner = self.plan.boxes(block.box)[0]
        return self.violations(block, self.output.read(Block(block.time, inner)))

    def violations(self, block: Block, labels: NDArray[Any]) -> dict[Rule, int]:
        """The same, from the written labels of the block's inner box."""
        inner, ids = self.plan.boxes(block.box)[0], self.labellers[block.time].strokes.ids.tolist()
        if (terms := Terms.of(self.order.rules, ids, self.order.region.part(inner.shape))) is None:
            return {}
        found = Labelled(Cpu(), terms, self._as_indices(block.time, labels), np.ones(inner.shape, bool)).violations()
        own = block.box.seen_from(inner)
        counts = {rule: own.holds(np.array(np.unravel_index(found[rule], inner.shape))).sum() for rule in found}
        return {terms.rules[rule]: int(count) for rule, count in counts.items() if count}

    def _indices(self, block: Block) -> Shorts:
        return self._as_indices(block.time, self.output.read(block))

    def _as_indices(self, time: int, labels: NDArray[Any]) -> Shorts:
        numbers = class_numbers(self.labellers[time].strokes.ids.astype(self.dtype), self.background)
        ascending = np.argsort(numbers).astype(np.uint16)
        return ascending[np.searchsorted(numbers[ascending], labels)]
