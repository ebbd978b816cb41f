"""How much memory the work takes."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from napari_scribbleseg.solver.default_model.grid import strides_for
from napari_scribbleseg.solver.region import Region

_MOST_COLOURS = 8


class Pixels(Protocol):
    """The user's array, and how it is laid out."""

    @property
    def array(self) -> Any:
        """It need not be in memory."""

    @property
    def channels(self) -> int:
        """How many."""

    @property
    def region(self) -> Region:
        """The part that counts."""


class Given(NamedTuple):
    """The plainest `Pixels`."""

    array: Any
    channels: int
    region: Region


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
    easy_solver: float
    """The same for an image with few boundaries. Only what needs more than this is sure not to fit."""
    overview_cell: float

    @classmethod
    def of(cls, source: Pixels, labels: int, has_rules: bool = False) -> "Footprint":
        """For this image, with so many labels."""
        colours, shape = min(source.channels, _MOST_COLOURS), source.region.shape
        cells, axes = 1 / math.prod(strides_for(shape, source.region.spacing)), sum(side > 1 for side in shape)
        reading = source.channels * np.dtype(source.array.dtype).itemsize
        features, moments = 4 * (5 * (colours + 5) + 3), 4 * labels * (1 + 2 * min(colours, 3))
        filtering = 4 * (source.channels + 3 * colours + 1) + cells * features
        weighing = 4 * (colours + 1 + labels) + cells * (36 + 28 * labels + 4 * moments)
        measuring = 4 * colours + cells * (features + 48 + 44 * labels)
        # An image of nothing but boundaries keeps about half of the labels in play in each tile.
        state = 4.4 * (2 + axes) * min(labels, 2 + labels / 2)
        laid_out, with_rules = 12 + 4 * colours + 9 * labels, 2.7 if has_rules else 1
        return cls(
            reading,
            reading + cells * (features + 24 * labels),
            2 * reading + max(filtering, weighing, measuring),
            reading + (laid_out + state) * with_rules,
            reading + laid_out * with_rules,
            4 * source.channels + 16 * colours + features + 60 + 44 * labels,
        )
