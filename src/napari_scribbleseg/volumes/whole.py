"""Segmentation of a whole volume of any size, from its strokes."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from threading import Event
from typing import Any

import numpy as np

from napari_scribbleseg.solver.blockwise.labellers import BlockLabeller, Order, WholeLabeller
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.devices import check_device
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.labelling import check_size
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import check_two_labels
from napari_scribbleseg.volumes.destination import Destination
from napari_scribbleseg.volumes.fitting import checksum, fit
from napari_scribbleseg.volumes.job import Job
from napari_scribbleseg.volumes.marks import strokes_by_frame
from napari_scribbleseg.volumes.orders import DEFAULTS, AnyRules, check_background, resolved
from napari_scribbleseg.volumes.running import VolumeResult, started
from napari_scribbleseg.volumes.source import Source


def segment_volume(
    image: Any,
    scribbles: Any,
    output: str | PathLike[str],
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    names: Mapping[int, str] | None = None,
    background: int | None = None,
    settings: Settings = DEFAULTS,
    rules: AnyRules = (),
    memory: int | str | None = None,
    block_shape: Sequence[int] | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> VolumeResult:
    """Label an image of any size from a few strokes a label, and write the labels to disk.

    An image that fits in `memory` gets the labels of `segment`. A larger one is solved in blocks. If the call is
    cancelled or killed, the same call goes on from where it stopped.

    Parameters
    ----------
    image
        A path, a `Picture`, a NumPy, dask or Zarr array, or a list of such levels with the finest first.
    scribbles
        A path, `SparseLabels`, an array or its levels. Of a time series, the frames with strokes are labelled.
    output
        A name in ``.zarr`` gives OME-Zarr with a pyramid, and so does any in an OME-Zarr image's ``labels`` folder.
        Those of `write_labels` serve labels that fit in memory.
    names
        Names for label ids.
    background
        A label to write as 0. Those above it then move down by one.
    rules
        As for `segment`, or the path of a rules file.
    memory
        The most that a process may take, in bytes or as text such as "2GiB". By default, half of what is free.
    block_shape
        The size of a block along each spatial axis. By default it follows from `memory`.
    scheduler
        The address or client of a `dask.distributed` cluster, whose workers see the same files. By default, threads.
    overwrite
        Whether to replace labels that are there. Unfinished ones from the same inputs are still resumed.
    spacing, channel_axis, settings, device, progress, cancel
        As for `segment`.

    Raises
    ------
    FileExistsError
        If the output is there and finished.
    BlockingIOError
        If another run is writing it.
    ValueError
        If it is unfinished, and was begun with other inputs.
    """
    check_device(device)
    control, source = Control(progress, cancel), Source.of(image, spacing, channel_axis, scribbles)
    destination = Destination.of(output, source.geometry, [image, scribbles])
    with started(destination, memory, scheduler, control, overwrite=overwrite) as run:
        frames = strokes_by_frame(scribbles, source, run.scheduler, control.part(0, 0.02))
        ids = np.unique([label for strokes in frames.values() for label in strokes.ids.tolist()])
        check_two_labels(ids)
        check_size(len(ids), source.region.part((1, 1, 1)))
        check_background(background, ids.tolist())
        order = Order(source.region, settings, resolved(rules, ids.tolist(), source.geometry.unit), device)
        for time, strokes in frames.items():
            check_two_labels(strokes.ids, f" in frame {time}")
            terms = Terms.of(order.rules, strokes.ids.tolist(), source.region)
        plan = run.plan(source.region, terms, Footprint.of(source, len(ids), bool(terms)), block_shape)
        labellers: dict[int, BlockLabeller | WholeLabeller] = {}
        read: list[int] = []
        for time, strokes in frames.items():
            if plan.is_whole:
                labellers[time] = WholeLabeller(strokes)
            else:
                part = control.part(0.02, 0.1).part(len(read) / len(frames), (len(read) + 1) / len(frames))
                labellers[time], pixels = fit(source.frame(time), strokes, settings, run.planned_memory, part)
                read.append(pixels)
        marks = {time: checksum([own.positions, own.ids[own.labels].astype(np.uint64)]) for time, own in frames.items()}
        identity = {"strokes": marks, "settings": (settings, background), "rules": order.rules, "image": read}
        job = Job(source, plan, order, labellers, background, destination.output)
        return run.complete(job, identity, names or {}, control.part(0.1, 1))
