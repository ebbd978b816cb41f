"""Gaussian smoothing whose time does not grow with its width. Values go on unchanged past the border."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from napari_scribbleseg.solver.default_model.grid import cell_count, thin
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    ROW,
    STRIDE,
    Floats,
    Pack,
    counting,
    load,
    load_between,
    load_some,
    store_some,
    where,
)

_NARROWEST = 0.3  # In samples. A narrower Gaussian changes next to nothing.
_TAPS_PER_SIGMA = 1.5
_SIGMAS_TO_END = 2.5


def blur(
    device: Device, volumes: Floats, sigma: float, spacing: Sequence[float], strides: Sequence[int] = (1, 1, 1)
) -> Floats:
    """Smooth the last three axes into a new array. Strides of 2 keep only the cells of a `Grid`.

    From a `sigma` of three samples on, the taps skip samples, so wide blurs suit input that is already smooth.
    """
    result = volumes
    for axis, step, stride in zip((-3, -2, -1), spacing, strides, strict=True):
        if (result.shape[axis] > 1 and sigma / step >= _NARROWEST) or stride > 1:
            result = _blur_axis(device, result, axis, sigma / step, stride)
    return volumes.copy() if result is volumes else result


def _blur_axis(device: Device, volumes: Floats, axis: int, sigma: float, stride: int) -> Floats:
    before, (length, *after) = volumes.shape[:axis], volumes.shape[axis:]
    outer, inner, kept = math.prod(before), math.prod(after), cell_count(length, stride)
    taps, gap = _taps(device.xp, sigma)
    if inner == 1:
        result = device.empty(*volumes.shape)
        device.run(_along, outer, volumes, length, taps, len(taps), gap, result)
        return thin(device, result, axis, stride)
    result = device.empty(*before, kept, *after)
    device.run(_across, outer * kept, volumes, length, inner, taps, len(taps), gap, stride, kept, result)
    return result


@lru_cache(256)
def _taps(xp: Any, sigma: float) -> tuple[Floats, int]:
    """The weights, and the samples from one to the next."""
    gap = max(int(sigma / _TAPS_PER_SIGMA), 1)
    radius = math.ceil(_SIGMAS_TO_END * sigma / gap)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) * gap / sigma) ** 2)
    return xp.asarray(weights / weights.sum(), np.float32), gap


def _across(
    item: int,
    lane: int,
    source: Floats,
    length: int,
    inner: int,
    taps: Floats,
    count: int,
    gap: int,
    stride: int,
    kept: int,
    result: Floats,
) -> None:
    start, first = item // kept * length, min(item % kept * stride, length - 1) - count // 2 * gap
    for i in range(lane, inner, STRIDE):
        total = 0.0
        for tap in range(count):
            row = start + min(max(first + tap * gap, 0), length - 1)
            total += taps[tap] * load_some(source, row * inner + i, inner - i)
        store_some(result, item * inner + i, inner - i, total)


def _along(row: int, lane: int, source: Floats, width: int, taps: Floats, count: int, gap: int, result: Floats) -> None:
    reach = count // 2 * gap
    for x in range(lane, width, STRIDE):
        total = 0.0
        for tap in range(count):
            total += taps[tap] * load_clamped(source, row * width, width, x - reach + tap * gap)
        store_some(result, row * width + x, width - x, total)


def load_clamped(array: Floats, start: int, width: int, x: int) -> Pack:
    """From column `x` on, the row at `start`, continued on both sides with the values at its ends."""
    if x >= 0 and x + ROW <= width:
        return load(array, start + x)
    columns = counting(x)
    inside = where(columns < width, load_between(array, start + x, -x, width - x), array[start + width - 1])
    return where(columns < 0, array[start], inside)
