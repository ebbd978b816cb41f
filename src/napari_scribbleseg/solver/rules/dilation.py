"""The largest value within a neighbourhood, in time that follows its runs and not its area."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    ROW,
    STRIDE,
    Floats,
    Ints,
    Pack,
    load,
    load_between,
    load_some,
    maximum,
    store_some,
)
from napari_scribbleseg.solver.rules.neighbourhood import Neighbourhood


def dilated(device: Device, volumes: NDArray[Any], neighbourhood: Neighbourhood) -> Floats:
    """At each x, the largest ``volume[x - z]`` over the offsets z, or 0. The volumes are the last three axes."""
    xp, (axis, firsts, lengths), shape = device.xp, neighbourhood.runs, volumes.shape[-3:]
    result: Floats = xp.zeros(volumes.shape, np.float32)
    # With margins of zeros, every offset is one step in a flat array, and needs no check.
    before, after = neighbourhood.margins
    padded = (before + shape + after).tolist()
    size, strides = math.prod((*volumes.shape[:-3], *padded)), np.array([padded[1] * padded[2], padded[2], 1])
    # `spans` holds the largest of the `span` values up to each place.
    spans, spare = xp.zeros((2, size + ROW), np.float32)
    spans[:size].reshape(*volumes.shape[:-3], *padded)[(..., *map(slice, before, before + shape))] = volumes
    starts, stride, span, longest = (before - firsts) @ strides, int(strides[axis]), 1, lengths.max(initial=0)
    while span <= longest:
        chosen = (span <= lengths) & (lengths < 2 * span)
        steps = np.unique([starts[chosen], starts[chosen] - (lengths[chosen] - span) * stride])
        if len(steps):
            pairs = xp.asarray(np.resize(steps, len(steps) + len(steps) % 2)), (len(steps) + 1) // 2
            device.run(_shifted_maximum, math.prod(volumes.shape[:-1]), spans, *padded, *pairs, result, *shape)
        if 2 * span <= longest:
            xp.maximum(spans[span * stride :], spans[: -span * stride], out=spare[span * stride :])
            spans, spare = spare, spans
        span *= 2
    return result


def load_shifted(volumes: Floats, volume: int, depth: int, height: int, width: int, z: int, y: int, x: int) -> Pack:
    """The values from a place on, which may lie outside the volume. There they are 0."""
    inside = z >= 0 and z < depth and y >= 0 and y < height
    return load_between(volumes, ((volume * depth + z) * height + y) * width + x, -x, width - x if inside else 0)


def _shifted_maximum(
    row: int,
    lane: int,
    source: Floats,
    source_depth: int,
    source_height: int,
    source_width: int,
    steps: Ints,
    pairs: int,
    target: Floats,
    depth: int,
    height: int,
    width: int,
) -> None:
    """Two steps at a time, as each maximum has to wait for the one before."""
    volume, z, y = row // (depth * height), row // height % depth, row % height
    start = ((volume * source_depth + z) * source_height + y) * source_width
    for x in range(lane, width, STRIDE):
        largest = load_some(target, row * width + x, width - x)
        for at in range(0, 2 * pairs, 2):
            pair = maximum(load(source, start + x + steps[at]), load(source, start + x + steps[at + 1]))
            largest = maximum(largest, pair)
        store_some(target, row * width + x, width - x, largest)
