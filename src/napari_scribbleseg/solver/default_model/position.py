"""How far each cell lies from each label's strokes, by three measures of a path."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.features import GRAIN, Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.sweeps import FAR, sweep
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, maximum, store_some
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.solver.tiles import TILE

# What a pixel's length adds to each measure, so that nearer strokes win where nothing lies in the way.
_EDGE_DRAG = 0.02
_CHANGE_DRAG = 0.001
_STRANGE_DRAG = 0.002
_BORDER_HANDICAP = 3.0
_PATH_SCALES = slice(1, 3)  # Paths see edges in the mean of these: fine enough for outlines, too coarse for speckle.

Face = tuple[int, int]
"""An axis, and 0 or -1 for its first or last plane."""


@dataclass(frozen=True, eq=False)
class Position:
    """The paths of one image."""

    device: Device
    grid: Grid
    edge_steps: Floats
    """By axis and cell, the step to the next cell. It grows with the square of the change in colour."""
    scale: float
    """The change in colour that is typical of a step."""

    @classmethod
    def of(cls, features: Features, strengths: tuple[float, ...], scale: float | None = None) -> "Position":
        """The scale is the mean change in this image, unless it is given."""
        device, grid, colours = features.device, features.grid, features.values[_PATH_SCALES, :GRAIN].mean(axis=0)
        squares, scale = squared_changes(device, grid, colours, strengths, scale)
        squares += _EDGE_DRAG
        squares *= device.xp.array(grid.spacing, np.float32)[:, None, None, None]
        return cls(device, grid, squares, scale)

    def start(
        self,
        distances: Floats,
        strokes: Strokes,
        border_claims: NDArray[np.float64],
        border: Iterable[Face],
        handicaps: Floats | None = None,
    ) -> None:
        """Set the distances, by measure, label and cell, to 0 at the strokes, or to a handicap by measure and label.

        A label with a claim on the border, from 0 to 1, also starts from there when edges are counted.
        """
        xp = self.device.xp
        distances.fill(FAR)
        for axis, end in border:
            for label in np.flatnonzero(border_claims).tolist():
                distances[0, label].swapaxes(0, axis)[end] = min(_BORDER_HANDICAP / border_claims[label] ** 2, FAR)
        seeds = strokes.labels * math.prod(self.grid.shape) + self.grid.cells_around(strokes.positions)[0]
        values = 0 if handicaps is None else xp.asarray(handicaps[:, strokes.labels])
        distances.reshape(3, -1)[:, xp.asarray(seeds)] = values

    def measure(self, probabilities: Floats, distances: Floats) -> None:
        """Spread the distances from where they start.

        The measures are the image's edges that a path crosses, the changes in `probabilities` along it, and its length
        through cells that do not look like the label.
        """
        device, xp, labels, cells = self.device, self.device.xp, len(probabilities), math.prod(self.grid.shape)
        steps = device.empty(3, 2 + labels, *self.grid.shape)
        for axis in np.flatnonzero(np.array(self.grid.shape) > 1).tolist():
            steps[axis, 0], neighbour = self.edge_steps[axis], math.prod(self.grid.shape[axis + 1 :])
            volumes = probabilities, labels, cells, neighbour, self.grid.spacing[axis], steps[axis, 1:]
            device.run(_appearance_steps, -(-cells // TILE), *volumes)
        metrics = xp.array([0] * labels + [1] * labels + list(range(2, 2 + labels)), np.int64)
        sweep(device, distances.reshape(-1, *self.grid.shape), steps, metrics)


def squared_changes(
    device: Device, grid: Grid, colours: Floats, strengths: tuple[float, ...], scale: float | None = None
) -> tuple[Floats, float]:
    """By axis and cell, the squared slope of the colours in units of a scale. That is the mean slope, unless given."""
    xp = device.xp
    squares = xp.zeros((3, *grid.shape), np.float32)
    for axis in np.flatnonzero(np.array(grid.shape) > 1).tolist():
        for colour, strength in zip(colours, strengths, strict=True):
            change = xp.diff(colour, axis=axis)
            change *= change
            squares[axis][(*[slice(None)] * axis, slice(-1))] += (strength / grid.spacing[axis]) ** 2 * change
    scale = float(xp.sqrt(squares.sum(axis=0)).mean()) if scale is None else scale
    squares /= scale**2 + 1e-12
    return squares, scale


def border_of(shape: tuple[int, ...]) -> list[Face]:
    """Only the two longest axes in cells have a border, as objects often run through a stack of slices."""
    return [(axis, end) for axis in np.argsort(shape, kind="stable")[1:].tolist() if shape[axis] > 1 for end in (0, -1)]


def _appearance_steps(
    item: int, lane: int, probabilities: Floats, labels: int, cells: int, neighbour: int, length: float, steps: Floats
) -> None:
    """Steps that would leave the grid get values too, which no sweep reads."""
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left, change = cells - i, 0.0
        for label in range(labels):
            here = 1 - load_some(probabilities, label * cells + i, left)
            there = 1 - load_some(probabilities, label * cells + i + neighbour, left - neighbour)
            change += maximum(here - there, 0)
            strange = 0.5 * (here * here * here + there * there * there)
            store_some(steps, (1 + label) * cells + i, left, length * (strange + _STRANGE_DRAG))
        store_some(steps, i, left, change + length * _CHANGE_DRAG)
