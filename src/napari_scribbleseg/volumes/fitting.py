"""Fits the model of a volume once, from the parts of it near the strokes."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.labellers import BlockLabeller
from napari_scribbleseg.solver.blockwise.overview import Overview, escapes
from napari_scribbleseg.solver.blockwise.portable import Guide
from napari_scribbleseg.solver.blockwise.study import Study
from napari_scribbleseg.solver.blockwise.window import Frame, pooled_levels
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.volumes.budget import for_fitting
from napari_scribbleseg.volumes.scene import reduced, reduction, scene_of, windows_of
from napari_scribbleseg.volumes.source import Source


def fit(
    source: Source, strokes: Strokes, settings: Settings, memory: int, control: Control
) -> tuple[BlockLabeller, int]:
    """The labeller of one frame, and a checksum of the pixels that it learned from."""
    check_model(settings)
    footprint, budget = Footprint.of(source, len(strokes.ids)), for_fitting(memory)
    declared, scene = [settings.meanings.get(label) for label in strokes.ids.tolist()], scene_of(source, strokes)
    windows = []
    for window in windows_of(source, strokes, footprint, budget):
        control.report(0)
        windows.append(window)
    frame = Frame(source.whole, source.region.spacing, pooled_levels(windows))
    read, is_exact = checksum(window.pixels for window in windows), windows[0].box == scene and len(windows) == 1
    study = Study.of(Cpu(), [(frame, windows)], control.part(0.05, 0.3))
    grid = Grid(frame.cells(frame.whole).shape, frame.strides, frame.spacing)
    intent = Intent.of(Examples.of(strokes, grid), frame.spacing, study.marked_parts(frame, declared), declared)
    model, distances = study.conclude(intent, control.part(0.3, 0.5))
    path_scale = study.path_scale
    if is_exact:
        overview = Overview(distances[0], scene.start, frame.strides)
    else:
        factors = reduction(frame, scene, footprint, budget)
        handicaps = _handicaps(study, distances, factors)
        del study, distances, windows, window
        means = reduced(source, frame, strokes, factors, budget, control.part(0.5, 0.9))
        spacing = tuple(np.multiply(frame.spacing, factors).tolist())
        image, read = Image(Cpu(), means, tuple(level.span for level in frame.levels), spacing), checksum([means], read)
        overview = Overview.of(
            image, scene, factors, strokes, handicaps, intent, settings.meanings, control.part(0.9, 1)
        )
    return BlockLabeller(model, frame, strokes, Guide(strokes, declared, intent, path_scale, overview)), read


def check_model(settings: Settings) -> None:
    """Refuse a model that needs the whole image."""
    if settings.model != "default":
        raise ValueError(
            "The paper's model needs the whole image in memory, with its strokes. Choose the default model."
        )


def checksum(arrays: Iterable[NDArray[Any]], start: int = 0) -> int:
    """Of the arrays' values, whatever their layout in memory."""
    for array in arrays:
        start = zlib.crc32(np.ascontiguousarray(array).data, start)
    return start


def _handicaps(study: Study, distances: list[NDArray[np.float32]], factors: tuple[int, ...]) -> NDArray[np.float32]:
    """By measure and label, the median of `escapes`."""
    lessons = [sitting.lesson for sitting in study.sittings]
    found = [
        escapes(far, own.examples, own.features.grid, factors) for far, own in zip(distances, lessons, strict=True)
    ]
    values, labels = np.concatenate(found, axis=1), np.concatenate([own.examples.labels for own in lessons])
    return np.column_stack([np.median(values[:, labels == label], axis=1) for label in range(labels.max() + 1)])
