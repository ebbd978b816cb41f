"""The stroke pixels that the model learns from, and variants that stand for what strokes leave out."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.features import GRAIN, SHAPES, SIGMAS, Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Ints

COUNT = 4000
"""A multiple of `lanes.ROW`."""

_RIM = 3
_SHRINK = 0.7  # In octaves.
_CONTRAST = 0.45
_BRIGHTNESS = 0.25
_SURE_SWAP = 30.0  # A scale is another example's with a chance of its sigma over this.


@dataclass(frozen=True, eq=False)
class Examples:
    """Equally many pixels of each label, at even steps through its strokes, sorted by label."""

    labels: Ints
    positions: NDArray[np.intp]
    cells: NDArray[np.intp]
    """See `Grid.cells_around`."""

    @classmethod
    def of(cls, labels: NDArray[np.intp], positions: NDArray[np.intp], grid: Grid) -> "Examples":
        """Choose among all marked pixels, which come in C order."""
        sizes = np.bincount(labels)
        fractions, wanted = np.modf((np.arange(COUNT) + 0.5) * len(sizes) / COUNT)
        wanted = wanted.astype(np.int64)
        ranks = (sizes.cumsum() - sizes)[wanted] + (fractions * sizes[wanted]).astype(np.intp)
        picked = np.argsort(labels.astype(np.uint16), kind="stable")[ranks]
        chosen = positions[:, _inwards(picked, labels, positions, grid)]
        return cls(wanted, chosen, grid.cells_around(chosen))

    def read(self, device: Device, volumes: Floats) -> Floats:
        """The values at the examples, in place of the volumes' last three axes."""
        both = volumes.reshape(*volumes.shape[:-3], -1).take(device.xp.asarray(self.cells), axis=-1)
        values: Floats = 0.5 * (both[..., 0, :] + both[..., 1, :])
        return values


def _inwards(
    picked: NDArray[np.intp], labels: NDArray[np.intp], positions: NDArray[np.intp], grid: Grid
) -> NDArray[np.intp]:
    """Trade marked pixels on the rim of a wide stroke for ones further in, so that the brush's size hardly matters."""
    shape = positions.max(axis=1) + 1 + _RIM
    places = np.ravel_multi_index(tuple(positions), shape)
    for axis in np.flatnonzero(np.array(grid.strides) > 1):
        wanted = places[picked] + np.array([[-_RIM], [_RIM]]) * shape[axis + 1 :].prod()
        found = np.minimum(np.searchsorted(places, wanted), len(places) - 1)
        before, after = (places[found] == wanted) & (labels[found] == labels[picked])
        picked = np.where(before == after, picked, np.where(before, *found))
    return picked


def varied(device: Device, features: Features, values: Floats) -> Floats:
    """The examples' features as if from smaller, dimmer or brighter objects, or from nearer a boundary.

    People paint the middle of large, clear objects. At a boundary, the wide scales see something else.
    """
    draws = _draws(device.xp, features.means.shape[1])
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
