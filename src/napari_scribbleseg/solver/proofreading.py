"""Corrections to finished objects, which strokes point at."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from skimage import measure, segmentation

from napari_scribbleseg.solver.image import channel_axis_of, checked_image, read_channels, spatial_shape
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.relief import depth_inside, edge_strength

_CORE = 0.7  # of a piece's greatest depth


def cores(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """The deepest pixels of each connected piece: the middle line of a stroke, or the heart of an object."""
    pieces, found = measure.label(labels), np.zeros(labels.shape, bool)
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        inside = pieces[box] == number
        depth = depth_inside(inside)
        found[box] |= depth >= _CORE * depth.max()
    return found


def split_object(
    image: ArrayLike,
    inside: ArrayLike,
    scribbles: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
) -> NDArray[Any]:
    """Cut one object into a part for each stroke on it, along the image's edges or where it is narrow.

    The parts mostly look alike, so this floods the object from the strokes and learns no appearance.

    Parameters
    ----------
    inside
        True on the object's pixels.
    scribbles
        Two or more strokes on the object. Those with one label must not touch each other.
    image, spacing, channel_axis
        As for `segment`.

    Returns
    -------
    ndarray
        The parts, numbered from 1, and 0 outside the object.
    """
    array = checked_image(image)
    channel_axis = channel_axis_of(array, channel_axis, scribbles)
    region = Region.of(spatial_shape(array, channel_axis), spacing, inside)
    mask, strokes = region.crop(inside, "object") != 0, measure.label(region.crop(scribbles, "scribbles"))
    numbers = np.setdiff1d(strokes[mask], 0)
    if len(numbers) < 2:
        raise ValueError("Splitting takes two strokes on the object. Paint one on each part, apart from each other.")
    seeds = (mask & (strokes != 0)) * (np.searchsorted(numbers, strokes) + 1)
    edges = edge_strength(read_channels(array, channel_axis, region.box).reshape(-1, *region.shape), region.spacing)
    depth = depth_inside(mask, region.spacing)
    relief = edges / (edges.max() or 1) - depth / depth.max()
    # Without a mask, the flood also reaches pieces of the object that hold no stroke.
    return region.expand(segmentation.watershed(np.where(mask, relief, relief.max() + 1), seeds))
