"""Costs and edge weights for `solve`, from another classifier and from an image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_scribbleseg.solver.edges import gradient_magnitude
from napari_scribbleseg.solver.image import Image, checked_channel_axis, checked_image, spatial_shape
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.region import Region, shape_of
from napari_scribbleseg.solver.settings import check_range


def costs_from_probabilities(probabilities: ArrayLike, *, floor: float = 1e-3) -> Floats:
    """Minus the log of each label's probability, with the labels along the first axis.

    No probability counts as less than `floor`, since classifiers say 0 where they have merely seen no example.
    """
    check_range("floor", floor, 1e-30, 1)
    values = np.asarray(probabilities, np.float32)
    if not ((values >= 0) & (values <= 1.001)).all():
        raise ValueError("Probabilities lie from 0 to 1. Scale these, or pass negated scores to `solve` as they are.")
    return -np.log(np.maximum(values, np.float32(floor)))


def gaussian_edge_weights(
    image: ArrayLike, *, spacing: Sequence[float] | None = None, channel_axis: int | None = None
) -> Floats:
    """``exp(-|gradient|² / (2 mean |gradient|²))``, the edge weight of the proximity paper."""
    array = checked_image(image)
    axis = None if channel_axis is None else checked_channel_axis(shape_of(array), channel_axis)
    region = Region.of(spatial_shape(array, axis), spacing, None)
    scaled = Image.read(Cpu(), array, axis, region)
    squares = gradient_magnitude(scaled, scaled.proportions) ** 2
    return region.expand(np.exp(squares / np.float32(-2 * squares.mean() or -1)))
