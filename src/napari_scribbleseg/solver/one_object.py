"""One object at a time, in a box that grows with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_scribbleseg.solver.image import checked_channel_axis, checked_image, guess_channel_axis, spatial_shape
from napari_scribbleseg.solver.region import Region, shape_of
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.segmenter import segment
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes

Box = tuple[slice, ...]

_DEFAULTS = Settings()
_LEAST_MARGIN = 16  # in pixels of the finest axis
_MARGIN = 0.6  # of the object strokes' longest side
_GROWTH = 0.75  # of the box's side


def segment_object(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    background: int = 1,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    settings: Settings = _DEFAULTS,
    **keywords: Any,
) -> Result:
    """Segment only what the strokes touch, in a time that follows its size and not the image's.

    The solve starts in a box around the strokes, and the box grows on each side that the object reaches. Outside the
    last box the labels are 0. Pieces without a stroke become background, after the energy has been measured.

    Parameters
    ----------
    background
        The label of the strokes beside the object. All other labels are parts of it.
    image, scribbles, spacing, channel_axis, mask, settings, **keywords
        As for `segment`. A mask of the pixels that are still free keeps finished objects as they are.
    """
    array = checked_image(image)
    if channel_axis is None:
        channel_axis = guess_channel_axis(shape_of(array), scribbles)
    else:
        channel_axis = checked_channel_axis(shape_of(array), channel_axis)
    whole = Region.of(spatial_shape(array, channel_axis), spacing, None)
    strokes = Strokes.read(scribbles, whole)
    places = np.array(whole.coordinates(np.ravel_multi_index(tuple(strokes.positions), whole.shape)))
    seeds = places[:, strokes.ids[strokes.labels] != background]
    if not 0 < seeds.size < places.size:
        raise ValueError(f"Paint a stroke on the object, and one beside it with the background's label, {background}.")
    free = None if mask is None else whole.crop(mask, "mask").reshape(whole.full_shape)
    settings = replace(settings, meanings=dict.fromkeys(strokes.ids.tolist(), "object"))
    box = _first_box(places, seeds, whole)
    while True:
        solved = np.zeros(whole.full_shape, bool)
        solved[box] = True if free is None else free[box]
        result = segment(
            array, scribbles, spacing=spacing, channel_axis=channel_axis, mask=solved, settings=settings, **keywords
        )
        found = _drop_unmarked(result.labels[box], seeds - [[side.start] for side in box], background)
        if (grown := _grown(box, found, whole.full_shape)) == box:
            return result
        box = grown


def bounding_box(lows: ArrayLike, highs: ArrayLike, shape: Sequence[int]) -> Box:
    """The pixels of `shape` that are nearest to these corners, and all between them."""
    starts, stops = np.clip(np.rint(np.array([lows, np.add(highs, 1)])), 0, shape).astype(int).tolist()
    return tuple(map(slice, starts, stops))


def _first_box(places: NDArray[np.intp], seeds: NDArray[np.intp], whole: Region) -> Box:
    """It holds every stroke, and reaches equally far from the object's along each axis."""
    steps = np.divide(whole.steps, min(whole.steps[axis] for axis in whole.axes))
    margins = np.ceil(max(_LEAST_MARGIN, _MARGIN * (np.ptp(seeds, axis=1) * steps).max()) / steps)
    lows = np.minimum(places.min(axis=1), seeds.min(axis=1) - margins)
    highs = np.maximum(places.max(axis=1), seeds.max(axis=1) + margins)
    return bounding_box(lows, highs, whole.full_shape)


def _drop_unmarked(labels: NDArray[Any], seeds: NDArray[np.intp], background: int) -> NDArray[np.bool_]:
    """Turn the pieces that hold no seed into background, and return where the others are."""
    foreground = (labels != background) & (labels != 0)
    pieces, count = ndimage.label(foreground)
    is_marked = np.zeros(count + 1, bool)
    is_marked[pieces[tuple(seeds)]] = True
    found: NDArray[np.bool_] = is_marked[pieces] & foreground
    labels[foreground & ~found] = background
    return found


def _grown(box: Box, found: NDArray[np.bool_], shape: Sequence[int]) -> Box:
    reaches = np.array([[found.take(end, axis).any() for axis in range(found.ndim)] for end in (0, -1)])
    before, after = reaches * np.ceil(_GROWTH * np.array(found.shape))
    return bounding_box([side.start for side in box] - before, [side.stop - 1 for side in box] + after, shape)
