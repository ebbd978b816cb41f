"""Reads what a fit needs: windows at the strokes, and their surroundings at a reduced size."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.blockwise.window import Frame, Window
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.colours import OVERSHOOT
from napari_scribbleseg.solver.default_model.grid import strides_for
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.image import Image, even_sample
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.volumes.plan import halo
from napari_scribbleseg.volumes.source import Source

# In pixels of the finest axis, for planes and for volumes.
_MARGINS = ((128, 4096), (64, 256))
_TILE = (512, 128)
_MARGIN = 0.6  # Of the strokes' longest side.
_MOST_CELLS = 2**20
_SAMPLES_IN_CELL = 4  # Along each axis, at least.
_PIECE_PIXELS = 2**24
_SPOT_SIDE, _SPOTS = 32, 128
_SAMPLE_BYTES = 2**27


def scene_of(source: Source, strokes: Strokes) -> Box:
    """The strokes and their surroundings. Further out, position no longer changes."""
    strides = strides_for(source.region.shape, source.region.spacing)
    return Box.around(strokes.positions).grown(_margins(source, strokes), source.whole, strides)


def windows_of(source: Source, strokes: Strokes, footprint: Footprint, budget: float) -> Iterator[Window]:
    """The whole scene if the budget, in bytes, allows. Otherwise, for each label in turn, the tiles with most of it."""
    scene = scene_of(source, strokes)
    if scene.size * footprint.model <= budget:
        yield Window(scene, source.read(scene), scene.own(strokes), scene.own(strokes))
        return
    strides = strides_for(source.region.shape, source.region.spacing)
    for sides, margins in _window_sizes(source, scene, footprint, budget):
        spent, chosen = 0.0, []
        for own, is_needed in _tiles_in_turn(strokes, sides, source.whole):
            box = own.grown(margins, source.whole, strides)
            if not is_needed and spent + box.size * footprint.lesson > budget / 2:
                break
            spent += box.size * footprint.lesson
            chosen.append((own, box))
        if spent <= budget / 2:
            break
    for own, box in chosen:
        yield Window(box, source.read(box), box.own(strokes), box.own(strokes, own))


def spots_of(source: Source) -> list[Window]:
    """A sample of an image without strokes: all of it, or small boxes spread evenly through it."""
    whole, empty = source.whole, Strokes.at(np.empty((3, 0), np.intp), np.empty(0, np.uint8))
    most = min(_PIECE_PIXELS, _SAMPLE_BYTES // (source.channels * np.dtype(source.array.dtype).itemsize))
    if whole.size <= most:
        return [Window(whole, source.read(whole), empty, empty)]
    side = _SPOT_SIDE
    while _SPOTS * side ** len(source.region.axes) > most:
        side //= 2
    counts = -(-np.array(whole.shape) // side)
    starts = np.transpose(np.unravel_index(even_sample(int(counts.prod()), _SPOTS), counts)) * side
    spots = [Box.between(start, start + side).within(whole) for start in starts]
    return [Window(box, source.read(box), empty, empty) for box in spots]


def reduction(frame: Frame, scene: Box, footprint: Footprint, budget: float) -> tuple[int, ...]:
    """The least factors that bring the scene within the budget, with cells about as long as they are wide."""
    side, most = 2.0, min(budget / footprint.overview_cell, _MOST_CELLS)
    while True:
        factors = np.clip(np.rint(side / np.array(frame.spacing)), 1, scene.shape).astype(int)
        factors -= factors % _steps(factors)
        if np.ceil(scene.shape / factors).prod() <= max(most, _SPOT_SIDE**2):
            return tuple(factors.tolist())
        side *= 1.1


def reduced(
    source: Source, frame: Frame, strokes: Strokes, factors: tuple[int, ...], budget: float, control: Control
) -> Floats:
    """The scene's scaled channels, as means over cells. Pieces far from all strokes stay unread and missing."""
    scene, steps, margins = scene_of(source, strokes), _steps(np.array(factors)), _margins(source, strokes)
    means = np.full((len(frame.levels), *-(-np.array(scene.shape) // factors)), np.nan, np.float32)
    side = (min(_PIECE_PIXELS, budget / 16) / source.channels) ** (1 / len(source.region.axes))
    cells = np.maximum(side // np.array(factors), 1).astype(int)
    pieces = [
        piece
        for piece in scene.tiles((cells * factors).tolist())
        if piece.grown(margins, source.whole).own(strokes).labels.size
    ]
    for done, piece in enumerate(pieces):
        control.report(done / len(pieces))
        values = Image.scaled(Cpu(), source.read(piece, steps.tolist()), frame.levels, frame.spacing).channels
        values.clip(-OVERSHOOT, 1 + OVERSHOOT, out=values)
        for axis, count in enumerate(factors // steps, 1):
            values = _means(values, axis, count)
        start = np.subtract(piece.start, scene.start) // factors
        means[Box.between(start, start + values.shape[1:]).trailing] = values
    return means


def _margins(source: Source, strokes: Strokes) -> NDArray[np.intp]:
    spacing = source.region.spacing
    longest = np.multiply(Box.around(strokes.positions).shape, spacing).max()
    margin = np.clip(_MARGIN * longest, *_MARGINS[len(source.region.axes) > 2])
    return np.array([math.ceil(margin / step) for step in spacing])


def _window_sizes(
    source: Source, scene: Box, footprint: Footprint, budget: float
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Ever smaller tiles that can be worked on within the budget, with their margins. Those shrink last."""
    region, margins = source.region, halo(source.region)
    sides = np.maximum(_TILE[len(region.axes) > 2] // np.array(region.spacing), 1).astype(np.intp)
    while sides.max() > _SPOT_SIDE:
        if 2 * footprint.model * np.minimum(sides + 2 * margins, scene.shape).prod() <= budget:
            yield sides, margins
        sides = -(-sides // 2)
    yield sides, margins
    yield sides, -(-margins // 2)


def _tiles_in_turn(strokes: Strokes, sides: NDArray[np.intp], whole: Box) -> Iterator[tuple[Box, bool]]:
    """The box of the strokes in each label's fullest tile, which is needed, then in the second fullest, and so on."""
    tiles = np.ravel_multi_index(tuple(strokes.positions // sides[:, None]), -(-np.array(whole.shape) // sides))
    pairs, counts = np.unique(np.array([strokes.labels, tiles]), axis=1, return_counts=True)
    owners, ranked = pairs[:, np.lexsort([-counts, pairs[0]])]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    needed = set(ranked[ranks == 0].tolist())
    for tile in dict.fromkeys(ranked[np.argsort(ranks, kind="stable")].tolist()):
        yield Box.around(strokes.positions[:, tiles == tile]), tile in needed


def _steps(factors: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.maximum(factors // _SAMPLES_IN_CELL, 1)


def _means(values: Floats, axis: int, count: int) -> Floats:
    """Over each `count` values along an axis. The last run is filled up with the last value."""
    runs = np.arange(0, values.shape[axis], count)
    total = values.take(runs, axis)
    for offset in range(1, count):
        total += values.take(runs + offset, axis, mode="clip")
    return total / np.float32(count)
