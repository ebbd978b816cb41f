"""How far each cell lies from each label's strokes, by three measures of a path."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.sweeps import FAR, sweep
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, maximum, store_some
from napari_scribbleseg.solver.tiles import TILE

# What a pixel's length adds to each measure, so that nearer strokes win where nothing lies in the way.
_EDGE_DRAG = 0.02
_CHANGE_DRAG = 0.001
_STRANGE_DRAG = 0.002
_BORDER_HANDICAP = 3.0


@dataclass(frozen=True, eq=False)
class Position:
    """The paths of one image."""

    device: Device
    grid: Grid
    edge_steps: Floats
    """By axis and cell, the step to the next cell. It grows with the square of the change in colour."""

    @classmethod
    def of(cls, device: Device, grid: Grid, colours: Floats, strengths: tuple[float, ...]) -> "Position":
        """From smoothed colours on the grid."""
        xp = device.xp
        squares, spacing = xp.zeros((3, *grid.shape), np.float32), xp.array(grid.spacing, np.float32)
        for axis in np.flatnonzero(np.array(grid.shape) > 1).tolist():
            for colour, strength in zip(colours, strengths, strict=True):
                change = xp.diff(colour, axis=axis)
                change *= change
                squares[axis][(*[slice(None)] * axis, slice(-1))] += (strength / grid.spacing[axis]) ** 2 * change
        squares /= xp.sqrt(squares.sum(axis=0)).mean() ** 2 + 1e-12
        squares += _EDGE_DRAG
        squares *= spacing[:, None, None, None]
        return cls(device, grid, squares)

    def measure(
        self, probabilities: Floats, seeds: NDArray[np.intp], border_claims: NDArray[np.float64], distances: Floats
    ) -> None:
        """Fill in the distances by measure, label and cell.

        The measures are the image's edges that a path crosses, the changes in `probabilities` along it, and its length
        through cells that do not look like the label. `seeds` are flat indices into one measure's volumes. A label with
        a claim on the border, from 0 to 1, also starts from there when edges are counted.
        """
        device, xp, labels, cells = self.device, self.device.xp, len(probabilities), math.prod(self.grid.shape)
        steps = device.empty(3, 2 + labels, *self.grid.shape)
        for axis in np.flatnonzero(np.array(self.grid.shape) > 1).tolist():
            steps[axis, 0], neighbour = self.edge_steps[axis], math.prod(self.grid.shape[axis + 1 :])
            volumes = probabilities, labels, cells, neighbour, self.grid.spacing[axis], steps[axis, 1:]
            device.run(_appearance_steps, -(-cells // TILE), *volumes)
        distances.fill(FAR)
        for label in np.flatnonzero(border_claims).tolist():
            self._fill_border(distances[0, label], _BORDER_HANDICAP / border_claims[label] ** 2)
        distances.reshape(3, -1)[:, xp.asarray(seeds)] = 0
        metrics = xp.array([0] * labels + [1] * labels + list(range(2, 2 + labels)), np.int64)
        sweep(device, distances.reshape(-1, *self.grid.shape), steps, metrics)

    def _fill_border(self, volume: Floats, value: float) -> None:
        """The border is that of the two longest axes in cells, as objects often run through a stack of slices."""
        for axis in np.argsort(self.grid.shape, kind="stable")[1:].tolist():
            if self.grid.shape[axis] > 1:
                volume.swapaxes(0, axis)[:: self.grid.shape[axis] - 1] = min(value, FAR)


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
