"""Takes a run from its first block to a finished output."""

import hashlib
import math
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from dask.utils import format_bytes

from napari_scribbleseg.io.exports import WRITABLE_SUFFIXES, write_labels
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.numbering import class_names
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.volumes.footprint import checked_memory, for_arrays
from napari_scribbleseg.volumes.job import Job
from napari_scribbleseg.volumes.output import Output, holds_labels, is_taken
from napari_scribbleseg.volumes.scheduling import Scheduler

ZARR_SUFFIX = ".zarr"
_COPIES = 3  # That writing a file may make of its labels.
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


@dataclass(frozen=True, eq=False)
class Destination:
    """Where the labels go. Blocks for a format other than Zarr are gathered in a hidden folder beside it."""

    path: Path
    geometry: Geometry
    overwrite: bool

    @classmethod
    def of(
        cls, output: str | PathLike[str], geometry: Geometry, overwrite: bool, inputs: Iterable[Any]
    ) -> "Destination":
        """Refuse a name of no known format, and one that an input has or lies in."""
        path = Path(output).resolve()
        if not path.name.lower().endswith((ZARR_SUFFIX, *WRITABLE_SUFFIXES)):
            raise ValueError(
                f"Cannot write '{output}'. Give a name that ends in .zarr, {', '.join(WRITABLE_SUFFIXES)}."
            )
        check_apart(path, inputs)
        return cls(path, geometry, overwrite)

    @property
    def is_zarr(self) -> bool:
        """Whether blocks are written in place."""
        return self.path.name.lower().endswith(ZARR_SUFFIX)

    @property
    def output(self) -> Output:
        """Where blocks are written."""
        return Output(self.path if self.is_zarr else self.path.with_name(f".{self.path.name}.zarr"), self.geometry)

    def check_free(self) -> None:
        """Refuse to replace anything unasked, and a folder that holds no labels at all."""
        if self.path.exists() and self.path.is_dir() != self.is_zarr:
            raise FileExistsError(f"'{self.path}' exists, and is no output of this kind. Write elsewhere.")
        if is_taken(self.path):
            if self.is_zarr and not holds_labels(self.path):
                raise FileExistsError(f"'{self.path}' exists, and holds something other than labels. Write elsewhere.")
            if not self.overwrite:
                raise FileExistsError(f"'{self.path}' exists. Write elsewhere, or ask to overwrite it.")

    def memories(self, memory: int | str | None) -> tuple[int, int]:
        """The limit to plan by, which a resumed run takes from its start, and the limit to work under."""
        limit, record = checked_memory(memory), None if self.overwrite else self.output.record()
        if not self.is_zarr and _COPIES * math.prod(self.geometry.shape) > max(for_arrays(limit), 2**28):
            raise ValueError(
                f"Labels of shape {self.geometry.shape} are too large to write as one file within "
                f"{format_bytes(limit)}. Write them as .ome.zarr."
            )
        if record is None or not isinstance(record.get("memory"), int):
            return limit, limit
        return record["memory"], max(limit, record["memory"]) if memory is None else limit


def run(
    job: Job,
    destination: Destination,
    identity: Mapping[str, object],
    memories: tuple[int, int],
    names: Mapping[int, str],
    scheduler: Scheduler,
    control: Control,
) -> VolumeResult:
    """`identity` names all that decides the labels, so that a run resumes only what it began."""
    output, blocks, workers = job.output, job.blocks, job.plan.workers(memories[1])
    names = class_names(names, job.background)

    def on_all(work: Callable[[Any], Any], items: Sequence[Any], start: float, end: float, **more: Any) -> list[Any]:
        return scheduler.map(work, items, max(workers, more.pop("least", 1)), control.part(start, end), **more)

    levels: list[Any]
    if job.plan.is_whole and len(blocks) == 1 and not destination.is_zarr:
        ((labels, receipt),) = on_all(job.label, blocks, 0, 1)
        receipts, broken, levels = (
            [receipt],
            [job.violations(blocks[0], labels)],
            [np.zeros(output.geometry.shape, job.dtype)],
        )
        levels[0].reshape(-1, *labels.shape)[blocks[0].time] = labels
    else:
        described = {
            "image": (output.geometry, job.source.array.dtype, identity["image"]),
            "block shape": job.plan.sides,
        }
        digests = {name: _digest(value) for name, value in {**identity, **described}.items()}
        if (record := None if destination.overwrite else output.record()) is None:
            output.begin({"memory": memories[0], "inputs": digests}, job.plan.sides, job.dtype)
        elif changed := [name for name in digests if record.get("inputs", {}).get(name) != digests[name]]:
            raise _changed(destination.path, changed[0])
        elif not all(on_all(job.is_unchanged, blocks, 0, 0.02)):
            raise _changed(destination.path, "image")
        receipts = on_all(job.complete, blocks, 0.02, 0.95, after=job.earlier)
        broken = on_all(job.audit, blocks if job.order.rules else [], 0.95, 0.97)
        count = len(output.factors) if destination.is_zarr else 1
        for level in range(1, count):
            span = (1 - 0.03 / 2**half for half in (level - 1, level))
            on_all(output.fill, output.prepare_level(level), *span, least=_LIGHT_WORKERS)
        levels = [output.level(level) for level in range(count)]
    if destination.is_zarr:
        output.finish(names)
    else:
        levels = [np.asarray(levels[0])]
        write_labels(destination.path, levels[0], output.geometry, names=names)
        if output.record() is not None:
            shutil.rmtree(output.path)
    violations = sum(map(Counter, broken), Counter[Rule]())
    control.report(1)
    return VolumeResult(
        destination.path,
        tuple(levels),
        tuple(sorted({int(label) for own in job.labellers.values() for label in own.strokes.ids})),
        tuple(job.labellers),
        job.plan.region.part(job.plan.sides).full_shape,
        all(receipt.converged for receipt in receipts) and not any(rule.is_hard for rule in violations),
        dict(violations),
    )


def check_apart(output: Path, inputs: Iterable[Any]) -> None:
    """Refuse an output that is one of the inputs, or holds one."""
    for given in inputs:
        if (place := _place_of(given)) is not None and Path(place).resolve().is_relative_to(output.resolve()):
            raise ValueError(f"The output '{output}' would replace an input. Write elsewhere.")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _changed(path: Path, name: str) -> ValueError:
    return ValueError(
        f"'{path}' was begun with other inputs: there is a change in the {name}. "
        "Give the same ones to finish it, write elsewhere, or ask to overwrite it."
    )


def _place_of(given: Any) -> str | PathLike[str] | None:
    """The path of a path, a `Picture` or a Zarr array."""
    if isinstance(given, str | PathLike):
        return given
    return getattr(getattr(given, "source", None), "path", None) or getattr(getattr(given, "store", None), "root", None)
