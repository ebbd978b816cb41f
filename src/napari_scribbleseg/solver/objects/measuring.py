"""Sizes, centroids and intensities of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.solver.image import checked_image
from napari_scribbleseg.solver.objects.label_map import LabelMap


@dataclass(frozen=True, eq=False)
class Measurements:
    """Arrays with one entry for each label, in ascending order."""

    labels: NDArray[Any]
    pixels: NDArray[np.intp]
    sizes: NDArray[np.floating]
    """Areas or volumes."""
    centroids: NDArray[np.float64]
    """By axis and label, from the centre of the first pixel."""
    at_border: NDArray[np.bool_]
    """Whether the image's border may have cut the label off."""
    intensities: tuple[dict[str, NDArray[np.float64]], ...]
    """For each channel its "mean", "std", "min", "max" and "sum", over the finite pixels."""


def measure(
    labels: ArrayLike, channels: Sequence[ArrayLike] | NDArray[Any] = (), *, spacing: Sequence[float] | None = None
) -> Measurements:
    """Measure every nonzero label of a 2D or 3D map, in the units of `spacing`."""
    given = LabelMap.of(labels, spacing)
    places = np.flatnonzero(given.values != 0)
    places = places[np.argsort(given.values.ravel()[places], kind="stable")]
    ids, starts, counts = np.unique(given.values.ravel()[places], return_index=True, return_counts=True)
    indices = np.unravel_index(places, given.full_shape)
    steps = np.ones(len(indices)) if spacing is None else spacing
    is_outermost = np.zeros(len(places), bool)
    for index, length in zip(indices, given.full_shape, strict=True):
        is_outermost |= (length > 1) & ((index == 0) | (index == length - 1))
    return Measurements(
        labels=ids,
        pixels=counts,
        sizes=counts * given.pixel_size,
        centroids=np.array(
            [np.add.reduceat(i, starts) / counts * step for i, step in zip(indices, steps, strict=True)]
        ),
        at_border=np.logical_or.reduceat(is_outermost, starts),
        intensities=tuple(_statistics(_checked(each, given.full_shape)[indices], starts, counts) for each in channels),
    )


def _checked(channel: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    values = np.asarray(checked_image(channel))
    if values.shape != shape:
        raise ValueError(
            f"A channel has the shape {values.shape}, but the labels have {shape}. "
            "Give a list of channels, each on the labels' grid."
        )
    return values


def _statistics(
    values: NDArray[Any], starts: NDArray[np.intp], counts: NDArray[np.intp]
) -> dict[str, NDArray[np.float64]]:
    """Of each stretch of `values`."""
    is_finite = np.isfinite(values)
    known = np.where(is_finite, values.astype(np.float64), np.nan)
    finite = np.add.reduceat(is_finite, starts, dtype=np.intp)
    sums = np.add.reduceat(np.where(is_finite, known, 0), starts)
    with np.errstate(invalid="ignore"):
        means = sums / finite
        squares = np.where(is_finite, known - np.repeat(means, counts), 0) ** 2
        deviations = np.sqrt(np.add.reduceat(squares, starts) / finite)
    lowest, highest = np.fmin.reduceat(known, starts), np.fmax.reduceat(known, starts)
    return {"mean": means, "std": deviations, "min": lowest, "max": highest, "sum": sums}
