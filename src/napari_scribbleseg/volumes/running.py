"""Takes a run from its first block to a finished output."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dask.utils import format_bytes

from napari_scribbleseg.io.numbering import class_names
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.volumes.budget import checked_memory, for_arrays
from napari_scribbleseg.volumes.destination import Destination
from napari_scribbleseg.volumes.job import Job
from napari_scribbleseg.volumes.output import Block, Receipt, claimed
from napari_scribbleseg.volumes.plan import Plan
from napari_scribbleseg.volumes.scheduling import Scheduler, connected

_LIGHT_WORKERS = 2


@dataclass(frozen=True, eq=False)
class VolumeResult:
    """Labels on disk."""

    path: Path
    levels: tuple[Any, ...] = field(repr=False)
    """The pyramid's Zarr arrays, finest first. For another format, the labels in NumPy."""
    label_ids: tuple[int, ...]
    frames: tuple[int, ...] = field(repr=False)
    """The time points that were labelled. Any others are 0."""
    block_shape: tuple[int, ...]
    converged: bool
    """Whether every block reached the tolerance, and all hard rules hold."""
    violations: Mapping[Rule, int]
    """For each broken rule, how many pixels break it."""

    @property
    def labels(self) -> Any:
        """At full resolution."""
        return self.levels[0]


class _Solved(NamedTuple):
    """The labels at full resolution, and for each block its receipt and its violations."""

    labels: Any
    receipts: list[Receipt]
    violations: list[dict[Rule, int]]


@dataclass(frozen=True, eq=False)
class Run:
    """The only writer of a destination."""

    destination: Destination
    scheduler: Scheduler
    overwrite: bool
    planned_memory: int
    """It decides the blocks and the fit, so a resumed run takes it from its start."""
    allowed_memory: int

    def plan(
        self, region: Region, terms: Terms | None, footprint: Footprint, block_shape: Sequence[int] | None
    ) -> Plan:
        """Refuse blocks that the memory does not hold."""
        plan = Plan.of(region, terms, footprint, self.planned_memory, block_shape)
        if self.planned_memory > self.allowed_memory and plan.need > for_arrays(self.allowed_memory):
            raise ValueError(
                f"'{self.destination.path}' was begun with {format_bytes(self.planned_memory)} of memory. "
                "Allow as much to finish it, write elsewhere, or ask to overwrite it."
            )
        plan.workers(self.allowed_memory)
        return plan

    def complete(
        self, job: Job, identity: Mapping[str, object], names: Mapping[int, str], control: Control
    ) -> VolumeResult:
        """`identity` names all that decides the labels, so that a run resumes only what it began."""
        destination, names = self.destination, class_names(names, job.background)
        if destination.is_zarr or len(job.blocks) > 1:
            solved = self._on_disk(job, identity, control.part(0, 0.97))
        else:
            solved = self._in_memory(job, control.part(0, 0.97))
        if destination.is_zarr:
            levels = [solved.labels, *self._coarser_levels(job, control.part(0.97, 1))]
            job.output.finish(names)
            destination.list_in_image(is_finished=True)
        else:
            levels = [np.asarray(solved.labels)]
            destination.write_file(levels[0], names)
        violations = sum(map(Counter, solved.violations), Counter[Rule]())
        control.report(1)
        return VolumeResult(
            destination.path,
            tuple(levels),
            job.label_ids,
            tuple(job.labellers),
            job.plan.region.part(job.plan.sides).full_shape,
            all(receipt.converged for receipt in solved.receipts) and not any(rule.is_hard for rule in violations),
            dict(violations),
        )

    def _in_memory(self, job: Job, control: Control) -> _Solved:
        (block,), ((labels, receipt),) = job.blocks, self._each_block(Job.label, job, control)
        frames = np.zeros((job.source.frame_count, *labels.shape), labels.dtype)
        frames[block.time] = labels
        return _Solved(frames.reshape(job.source.geometry.shape), [receipt], [job.violations(block, labels)])

    def _on_disk(self, job: Job, identity: Mapping[str, object], control: Control) -> _Solved:
        image = job.source.geometry, job.source.array.dtype, identity["image"]
        inputs = {
            name: digest(own) for name, own in {**identity, "image": image, "block shape": job.plan.sides}.items()
        }
        job = replace(job, output=replace(job.output, inputs=inputs))
        if not self._can_resume(job, control.part(0, 0.02)):
            self.destination.list_in_image(is_finished=False)
            job.output.begin(self.planned_memory, job.plan.sides, job.dtype)
        receipts = self._each_block(Job.complete, job, control.part(0.02, 0.98), job.earlier)
        violations = self._each_block(Job.audit, job, control.part(0.98, 1)) if job.order.rules else []
        return _Solved(job.output.level(0), receipts, violations)

    def _can_resume(self, job: Job, control: Control) -> bool:
        """Also when asked to overwrite, so that the same call never throws away its own work."""
        if (record := job.output.record()) is None:
            return False
        changed = [name for name, own in job.output.inputs.items() if record.inputs.get(name) != own]
        if not changed and not all(self._each_block(Job.is_unchanged, job, control)):
            changed = ["image"]
        if changed and not self.overwrite:
            raise ValueError(
                f"'{self.destination.path}' was begun with other inputs: there is a change in the {changed[0]}. "
                "Give the same ones to finish it, write elsewhere, or ask to overwrite it."
            )
        return not changed

    def _coarser_levels(self, job: Job, control: Control) -> Iterator[Any]:
        output, workers = job.output, max(job.plan.workers(self.allowed_memory), _LIGHT_WORKERS)
        for level in range(1, len(output.factors)):
            part = control.part(1 - 2 / 2**level, 1 - 1 / 2**level)
            self.scheduler.map(output.fill, output.prepare_level(level), workers, part)
            yield output.level(level)

    def _each_block(
        self,
        step: Callable[[Job, Block], Any],
        job: Job,
        control: Control,
        after: Callable[[Block], Sequence[Block]] = lambda _: (),
    ) -> list[Any]:
        if len(blocks := job.blocks) == 1 and self.scheduler.client is None:  # Then it can tell its own progress.
            return [step(replace(job, control=control), blocks[0])]
        work = partial(step, replace(job, control=Control(cancel=self.scheduler.stop)))
        return self.scheduler.map(work, blocks, job.plan.workers(self.allowed_memory), control, after)


@contextmanager
def started(
    destination: Destination, memory: int | str | None, scheduler: Any, control: Control, *, overwrite: bool
) -> Iterator[Run]:
    """Claim the destination, and connect to the scheduler."""
    planned = allowed = checked_memory(memory)
    with claimed(destination.path), connected(scheduler, control.cancel) as runner:
        destination.check_free(overwrite=overwrite)
        destination.check_size(allowed)
        if not overwrite and (record := destination.output.record()) is not None:
            planned, allowed = record.memory, max(allowed, record.memory) if memory is None else allowed
        yield Run(destination, runner, overwrite, planned, allowed)


def digest(value: object) -> str:
    """Short, and the same in every process."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
