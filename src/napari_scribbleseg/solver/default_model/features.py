"""What each cell looks like, at five scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_scribbleseg.solver.default_model.blur import blur, load_clamped
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.image import Image, even_sample
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, Pack, maximum, sqrt, store_some

DETAIL_SIGMA = 0.7
SIGMAS = (1.2, 2.4, 4.8, 9.6, 19.2)
SHAPES = 4
"""The gradient, the Laplacian, the Hessian's deviator and the curvature along the contour, of the first colour."""
GRAIN = -SHAPES - 1
"""The index of the first colour's log energy in fine detail. The smoothed colours come before it."""

MOST_COLOURS = 3
"""Those that count one by one, outside the filter bank."""

_GRAIN_FLOOR = 2e-5
_LEAST_SPREAD = 1e-3
_SAMPLE_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Features:
    """A filter bank. Derivatives are in units of their scale, so a shrunken object shows the same ones a scale down."""

    device: Device
    grid: Grid
    values: Floats
    """By scale, kind, z, y and x."""
    colours: Floats
    """The first few, hardly smoothed."""

    @classmethod
    def of(cls, colours: Floats, detail: Image, grid: Grid) -> "Features":
        """From the colours, and the same smoothed by `DETAIL_SIGMA`."""
        device, xp = detail.device, detail.device.xp
        values = device.empty(len(SIGMAS), len(colours) - GRAIN, *grid.shape)
        grain = colours[0] - detail.channels[0]
        grain *= grain
        values[0, GRAIN] = blur(device, grain, SIGMAS[0], detail.spacing, grid.strides)
        values[0, :GRAIN] = blur(device, detail.channels, _more(DETAIL_SIGMA, SIGMAS[0]), detail.spacing, grid.strides)
        for scale in range(1, len(SIGMAS)):
            values[scale, :-SHAPES] = blur(
                device, values[scale - 1, :-SHAPES], _more(*SIGMAS[scale - 1 : scale + 1]), grid.spacing
            )
        for kinds, sigma in zip(values, SIGMAS, strict=True):
            xp.log(kinds[GRAIN] + _GRAIN_FLOOR, out=kinds[GRAIN])
            _describe_shapes(device, kinds[0], sigma, grid, kinds[-SHAPES:])
        return cls(device, grid, values, grid.thinned(device, detail.channels[:MOST_COLOURS]))

    @cached_property
    def moments(self) -> Floats:
        """The means and variances of a sample, by scale and kind, on the host."""
        xp, cells = self.device.xp, self.values.reshape(*self.values.shape[:2], -1)
        sample = cells.take(xp.asarray(even_sample(cells.shape[2], _SAMPLE_SIZE)), axis=2)
        return self.device.to_host(xp.stack([sample.mean(axis=2), sample.var(axis=2)]))


def means_and_spreads(banks: Sequence[Features]) -> tuple[Floats, Floats]:
    """Of each feature, over the cells of all the banks."""
    means, variances = np.stack([bank.moments for bank in banks], axis=1)
    sizes = [math.prod(bank.grid.shape) for bank in banks]
    mean = np.average(means, 0, sizes)
    spread = np.sqrt(np.average(variances + (means - mean) ** 2, 0, sizes)) + _LEAST_SPREAD
    return mean.astype(np.float32).ravel(), spread.astype(np.float32).ravel()


def _more(sigma: float, wanted: float) -> float:
    return math.sqrt(wanted**2 - sigma**2)


def _describe_shapes(device: Device, volume: Floats, sigma: float, grid: Grid, shapes: Floats) -> None:
    """Axes whose cells lie too far apart for the scale take no part."""
    gaps = [
        max(round(sigma / step / SIGMAS[0]), 1) if length > 1 and step <= 2 * sigma else 0
        for length, step in zip(grid.shape, grid.spacing, strict=True)
    ]
    factors = [sigma / (step * gap) if gap else 0 for step, gap in zip(grid.spacing, gaps, strict=True)]
    share = 1 / max(len(gaps) - gaps.count(0), 1)
    device.run(_shapes, math.prod(grid.shape[:2]), volume, *grid.shape, *gaps, *factors, share, shapes)


def _shapes(
    row: int,
    lane: int,
    volume: Floats,
    depth: int,
    height: int,
    width: int,
    gap_z: int,
    gap_y: int,
    gap_x: int,
    per_z: float,
    per_y: float,
    per_x: float,
    axis_share: float,
    shapes: Floats,
) -> None:
    z, y, start, cells = row // height, row % height, row * width, depth * height * width
    front, back = -min(gap_z, z) * height * width, min(gap_z, depth - 1 - z) * height * width
    up, down = -min(gap_y, y) * width, min(gap_y, height - 1 - y) * width
    for x in range(lane, width, STRIDE):
        here, dx, xx = _differences_along(volume, start, width, x, gap_x)
        above, dx_above, _ = _differences_along(volume, start + up, width, x, gap_x)
        below, dx_below, _ = _differences_along(volume, start + down, width, x, gap_x)
        dx, dy = per_x * dx, per_y * 0.5 * (below - above)
        xx, yy = per_x * per_x * xx, per_y * per_y * (above + below - 2 * here)
        xy = per_x * per_y * 0.5 * (dx_below - dx_above)
        slope, trace = dx * dx + dy * dy, xx + yy
        norm, uphill = xx * xx + yy * yy + 2 * xy * xy, xx * dx * dx + yy * dy * dy + 2 * xy * dx * dy
        if gap_z > 0:
            before, dx_before, _ = _differences_along(volume, start + front, width, x, gap_x)
            behind, dx_behind, _ = _differences_along(volume, start + back, width, x, gap_x)
            twist = 0.0
            for corner in range(4):
                at = start + (front if corner < 2 else back) + (up if corner % 2 == 0 else down)
                twist += (1.0 if corner % 3 == 0 else -1.0) * load_clamped(volume, at, width, x)
            dz, zz = per_z * 0.5 * (behind - before), per_z * per_z * (before + behind - 2 * here)
            xz, yz = per_x * per_z * 0.5 * (dx_behind - dx_before), per_y * per_z * 0.25 * twist
            slope += dz * dz
            trace += zz
            norm += zz * zz + 2 * (xz * xz + yz * yz)
            uphill += dz * (zz * dz + 2 * (xz * dx + yz * dy))
        store_some(shapes, start + x, width - x, sqrt(slope))
        store_some(shapes, cells + start + x, width - x, trace)
        store_some(shapes, 2 * cells + start + x, width - x, sqrt(maximum(norm - axis_share * trace * trace, 0)))
        store_some(shapes, 3 * cells + start + x, width - x, trace - uphill / (slope + 1e-6))


def _differences_along(volume: Floats, start: int, width: int, x: int, gap: int) -> tuple[Pack, Pack, Pack]:
    """A row's values, and its first and second central differences."""
    left = load_clamped(volume, start, width, x - gap)
    here = load_clamped(volume, start, width, x)
    right = load_clamped(volume, start, width, x + gap)
    return here, 0.5 * (right - left), left + right - 2 * here
