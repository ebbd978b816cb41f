"""The largest value within a neighbourhood, in time that follows its runs and not its area."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Floats,
    Ints,
    Pack,
    load_between,
    load_some,
    maximum,
    store_some,
)
from napari_scribbleseg.solver.rules.neighbourhood import Neighbourhood


def dilated(device: Device, volumes: NDArray[Any], neighbourhood: Neighbourhood) -> Floats:
    """At each x, the largest ``volume[x - z]`` over the offsets z, or 0. The volumes are the last three axes."""
    xp, (axis, firsts, lengths) = device.xp, neighbourhood.runs
    result: Floats = xp.zeros(volumes.shape, np.float32)
    longest = int(lengths.max(initial=0))
    # `spans` holds the largest of the `span` values up to each place, so it reaches past the volume's end.
    shape = list(volumes.shape)
    shape[axis - 3] += max(longest - 1, 0)
    spans, spare = xp.zeros((2, *shape), np.float32)
    spans[tuple(map(slice, volumes.shape))] = volumes
    along, span = np.eye(3, dtype=np.int64)[axis], 1
    while span <= longest:
        chosen = (span <= lengths) & (lengths < 2 * span)
        lasts = firsts[chosen] + (lengths[chosen, None] - span) * along
        _raise_to(device, result, spans, np.concatenate([firsts[chosen], lasts[lengths[chosen] > span]]))
        if 2 * span <= longest:
            _raise_to(device, spare, spans, np.array([0 * along, span * along]))
            spans, spare = spare, spans
        span *= 2
    return result


def _raise_to(device: Device, target: Floats, source: Floats, offsets: Ints) -> None:
    if len(offsets):
        arguments = source, *source.shape[-3:], device.xp.asarray(offsets), len(offsets), target, *target.shape[-3:]
        device.run(_shifted_maximum, math.prod(target.shape[:-1]), *arguments)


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
    offsets: Ints,
    count: int,
    target: Floats,
    depth: int,
    height: int,
    width: int,
) -> None:
    volume, z, y = row // (depth * height), row // height % depth, row % height
    for x in range(lane, width, STRIDE):
        largest = load_some(target, row * width + x, width - x)
        for at in range(0, 3 * count, 3):
            shifted = load_shifted(
                source,
                volume,
                source_depth,
                source_height,
                source_width,
                z - offsets[at],
                y - offsets[at + 1],
                x - offsets[at + 2],
            )
            largest = maximum(largest, shifted)
        store_some(target, row * width + x, width - x, largest)
