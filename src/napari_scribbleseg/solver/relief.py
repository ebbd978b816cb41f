"""Landscapes for flooding small boxes on the host."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_SIGMA = 1.5  # in pixels of the finest axis


def depth_inside(inside: NDArray[np.bool_], spacing: Sequence[float] | None = None) -> NDArray[np.float64]:
    """The distance to the nearest pixel outside, or beyond the border. Axes of length one have no border."""
    rims = [int(length > 1 or inside.size == 1) for length in inside.shape]
    depth: NDArray[np.float64] = ndimage.distance_transform_edt(np.pad(inside, [(rim, rim) for rim in rims]), spacing)
    return depth[tuple(slice(rim, rim + length) for rim, length in zip(rims, inside.shape, strict=True))]


def edge_strength(channels: Iterable[NDArray[Any]], spacing: Sequence[float]) -> NDArray[np.float64]:
    """The smoothed gradient's length, with each channel scaled to the same spread. Missing values count as typical."""
    squares = []
    for channel in channels:
        known = np.ma.masked_invalid(channel.astype(np.float64))
        values = ((known - known.mean()) / known.std()).filled(0)
        smooth = ndimage.gaussian_filter(values, _SIGMA * min(spacing) / np.array(spacing))
        axes = [axis for axis, length in enumerate(smooth.shape) if length > 1]
        squares += [np.gradient(smooth, spacing[axis], axis=axis) ** 2 for axis in axes]
    strength: NDArray[np.float64] = np.sqrt(np.sum(squares, axis=0))
    return strength
