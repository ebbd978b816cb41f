"""Tells whether a file holds the image that a project was made for."""

import hashlib
import math
from typing import Any

from napari_scribbleseg.solver.image import even_sample

_MOST_READ_WHOLE = 2**25
_PATCHES = 8
_REACH = 128


def fingerprint(channels: Any) -> str:
    """A hash of the shape and of some pixels. An even sample of a large array would touch every chunk of its file."""
    shape = channels.shape
    if math.prod(shape) <= _MOST_READ_WHOLE:
        samples = [channels[()].flat[even_sample(math.prod(shape))]]
    else:
        samples = [_patch(channels, (number + 0.5) / _PATCHES) for number in range(_PATCHES)]
    content = b"".join(sample.astype("<f8").tobytes() for sample in samples)
    return hashlib.sha256(repr(shape).encode() + content).hexdigest()[:16]


def _patch(channels: Any, share: float) -> Any:
    """Part of a plane, on the diagonal through all axes."""
    *plane, y, x = (int(share * length) for length in channels.shape)
    return channels[*plane, max(0, y - _REACH) : y + _REACH, max(0, x - _REACH) : x + _REACH]
