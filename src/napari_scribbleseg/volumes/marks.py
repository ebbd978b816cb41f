"""Finds the strokes in scribbles of any size."""

import math
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks
from dask.core import flatten
from dask.task_spec import DataNode, Task, TaskRef
from numpy.typing import NDArray

from napari_scribbleseg.io.images import open_labels
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.strokes import Strokes, check_whole_numbers
from napari_scribbleseg.volumes.paths import check_present, paths_of
from napari_scribbleseg.volumes.scheduling import Scheduler
from napari_scribbleseg.volumes.source import Source, finest

Marks = tuple[NDArray[np.intp], NDArray[Any]]
"""Flat places, and the id at each."""

MOST_MARKS = 2**23
_SCANNED_AT_ONCE = "16MiB"
_SCANNERS = 2


def strokes_by_frame(scribbles: Any, source: Source, scheduler: Scheduler, control: Control) -> dict[int, Strokes]:
    """From a path, `SparseLabels`, an array or its levels. Frames without strokes are left out."""
    if isinstance(scribbles, str | PathLike):
        scribbles, _ = open_labels(scribbles, onto=source.geometry)
        scribbles = scribbles.reshape(source.label_shape)
    scribbles = finest(scribbles)
    scribbles = scribbles if hasattr(scribbles, "shape") else np.asarray(scribbles)
    if tuple(scribbles.shape) != source.label_shape:
        raise ValueError(
            f"The shape of the scribbles is {tuple(scribbles.shape)}, but the image's is {source.label_shape}. "
            "Give scribbles on the image's grid, one value a pixel."
        )
    places, ids = _listed(scribbles) if isinstance(scribbles, SparseLabels) else _scanned(scribbles, scheduler, control)
    order = np.argsort(places, kind="stable")
    times, places = np.divmod(places[order], source.whole.size)
    return {
        time: Strokes.at(
            np.array(np.unravel_index(places[times == time], source.whole.shape)), ids[order[times == time]]
        )
        for time in np.unique(times).tolist()
    }


def _listed(scribbles: SparseLabels) -> Marks:
    _check_count(int(scribbles.lengths.sum()))
    ids = scribbles.values
    narrowest = np.result_type(*map(np.min_scalar_type, (ids.min(initial=0), ids.max(initial=0))))
    return np.ravel_multi_index(scribbles.indices, scribbles.shape)[ids != 0], ids[ids != 0].astype(narrowest)


def _scanned(scribbles: Any, scheduler: Scheduler, control: Control) -> Marks:
    check_whole_numbers(np.dtype(scribbles.dtype))
    paths = paths_of(scribbles)
    if not isinstance(scribbles, da.Array):
        scheduler = Scheduler() if isinstance(scribbles, np.ndarray) else scheduler
        scribbles = da.from_array(_Unowned(scribbles), chunks=_SCANNED_AT_ONCE, name=False)
    name, graph, found = f"scribbleseg-strokes-{uuid4().hex}", dict(scribbles.__dask_graph__()), []
    chunks = zip(flatten(scribbles.__dask_keys__()), slices_from_chunks(scribbles.chunks), strict=True)
    for number, (chunk, index) in enumerate(chunks):
        place = DataNode(None, ([side.start for side in index], scribbles.shape, paths))
        graph[name, number] = Task((name, number), _marks_in, TaskRef(chunk), place)

    def count(marks: Marks) -> None:
        found.append(len(marks[0]))
        if found[-1]:
            _check_count(sum(found))

    keys = [(name, number) for number in range(math.prod(scribbles.numblocks))]
    places, ids = map(np.concatenate, zip(*scheduler.get(graph, keys, _SCANNERS, control, count), strict=True))
    return places, ids


class _Unowned:
    """Hides an array's `copy`, which dask would call."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, len(array.shape)
        self.chunks = getattr(array, "chunks", None)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]


def _marks_in(chunk: Any, place: tuple[list[int], tuple[int, ...], list[Path]]) -> Marks:
    (start, shape, paths), values = place, np.asarray(chunk)
    check_present(paths)
    _check_count(count := int(np.count_nonzero(values)))
    within = np.unravel_index(np.flatnonzero(values != 0) if count else np.empty(0, np.intp), values.shape)
    return np.ravel_multi_index(tuple(np.add(within, np.array(start)[:, None])), shape), values[within]


def _check_count(count: int) -> None:
    if count > MOST_MARKS:
        raise ValueError(
            f"The scribbles mark over {MOST_MARKS:,} pixels, which is the limit. "
            "Give a few strokes a label and not a whole segmentation, with 0 where nothing is painted."
        )
