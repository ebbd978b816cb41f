"""Splitting objects that touch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from skimage import morphology, segmentation

from napari_scribbleseg.solver.objects.label_map import LabelMap
from napari_scribbleseg.solver.settings import check_range


def split_touching(
    labels: ArrayLike, *, spacing: Sequence[float] | None = None, waist: float = 0.9, keep_ids: bool = False
) -> NDArray[Any]:
    """Give each object its own id, and cut it wherever it narrows to a waist."""
    check_range("waist", waist, 0, 1)
    given = LabelMap.of(labels, spacing)
    pieces = given.pieces()
    objects, count = np.zeros(pieces.shape, np.uint32), 0
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        inside = pieces[box] == number
        depth = ndimage.distance_transform_edt(np.pad(inside, 1), given.spacing)[(slice(1, -1),) * inside.ndim]
        peaks, found = ndimage.label(
            morphology.local_maxima(morphology.reconstruction(depth * waist, depth)) | (depth == depth.max()),
            np.ones((3,) * inside.ndim),
        )
        objects[box][inside] = (
            segmentation.watershed(-depth, peaks, mask=inside, connectivity=inside.ndim)[inside] + count
        )
        count += found
    return objects.reshape(given.full_shape)
