"""How much memory the work takes, and how much of the user's limit is left for it."""

import math
from dataclasses import dataclass

import numpy as np
import psutil
from dask.utils import parse_bytes

from napari_scribbleseg.solver.default_model.grid import strides_for
from napari_scribbleseg.volumes.source import Source

ENOUGH = 2 * 2**30
"""More than this lets more blocks run at once, but changes neither them nor the fit."""
_RESERVE = 500 * 2**20  # For Python, the libraries, the compiler and the overview.
_MOST_COLOURS = 8
_LABELS_IN_PLAY = 3  # In a tile, on average, even in a noisy image.


def checked_memory(memory: int | str | None) -> int:
    """In bytes. By default, half of what is free."""
    if memory is None:
        return max(int(psutil.virtual_memory().available) // 2, ENOUGH // 2)
    try:
        parsed: int = parse_bytes(memory)
    except (ValueError, AttributeError, OverflowError):
        parsed = 0
    if parsed <= 0:
        raise ValueError(f"`memory` is {memory!r}. Give a size, such as '2GiB' or '500MB'.")
    return parsed


def for_arrays(memory: int) -> int:
    """What is left of a limit on the process. A limit that Python alone would break is shared evenly."""
    return max(memory - _RESERVE, memory // 2)


def for_fitting(memory: int) -> int:
    """Never less than Python itself takes, since too few windows would cost accuracy."""
    return max(for_arrays(min(memory, ENOUGH)), _RESERVE)


@dataclass(frozen=True)
class Footprint:
    """Upper estimates, in bytes a pixel."""

    reading: float
    """The user's values."""
    lesson: float
    """What stays of a window while a model is learned."""
    model: float
    """The peak while costs are made."""
    solver: float
    """The peak while they are solved."""
    overview_cell: float

    @classmethod
    def of(cls, source: Source, labels: int, has_rules: bool = False) -> "Footprint":
        """For this image, with so many labels."""
        colours, shape = min(source.channels, _MOST_COLOURS), source.region.shape
        cells, axes = 1 / math.prod(strides_for(shape, source.region.spacing)), sum(side > 1 for side in shape)
        reading = source.channels * np.dtype(source.array.dtype).itemsize
        features, moments = 4 * (5 * (colours + 5) + 3), 4 * labels * (1 + 2 * min(colours, 3))
        filtering = 4 * (source.channels + 3 * colours + 1) + cells * features
        weighing = 4 * (colours + 1 + labels) + cells * (36 + 28 * labels + 4 * moments)
        measuring = 4 * colours + cells * (features + 48 + 44 * labels)
        state = 4 * (2 + axes) * min(labels, _LABELS_IN_PLAY)
        return cls(
            reading,
            reading + cells * (features + 24 * labels),
            2 * reading + max(filtering, weighing, measuring),
            reading + (16 + 9 * labels + state) * (2.5 if has_rules else 1),
            4 * source.channels + 16 * colours + features + 60 + 44 * labels,
        )
