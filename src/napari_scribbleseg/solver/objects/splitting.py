"""Splitting objects that touch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_scribbleseg.solver.objects.basins import basins
from napari_scribbleseg.solver.objects.label_map import LabelMap
from napari_scribbleseg.solver.settings import check_range

_WORKERS = 4


def split_touching(
    labels: ArrayLike, *, spacing: Sequence[float] | None = None, waist: float = 0.95, keep_ids: bool = False
) -> NDArray[Any]:
    """Give each connected piece of a label its own id, and cut it wherever it narrows to a waist.

    No pixel is added or lost, and pixels of different labels never share an id.

    Parameters
    ----------
    labels
        Classes or objects, in 2D or 3D.
    spacing
        The length of a step along each axis.
    waist
        Cut where the width falls below this fraction of the thinner side's. Lower cuts less, and 0 never cuts.
    keep_ids
        Let the largest part of each label keep its id, and number the others after the highest. By default, all
        objects are numbered from 1.
    """
    check_range("waist", waist, 0, 1)
    given = LabelMap.of(labels, spacing)
    if keep_ids and given.values.min() < 0:
        raise ValueError(f"The labels hold the id {given.values.min()}. Set it to 0, or number the objects anew.")
    pieces, steps = given.pieces(), np.array(given.spacing)
    # With a rim of background where the image has room. At its border, an object is taken to go on.
    boxes = [
        tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box) for box in ndimage.find_objects(pieces)
    ]

    def cut(index: int) -> NDArray[np.int32]:
        return basins(ndimage.distance_transform_edt(pieces[boxes[index]] == index + 1, steps), steps, waist)

    objects, count = np.zeros(pieces.shape, np.uint32), 0
    with ThreadPoolExecutor(_WORKERS) as pool:
        for box, parts in zip(boxes, pool.map(cut, range(len(boxes))), strict=True):
            np.copyto(objects[box], parts + count, where=parts > 0, casting="unsafe")
            count += int(parts.max())
    return (_with_old_ids(objects, given) if keep_ids else objects).reshape(given.full_shape)


def _with_old_ids(objects: NDArray[Any], given: LabelMap) -> NDArray[Any]:
    sizes, inside = given.sizes(objects), objects != 0
    ids = np.zeros(len(sizes), np.uint64)
    ids[objects[inside]] = given.values[inside]
    largest_first = np.argsort(-sizes, kind="stable")
    is_new = np.ones(len(ids), bool)
    is_new[largest_first[np.unique(ids[largest_first], return_index=True)[1]]] = False
    ids[is_new] = ids.max() + np.arange(1, is_new.sum() + 1, dtype=np.uint64)
    renumbered: NDArray[Any] = ids.astype(np.promote_types(np.min_scalar_type(ids.max()), np.uint32))[objects]
    return renumbered
