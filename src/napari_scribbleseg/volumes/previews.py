"""Segmentation of one box of a large volume at a time."""

from collections.abc import Callable, Mapping, Sequence
from threading import Event, Lock
from typing import Any

import numpy as np

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.blockwise.labellers import BlockLabeller, Order
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.devices import check_device
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.labelling import check_size
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.settings import Meaning, Settings
from napari_scribbleseg.solver.strokes import check_two_labels
from napari_scribbleseg.volumes.budget import checked_memory, for_arrays
from napari_scribbleseg.volumes.fitting import check_model, fit
from napari_scribbleseg.volumes.marks import strokes_by_frame
from napari_scribbleseg.volumes.orders import DEFAULTS, AnyRules, resolved
from napari_scribbleseg.volumes.plan import halo
from napari_scribbleseg.volumes.scheduling import Scheduler
from napari_scribbleseg.volumes.source import Source


class VolumeSegmenter:
    """Shows in any box what `segment_volume` would write, and reads only that box and the strokes' surroundings.

    The parameters are those of `segment_volume`, for an image without a time axis. Updates from several threads take
    turns.
    """

    def __init__(
        self,
        image: Any,
        *,
        spacing: Sequence[float] | None = None,
        channel_axis: int | None = None,
        memory: int | str | None = None,
        device: str = "auto",
    ) -> None:
        check_device(device)
        self._source = Source.of(image, spacing, channel_axis)
        self._source.require_one_frame()
        self._memory, self._device, self._turn = checked_memory(memory), device, Lock()
        self._latest: tuple[Mapping[int, Meaning], BlockLabeller] | None = None

    def update(
        self,
        scribbles: Any,
        box: Sequence[slice],
        *,
        settings: Settings = DEFAULTS,
        rules: AnyRules = (),
        progress: Callable[[float], object] | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """The labels of `box`, which has a slice for each spatial axis, from all the strokes.

        The model is fitted again only if they have changed. Give them as `SparseLabels`, since an array is read whole.
        """
        check_model(settings)
        control, source = Control(progress, cancel), self._source
        inner = _checked_box(box, source.region)
        strokes = strokes_by_frame(scribbles, source, Scheduler(), control.part(0, 0.05)).get(0)
        check_two_labels(np.empty(0) if strokes is None else strokes.ids)
        assert strokes is not None
        check_size(len(strokes.ids), source.region.part(inner.shape))
        order = Order(
            source.region, settings, resolved(rules, strokes.ids.tolist(), source.geometry.unit), self._device
        )
        around, footprint = inner.grown(halo(source.region), source.whole), Footprint.of(source, len(strokes.ids))
        if max(around.size * footprint.model, inner.size * footprint.solver) > for_arrays(self._memory):
            raise ValueError(f"A box of {inner.size:,} pixels does not fit in memory. Choose a smaller one.")
        with self._turn:
            if (
                self._latest is None
                or self._latest[0] != settings.meanings
                or not self._latest[1].strokes.same_as(strokes)
            ):
                self._latest = None
                self._latest = (
                    settings.meanings,
                    fit(source, strokes, settings, self._memory, control.part(0.05, 0.6))[0],
                )
            labeller = self._latest[1]
            outer = around.grown(0, source.whole, labeller.frame.strides)
            return labeller.label(source.read(outer), inner, outer, order, None, control.part(0.6, 1))


def _checked_box(box: Sequence[slice], region: Region) -> Box:
    shape = region.full_shape
    is_sliced = len(box) == len(shape) and all(isinstance(side, slice) and side.step in (None, 1) for side in box)
    spans = [range(length)[side] for length, side in zip(shape, box, strict=True)] if is_sliced else []
    if not spans or not all(spans):
        raise ValueError(f"The box is {box!r}. Give a slice that holds some pixels for each axis of the shape {shape}.")
    spans = [range(1)] * (3 - len(region.axes)) + [spans[axis] for axis in region.axes]
    return Box(tuple(span.start for span in spans), tuple(span.stop for span in spans))
