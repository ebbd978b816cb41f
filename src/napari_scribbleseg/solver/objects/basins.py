"""A watershed of a shape's depth that leaves a cut only at a real waist."""

import itertools
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

_JAGGEDNESS = 0.75  # how far the grid alone makes the depth along a ridge waver, in pixels
_LEAST_LOBE = 0.3  # a part that is thinner than this, beside its neighbour, is a bump on it


def basins(depth: NDArray[np.float64], spacing: NDArray[np.float64], waist: float) -> NDArray[np.int32]:
    """Number from 1 the parts of the pixels that have a depth.

    Two parts stay apart where the depth between them falls below `waist` times that of the thinner one, and by more
    than the pixel grid alone can make it fall.
    """
    padded = np.pad(depth, 1)
    flat = padded.ravel()
    inside = np.flatnonzero(flat)
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=depth.ndim) if any(step)])
    offsets = steps @ np.array(padded.strides) // padded.itemsize
    deepest_first = inside[np.argsort(-flat[inside], kind="stable")]
    jaggedness = _JAGGEDNESS * spacing.prod() ** (1 / len(spacing))
    parts: NDArray[np.int32] = _flood(
        flat, deepest_first, offsets, np.linalg.norm(steps * spacing, axis=1), float(waist), jaggedness
    )
    return parts.reshape(padded.shape)[(slice(1, -1),) * depth.ndim]


@numba.njit(nogil=True)
def _flood(depth: Any, order: Any, offsets: Any, distances: Any, waist: float, jaggedness: float) -> Any:
    """Each pixel joins its steepest neighbour. Parts are numbered as they appear, so a lower one is deeper."""
    parts = np.zeros(depth.size, np.int32)
    parents, peaks, count = np.zeros(len(order) + 1, np.int32), np.zeros(len(order) + 1), 0
    for pixel in order:
        own, steepest = 0, -1.0
        for index, offset in enumerate(offsets):
            slope = (depth[pixel + offset] - depth[pixel]) / distances[index]
            if parts[pixel + offset] and slope > steepest:
                own, steepest = _root(parents, parts[pixel + offset]), slope
        if not own:
            count += 1
            own, parents[count], peaks[count] = count, count, depth[pixel]
        for offset in offsets:
            other = _root(parents, parts[pixel + offset])
            if other and other != own:
                thick, thin = min(own, other), max(own, other)
                is_waist = depth[pixel] < min(waist * peaks[thin], peaks[thin] - jaggedness)
                if not is_waist or peaks[thin] < _LEAST_LOBE * peaks[thick]:
                    own = parents[thin] = thick
        parts[pixel] = own
    numbers = np.cumsum(parents[: count + 1] == np.arange(count + 1)) - 1
    for pixel in order:
        parts[pixel] = numbers[_root(parents, parts[pixel])]
    return parts


@numba.njit(nogil=True)
def _root(parents: Any, part: int) -> int:
    while parents[part] != part:
        parents[part] = parents[parents[part]]
        part = parents[part]
    return part


with suppress(RuntimeError):  # Raised where no folder is writable.
    _flood.enable_caching()
