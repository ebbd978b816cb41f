"""The strength of an image's edges."""

import math
from collections.abc import Sequence

import numpy as np

from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, Pack, counting, load_some, sqrt, store_some, where


def gradient_magnitude(image: Image, factors: Sequence[float]) -> Floats:
    """The Euclidean norm of the forward differences over all axes and channels, each channel times its factor.

    These are the differences that the perimeter is made of, so an edge lies exactly where a boundary would pay for it.
    """
    device, (_, *shape) = image.device, image.channels.shape
    magnitude = device.empty(*shape)
    reach = (1 / step for step in image.spacing)
    channels = image.channels, device.xp.array(factors, np.float32), len(factors)
    device.run(_differences, math.prod(shape[:2]), *channels, *shape, *reach, magnitude)
    return magnitude


def _differences(
    row: int,
    lane: int,
    channels: Floats,
    factors: Floats,
    count: int,
    depth: int,
    height: int,
    width: int,
    reach_z: float,
    reach_y: float,
    reach_x: float,
    magnitude: Floats,
) -> None:
    below_z = height * width if row // height + 1 < depth else 0
    below_y = width if row % height + 1 < height else 0
    for x in range(lane, width, STRIDE):
        total = 0.0
        for channel in range(count):
            at = (channel * depth * height + row) * width + x
            here = load_some(channels, at, width - x)
            right = where(counting(x + 1) < width, load_some(channels, at + 1, width - x - 1), here)
            squares = _square(reach_x * (right - here))
            squares += _square(reach_y * (load_some(channels, at + below_y, width - x) - here))
            squares += _square(reach_z * (load_some(channels, at + below_z, width - x) - here))
            total += factors[channel] * factors[channel] * squares
        store_some(magnitude, row * width + x, width - x, sqrt(total))


def _square(difference: Pack) -> Pack:
    """Missing values make no edge."""
    return where(difference == difference, difference * difference, 0)
