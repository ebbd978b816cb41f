"""Where the next stroke is likely to help most."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_scribbleseg.solver.result import Result

_PATCH = 0.04  # of the solved region's longest side
_LEAST_PATCH = 5


def suggest_strokes(result: Result, count: int = 10) -> NDArray[np.intp]:
    """The middles of the patches where the result is least sure, the best first and each apart from the others.

    A patch lies in the last two axes, as a stroke does, and is sought in every slice.

    Returns
    -------
    ndarray
        One row of pixel indices a place. There are fewer than `count` rows if nothing else is in doubt.
    """
    solved = result.labels != 0
    (box,) = ndimage.find_objects(solved.view(np.uint8))
    doubt = np.where(solved[box], 1 - result.confidence[box], 0)
    side = max(_LEAST_PATCH, round(_PATCH * max(doubt.shape[-2:]))) | 1
    worth = ndimage.uniform_filter(doubt, side, mode="constant", axes=range(doubt.ndim)[-2:]) * doubt
    places: list[tuple[np.intp, ...]] = []
    while len(places) < count and worth[place := np.unravel_index(worth.argmax(), worth.shape)] > 0:
        places.append(place)
        worth[tuple(slice(max(0, index - 2 * side), index + 2 * side) for index in place)] = 0
    return np.array(places, np.intp).reshape(-1, worth.ndim) + np.array([axis.start for axis in box], np.intp)
