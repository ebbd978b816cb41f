"""Solves on a background thread, one at a time, reusing whatever the last solve left."""

import zlib
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Literal

import numpy as np

from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.plugin.preview import Map
from napari_scribbleseg.solver import Result, Rule, Segmenter, Settings

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Request:
    """Everything that decides a result."""

    inputs: Inputs
    settings: Settings
    rules: tuple[Rule, ...]
    device: Device


@dataclass
class Run:
    """One solve, waiting, running or done."""

    request: Request
    maps: Collection[Map]
    progress: float = 0.0
    cancelled: Event = field(default_factory=Event)
    outcome: Future[Result] = field(init=False)

    def report(self, progress: float) -> None:
        """Note how far the solve has come, from 0 to 1."""
        self.progress = progress


class Worker:
    """Owns the solver's thread. It never touches a layer, so the caller polls each `Run` from its own thread."""

    def __init__(self) -> None:
        self.has_solved = False
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg")
        self._segmenter: Segmenter | None = None
        self._segmenter_key: object = None
        self._last: tuple[Request, Result] | None = None

    def start(self, request: Request, maps: Collection[Map]) -> Run:
        """Queue a solve, and return at once."""
        run = Run(request, maps)
        run.outcome = self._thread.submit(self._solve, run)
        return run

    def _solve(self, run: Run) -> Result:
        request = run.request
        segmenter = self._segmenter_for(request)
        if self._last is not None and self._last[0] == request:
            result = self._last[1]
        else:
            result = segmenter.update(
                request.inputs.read_strokes(),
                settings=request.settings,
                rules=request.rules,
                progress=run.report,
                cancel=run.cancelled,
            )
            self._last = request, result
            self.has_solved = True
        for name in run.maps:
            getattr(result, name)  # lazy, and too slow to compute on the interface thread
        return result

    def _segmenter_for(self, request: Request) -> Segmenter:
        inputs = request.inputs
        # napari sends no event for an edit in place, so arrays in memory are told apart by their contents too.
        checksums = [
            zlib.crc32(np.ascontiguousarray(image.data).data)
            for image in inputs.images
            if isinstance(image.data, np.ndarray)
        ]
        key = inputs.images, checksums, inputs.kept, request.device
        if self._segmenter is None or key != self._segmenter_key:
            self._segmenter = self._last = None  # free their memory before the next image is read
            self._segmenter = inputs.new_segmenter(device=request.device)
            self._segmenter_key = key
        return self._segmenter
