"""From a file's order of axes to ours: channels, time, z, y, x."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

_ORDER = "CTZYX"


def plain_axes(axes: str) -> str:
    """In the letters CTZYX. The last axis of another letter is depth, and any before it are channels."""
    letters = list(axes)
    for place in reversed(range(len(letters))):
        if letters[place] not in _ORDER:
            letters[place] = "C" if "Z" in letters else "Z"
    return "".join(letters)


def kept_axes(axes: str) -> str:
    """Those that follow the channels, in our order."""
    return "".join(axis for axis in _ORDER[1:] if axis in axes)


def along(axes: str, values: Sequence[int]) -> tuple[int, ...]:
    """Of one value for each of `axes`, those of the kept axes."""
    return tuple(int(values[axes.index(axis)]) for axis in kept_axes(axes))


def channels_first(pixels: NDArray[Any], axes: str) -> NDArray[Any]:
    """In our order. Every C in `axes` is merged into the one in front."""
    order = sorted(range(len(axes)), key=lambda axis: _ORDER.index(axes[axis]))
    return pixels.transpose(order).reshape(-1, *along(axes, pixels.shape))
