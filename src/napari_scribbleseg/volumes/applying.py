"""Labels an image without strokes, by a taught model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from threading import Event
from typing import Any

import numpy as np

from napari_scribbleseg.io.model_file import model_text
from napari_scribbleseg.solver.blockwise.exposure import own_levels
from napari_scribbleseg.solver.blockwise.labellers import BlockLabeller, Order
from napari_scribbleseg.solver.blockwise.taught import TaughtModel
from napari_scribbleseg.solver.blockwise.window import Frame
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.devices import check_device
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.image import Level
from napari_scribbleseg.solver.labelling import check_size
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.volumes.destination import Destination
from napari_scribbleseg.volumes.job import Job
from napari_scribbleseg.volumes.running import VolumeResult, started
from napari_scribbleseg.volumes.scene import spots_of
from napari_scribbleseg.volumes.source import Source, kind_of


def apply_model(
    model: TaughtModel,
    image: Any,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Label one image, or one frame, in memory. The labels are the ids that were painted.

    The parameters are those of `apply_to_volume`.
    """
    source, order = _matched(model, image, spacing, channel_axis, device)
    source.require_one_frame()
    check_size(len(model.order), Region.of(source.region.full_shape, None, None))
    source = replace(source, array=np.asarray(source.array[(slice(None),) * len(source.array.shape)]))
    labeller, whole = _labeller(model, source, _levels(model, source, 0)), source.whole
    return labeller.label(source.read(whole), whole, whole, order, None, Control(progress, cancel))


def apply_to_volume(
    model: TaughtModel,
    image: Any,
    output: str | PathLike[str],
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    memory: int | str | None = None,
    block_shape: Sequence[int] | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> VolumeResult:
    """Label an image of any size, or every frame of a time series, and write the labels to disk.

    Parameters
    ----------
    model
        From `teach` or `load_model`. It brings its own names, background, settings and rules.
    image
        As for `segment_volume`, with the channels that the model was taught on, and about the same size of pixel.
        Only a file or a `Picture` can have a time axis.
    output, spacing, channel_axis, memory, block_shape, scheduler, overwrite, device, progress, cancel
        As for `segment_volume`.
    """
    control, (source, order) = Control(progress, cancel), _matched(model, image, spacing, channel_axis, device)
    destination = Destination.of(output, source.geometry, [image])
    terms = Terms.of(order.rules, model.order, order.region)
    with started(destination, memory, scheduler, control, overwrite=overwrite) as run:
        plan = run.plan(order.region, terms, Footprint.of(source, len(model.order), bool(terms)), block_shape)
        workers, times = plan.workers(run.allowed_memory), range(source.frame_count)
        levels = run.scheduler.map(partial(_levels, model, source), times, workers, control.part(0, 0.05))
        labellers = {time: _labeller(model, source, levels[time]) for time in times}
        job = Job(source, plan, order, labellers, model.background, destination.output)
        return run.complete(job, {"model": model_text(model), "image": levels}, model.names, control.part(0.05, 1))


def _matched(
    model: TaughtModel, image: Any, spacing: Sequence[float] | None, channel_axis: int | None, device: str
) -> tuple[Source, Order]:
    """Refuse an image of another kind. Lengths are converted to the unit of the model's rules."""
    if not isinstance(model, TaughtModel):
        raise TypeError(f"`model` is a {type(model).__name__}. Give what `teach` or `load_model` returns.")
    check_device(device)
    if channel_axis is None and model.channels > 1 and len(shape := getattr(image, "shape", ())) > model.dimensions:
        axes = [axis for axis, length in enumerate(shape) if length == model.channels]
        channel_axis = axes[0] if len(axes) == 1 else None
    source, taught = Source.of(image, spacing, channel_axis), kind_of(model.dimensions, model.channels)
    if source.kind != taught:
        raise ValueError(
            f"The image is {source.kind}, but the model was taught on {taught}. "
            "Name its axes of time and channels, or teach a model on images like it."
        )
    frame, region = source.geometry.frame, source.region
    if model.unit is not None and frame.unit is not None:
        region = Region.of(frame.shape, frame.in_unit(model.unit).spacing, None, source.whole.size)
    elif model.unit != frame.unit and spacing is None and any(0 < (rule.within or 0) < np.inf for rule in model.rules):
        raise ValueError(
            f"The model's rules give distances in {model.unit or 'pixel'}s, but the image is measured in "
            f"{frame.unit or 'pixel'}s. Give its spacing in the model's unit, or teach the model on images like it."
        )
    return source, Order(region, model.settings, model.rules, device)


def _levels(model: TaughtModel, source: Source, time: int) -> tuple[Level, ...]:
    return own_levels(spots_of(source.frame(time)), model.levels)


def _labeller(model: TaughtModel, source: Source, levels: tuple[Level, ...]) -> BlockLabeller:
    ids = np.array(model.order, np.min_scalar_type(max(model.order)))
    none = Strokes(ids, np.empty(0, np.intp), np.empty((3, 0), np.intp))
    return BlockLabeller(model.portable, Frame(source.whole, source.region.spacing, levels), none, None)
