"""Reads and solves on background threads, reusing whatever the last solve left."""

import zlib
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.plugin.breaches import Breach, find_breaches
from napari_scribbleseg.plugin.changes import Change
from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.plugin.keeping import Keep
from napari_scribbleseg.plugin.request import Request, Scope
from napari_scribbleseg.solver import Cancelled, Result, Segmenter
from napari_scribbleseg.solver.one_object import segment_object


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
    labels: NDArray[Any]
    label_ids: tuple[int, ...]
    maps: Mapping[Map, list[NDArray[Any]]]
    breaches: list[Breach]
    change: Change | None
    """What Keep will write, if the run was for that."""


@dataclass
class Run:
    """One solve, waiting, running or done."""

    request: Future[Request]
    maps: Collection[Map]
    keep: Keep | None
    progress: float = 0.0
    cancelled: Event = field(default_factory=Event)
    outcome: Future[Outcome] = field(init=False)

    def report(self, progress: float) -> None:
        """Note how far the solve has come, from 0 to 1."""
        self.progress = progress


class _Scene:
    """The image and the pixels that are open to the solver, which outlast a change of strokes."""

    def __init__(self, request: Request, checksums: list[int]) -> None:
        self._request, self._checksums = request, checksums
        inputs = request.snapshot.inputs
        self._image, self._free = inputs.image, request.snapshot.free_pixels()
        self._keywords: dict[str, Any] = {"spacing": inputs.grid.spacing, "channel_axis": 0, "device": request.device}
        self._segmenter: Segmenter | None = None
        self._last: tuple[Request, Result] | None = None

    def serves(self, request: Request, checksums: list[int]) -> bool:
        own = self._request
        is_same_place = (own.device, own.scope, own.region) == (request.device, request.scope, request.region)
        return is_same_place and checksums == self._checksums and own.snapshot.has_scene_of(request.snapshot)

    def solve(self, request: Request, run: Run) -> Result:
        if self._last is None or self._last[0] != request:
            self._last = request, self._solve(request, run)
        return self._last[1]

    def _solve(self, request: Request, run: Run) -> Result:
        strokes = request.snapshot.free_strokes(self._free)
        asked: dict[str, Any] = {"settings": request.settings, "rules": request.rules}
        asked |= {"progress": run.report, "cancel": run.cancelled}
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
        if request.region is None or any(side.start == side.stop for side in request.region):
            raise ValueError("There is no region on the image. Draw a rectangle in the Region layer.")
        box = request.region if request.snapshot.inputs.frame is None else (slice(None), *request.region[1:])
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
        run = Run(request, maps, keep)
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
        inputs, result, maps = request.snapshot.inputs, None, {}
        inputs.check()
        inputs.require_room()
        if reopened := request.untouched:
            labels = np.zeros(reopened.strokes.shape, inputs.scribbles.data.dtype)
            labels[reopened.pixels] = reopened.painted_with
        else:
            result = self._scene_for(request).solve(request, run)
            labels, self.has_solved = result.labels, True
            maps = {name: list(map(inputs.placed, name.of(result))) for name in run.maps}
        label_ids = result.label_ids if result else (int(labels.max()),)
        change = run.keep.plan(request, labels) if run.keep else None
        corner = [inputs.frame or 0] + [0] * (labels.ndim - 1)
        breaches = find_breaches(request, result, corner) if result else []
        return Outcome(request, result, inputs.placed(labels), label_ids, maps, breaches, change)

    def _scene_for(self, request: Request) -> _Scene:
        checksums = _checksums(request.snapshot.inputs)
        if self._scene is None or not self._scene.serves(request, checksums):
            self._scene = None  # free its memory before the next image is read
            self._scene = _Scene(request, checksums)
        return self._scene


def _checksums(inputs: Inputs) -> list[int]:
    """There is no event for an edit in place, so arrays in memory are told apart by their contents too."""
    arrays = [image.data[inputs.window] for image in inputs.images if isinstance(image.data, np.ndarray)]
    return [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
