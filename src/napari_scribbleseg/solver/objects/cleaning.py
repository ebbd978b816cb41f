"""Dropping specks and filling holes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_scribbleseg.solver.objects.label_map import LabelMap
from napari_scribbleseg.solver.settings import check_range

_SPECK = 0.05
_ROUNDING = 1e-9  # a size that equals the limit does so in every unit


def speck_size(labels: ArrayLike, *, spacing: Sequence[float] | None = None) -> float:
    """A limit for `drop_specks` among objects of one kind: a twentieth of the piece that the median pixel lies in."""
    given = LabelMap.of(labels, spacing)
    sizes = given.sizes(given.pieces())
    return _SPECK * float(np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")) if sizes.any() else 0.0


def drop_specks(labels: ArrayLike, smallest: float, *, spacing: Sequence[float] | None = None) -> NDArray[Any]:
    """A copy in which each connected piece of a label that is smaller than `smallest` is 0.

    Parameters
    ----------
    labels
        Classes or objects, in 2D or 3D.
    smallest
        The least area or volume to keep, in the units of `spacing`.
    spacing
        The length of a step along each axis.
    """
    check_range("smallest", smallest, 0, math.inf)
    given = LabelMap.of(labels, spacing)
    pieces = given.pieces()
    cleaned: NDArray[Any] = given.values * (given.sizes(pieces) >= smallest * (1 - _ROUNDING))[pieces]
    return cleaned.reshape(given.full_shape)


def fill_holes(labels: ArrayLike, largest: float = math.inf, *, spacing: Sequence[float] | None = None) -> NDArray[Any]:
    """A copy in which background that one label alone encloses has that label.

    A gap between two labels is no hole, nor is background that reaches the border. No labelled pixel changes.

    Parameters
    ----------
    labels
        Classes or objects, in 2D or 3D.
    largest
        The greatest area or volume to fill, in the units of `spacing`.
    spacing
        The length of a step along each axis.
    """
    check_range("largest", largest, 0, math.inf)
    given = LabelMap.of(labels, spacing)
    gaps, count = ndimage.label(given.values == 0)
    is_inner = np.arange(count + 1) > 0
    for axis in range(gaps.ndim):
        is_inner[gaps.take([0, -1], axis)] = False
    places = np.flatnonzero(is_inner[gaps])
    holes, filled = gaps.ravel()[places], given.values.flatten()
    strides = [math.prod(gaps.shape[axis + 1 :]) for axis in range(gaps.ndim)]
    walls = [filled[places + sign * stride] for stride in strides for sign in (1, -1)]
    fillings = np.zeros(count + 1, filled.dtype)
    for wall in walls:
        fillings[holes[wall != 0]] = wall[wall != 0]
    for wall in walls:
        fillings[holes[(wall != 0) & (wall != fillings[holes])]] = 0
    filled[places] = fillings[holes] * (given.sizes(holes)[holes] <= largest * (1 + _ROUNDING))
    return filled.reshape(given.full_shape)
