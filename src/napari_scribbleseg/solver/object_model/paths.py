"""Distances from the object and from its background, always as a pair in that order."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.sweeps import sweep
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats


def straight(device: Device, grid: Grid, marked: NDArray[np.bool_]) -> Floats:
    """The Euclidean distances to the marked cells, which are on the host."""
    distances = [ndimage.distance_transform_edt(~cells, grid.spacing) for cells in marked]
    pair: Floats = device.xp.asarray(np.array(distances, np.float32))
    return pair


def along(device: Device, grid: Grid, starts: Floats, prices: Floats) -> Floats:
    """The cheapest paths from the starting values. `prices` are by axis and cell, for a unit of length to the next."""
    xp, distances = device.xp, starts.copy()
    steps = prices * xp.array(grid.spacing, np.float32)[:, None, None, None]
    sweep(device, distances, steps[:, None], xp.zeros(len(distances), np.int64))
    return distances


def through(device: Device, grid: Grid, starts: Floats, prices: Floats) -> Floats:
    """The same, with one price for each cell."""
    between = device.xp.stack([prices] * 3)
    for axis, volume in enumerate(between):
        volume.swapaxes(0, axis)[:-1] += prices.swapaxes(0, axis)[1:]
    return along(device, grid, starts, 0.5 * between)
