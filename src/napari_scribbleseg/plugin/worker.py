"""Reads and solves on background threads, reusing whatever the last solve left."""

import zlib
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.breaches import Breach, find_breaches
from napari_scribbleseg.plugin.changes import Change
from napari_scribbleseg.plugin.chores import Reins
from napari_scribbleseg.plugin.inputs import Inputs, is_huge
from napari_scribbleseg.plugin.keeping import Keep
from napari_scribbleseg.plugin.request import Request, Scope
from napari_scribbleseg.solver import Cancelled, Result, Segmenter
from napari_scribbleseg.solver.one_object import Box, segment_object
from napari_scribbleseg.volumes.previews import VolumeSegmenter


class Map(StrEnum):
    """What can be shown as Image layers beside a result."""

    PROBABILITIES = "probabilities"
    UNCERTAINTY = "uncertainty"

    def of(self, result: Result) -> list[NDArray[Any]]:
        """The values of each layer, which are 0 where nothing was solved."""
        if self is Map.PROBABILITIES:
            return list(result.probabilities)
        return [np.where(result.labels == 0, 0, 1 - result.confidence)]


@dataclass(frozen=True)
class Outcome:
    """All that a run gives, with arrays on the whole grid."""

    request: Request
    result: Result | None
    """None for a reopened object that has its old shape."""
    corner: tuple[int, ...]
    """Where the result's first pixel lies on the grid."""
    labels: NDArray[Any]
    label_ids: tuple[int, ...]
    maps: Mapping[Map, list[NDArray[Any]]]
    breaches: list[Breach]
    change: Change | None
    """What Keep will write, if the run was for that."""


@dataclass(kw_only=True)
class Run(Reins):
    """One solve, waiting, running or done."""

    request: Future[Request]
    maps: Collection[Map]
    keep: Keep | None
    outcome: Future[Outcome] = field(init=False)


class _Scene:
    """The image and the pixels that are open to the solver, which outlast a change of strokes."""

    def __init__(self, request: Request, checksums: list[int]) -> None:
        self._request, self._checksums = request, checksums
        inputs = request.snapshot.inputs
        self._image, self._free = inputs.image, request.snapshot.free_pixels()
        self._keywords: dict[str, Any] = {"spacing": inputs.grid.spacing, "channel_axis": 0, "device": request.device}
        self._segmenter: Segmenter | None = None
        self._previewer: VolumeSegmenter | None = None
        self._last: tuple[Request, Result] | None = None

    def serves(self, request: Request, checksums: list[int]) -> bool:
        own = self._request
        is_same_box = own.region == request.region or request.scope is Scope.VIEW
        is_same_place = is_same_box and (own.device, own.scope) == (request.device, request.scope)
        return is_same_place and checksums == self._checksums and own.snapshot.has_scene_of(request.snapshot)

    def solve(self, request: Request, run: Run) -> Result:
        if self._last is None or self._last[0] != request:
            self._last = request, self._solve(request, run)
        return self._last[1]

    def _solve(self, request: Request, run: Run) -> Result:
        asked: dict[str, Any] = {"settings": request.settings, "rules": request.rules, **run.keywords}
        if request.scope is Scope.VIEW:
            request.snapshot.inputs.require_same_grid()
            self._previewer = self._previewer or VolumeSegmenter(self._image, **self._keywords)
            return self._previewer.update(request.snapshot.strokes, _box(request, guidance.OUT_OF_VIEW.text), **asked)
        strokes = request.snapshot.free_strokes(self._free)
        if request.scope is not Scope.OBJECT:
            self._segmenter = self._segmenter or Segmenter(self._image, mask=self._mask(request), **self._keywords)
            return self._segmenter.update(strokes, **asked)
        if request.background is None:
            raise ValueError("One object needs a background around it. Choose its label beside Add label.")
        return segment_object(
            self._image, strokes, background=request.background, mask=self._free, **self._keywords, **asked
        )

    def _mask(self, request: Request) -> NDArray[np.bool_] | None:
        if request.scope is Scope.IMAGE:
            return self._free
        box = _box(request, "There is no region on the image. Draw a rectangle in the Region layer.")
        mask = np.zeros(self._image.shape[1:], bool)
        mask[box] = True if self._free is None else self._free[box]
        return mask


class Worker:
    """Owns two threads, so that reading never waits for a solve. It calls `wake` on them when something is done."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.has_solved = False
        self._wake = wake
        self._reader = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg-reader")
        self._solver = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg-solver")
        self._scene: _Scene | None = None

    def read(self, read: Callable[[], Request]) -> Future[Request]:
        """Queue a reading of the layers, and return at once."""
        request = self._reader.submit(read)
        request.add_done_callback(lambda _: self._wake())
        return request

    def start(self, request: Future[Request], maps: Collection[Map], keep: Keep | None) -> Run:
        """Queue a solve, and return at once."""
        run = Run(request=request, maps=maps, keep=keep)
        run.outcome = self._solver.submit(self._carry_out, run)
        run.outcome.add_done_callback(lambda _: self._wake())
        return run

    def forget(self) -> None:
        """Free what the last solve left, once it has ended."""
        self._solver.submit(setattr, self, "_scene", None)

    def _carry_out(self, run: Run) -> Outcome:
        request = run.request.result()
        if run.cancelled.is_set():
            raise Cancelled
        inputs, result = request.snapshot.inputs, None
        inputs.check()
        if reopened := request.untouched:
            labels = np.zeros(reopened.strokes.shape, inputs.scribbles.data.dtype)
            labels[reopened.pixels] = reopened.painted_with
        else:
            result = self._scene_for(request).solve(request, run)
            labels, self.has_solved = result.labels, True
        box = request.region if request.scope is Scope.VIEW and request.region else inputs.window
        corner = (*(side.start for side in box), *[0] * (labels.ndim - len(box)))
        return Outcome(
            request,
            result,
            corner,
            inputs.placed(labels, box),
            result.label_ids if result else (int(labels.max()),),
            {name: [inputs.placed(values, box) for values in name.of(result)] for name in run.maps} if result else {},
            find_breaches(request, result, corner) if result else [],
            run.keep.plan(request, labels) if run.keep else None,
        )

    def _scene_for(self, request: Request) -> _Scene:
        inputs = request.snapshot.inputs
        if request.scope is not Scope.VIEW:
            inputs.require_room()
        checksums = [] if is_huge(inputs.image.shape[1:]) else _checksums(inputs)
        if self._scene is None or not self._scene.serves(request, checksums):
            self._scene = None  # free its memory before the next image is read
            self._scene = _Scene(request, checksums)
        return self._scene


def _box(request: Request, advice_if_none: str) -> Box:
    """The request's region, as an index into the frame."""
    if request.region is None or any(side.start == side.stop for side in request.region):
        raise ValueError(advice_if_none)
    return request.region if request.snapshot.inputs.frame is None else (slice(None), *request.region[1:])


def _checksums(inputs: Inputs) -> list[int]:
    """There is no event for an edit in place, so arrays in memory are told apart by their contents too."""
    arrays = [image.data[inputs.window] for image in inputs.images if isinstance(image.data, np.ndarray)]
    return [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
