"""The stroke pixels that the model learns from, and variants that stand for what strokes leave out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.features import GRAIN, SHAPES, SIGMAS
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Ints
from napari_scribbleseg.solver.strokes import Strokes

COUNT = 4000
"""A multiple of `lanes.ROW`."""

_RIM = 3
_SHRINK = 0.7  # In octaves.
_CONTRAST = 0.45
_BRIGHTNESS = 0.25
_SURE_SWAP = 30.0  # A scale is another example's with a chance of its sigma over this.


@dataclass(frozen=True, eq=False)
class Examples:
    """Stroke pixels on one grid, sorted by label."""

    labels: Ints
    positions: NDArray[np.intp]
    cells: NDArray[np.intp]
    """See `Grid.cells_around`."""

    @classmethod
    def of(cls, strokes: Strokes, grid: Grid) -> "Examples":
        """Equally many pixels of each label, at even steps through its strokes."""
        return cls.among([strokes], [grid])[0]

    @classmethod
    def among(cls, strokes: Sequence[Strokes], grids: Sequence[Grid]) -> list["Examples"]:
        """The same from several images together, as each image's share. Their strokes number the labels alike."""
        labels, ends = np.concatenate([own.labels for own in strokes]), np.cumsum([len(own.labels) for own in strokes])
        sizes = np.bincount(labels)
        fractions, wanted = np.modf((np.arange(COUNT) + 0.5) * len(sizes) / COUNT)
        wanted = wanted.astype(np.int64)
        ranks = (sizes.cumsum() - sizes)[wanted] + (fractions * sizes[wanted]).astype(np.intp)
        picked = np.argsort(labels.astype(np.uint16), kind="stable")[ranks]
        shares = []
        for own, grid, end in zip(strokes, grids, ends, strict=True):
            start = end - len(own.labels)
            inside = (start <= picked) & (picked < end)
            chosen = own.positions[:, _inwards(picked[inside] - start, own.labels, own.positions, grid)]
            shares.append(cls(wanted[inside], chosen, grid.cells_around(chosen)))
        return shares

    def read(self, device: Device, volumes: Floats) -> Floats:
        """The values at the examples, in place of the volumes' last three axes."""
        both = volumes.reshape(*volumes.shape[:-3], -1).take(device.xp.asarray(self.cells), axis=-1)
        values: Floats = 0.5 * (both[..., 0, :] + both[..., 1, :])
        return values


def _inwards(
    picked: NDArray[np.intp], labels: NDArray[np.intp], positions: NDArray[np.intp], grid: Grid
) -> NDArray[np.intp]:
    """Trade marked pixels on the rim of a wide stroke for ones further in, so that the brush's size hardly matters."""
    shape = positions.max(axis=1, initial=0) + 1 + _RIM
    places = np.ravel_multi_index(tuple(positions), shape)
    for axis in np.flatnonzero(np.array(grid.strides) > 1):
        wanted = places[picked] + np.array([[-_RIM], [_RIM]]) * shape[axis + 1 :].prod()
        found = np.minimum(np.searchsorted(places, wanted), len(places) - 1)
        before, after = (places[found] == wanted) & (labels[found] == labels[picked])
        picked = np.where(before == after, picked, np.where(before, *found))
    return picked


def varied(device: Device, values: Floats) -> Floats:
    """The examples' features as if from smaller, dimmer or brighter objects, or from nearer a boundary.

    People paint the middle of large, clear objects. At a boundary, the wide scales see something else.
    """
    draws = _draws(device.xp, values.shape[1])
    values = values.copy()
    shrunk = draws.shrink * (values[1:] - values[:-1])
    shrunk[:, GRAIN] = 0
    values[:-1] += shrunk
    values[:, :GRAIN] += draws.brightness
    values[:, GRAIN] += 2 * draws.log_contrast
    values[:, -SHAPES:] *= device.xp.exp(draws.log_contrast)
    swapped: Floats = values.take(draws.sources)
    return swapped


@lru_cache(8)
def noise(xp: Any, rows: int) -> Floats:
    """Standard normal numbers for rows of examples, the same on every call and device."""
    values: Floats = xp.asarray(np.random.default_rng(1).standard_normal((rows, COUNT), np.float32))
    return values


class _Draws(NamedTuple):
    shrink: Floats
    log_contrast: Floats
    brightness: Floats
    sources: NDArray[np.intp]


@lru_cache(4)
def _draws(xp: Any, kinds: int) -> _Draws:
    rng, scales = np.random.default_rng(0), len(SIGMAS)
    swapped = rng.random((scales, 1, COUNT)) < np.array(SIGMAS)[:, None, None] / _SURE_SWAP
    examples = np.where(swapped, rng.integers(COUNT, size=swapped.shape), np.arange(COUNT))
    return _Draws(
        xp.asarray(np.maximum(rng.uniform(-_SHRINK, _SHRINK, COUNT), 0), np.float32),
        xp.asarray(rng.normal(0, _CONTRAST, COUNT), np.float32),
        xp.asarray(rng.normal(0, _BRIGHTNESS, (kinds + GRAIN, COUNT)), np.float32),
        xp.asarray(np.arange(scales * kinds).reshape(scales, kinds, 1) * COUNT + examples),
    )
