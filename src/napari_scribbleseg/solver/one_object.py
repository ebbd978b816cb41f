"""One object at a time, in a box that grows with it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.devices import Choice
from napari_scribbleseg.solver.image import channel_axis_of, checked_image, spatial_shape
from napari_scribbleseg.solver.labelling import label
from napari_scribbleseg.solver.object_model.model import ObjectLearner
from napari_scribbleseg.solver.region import Region, sliceable
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms, checked_rules
from napari_scribbleseg.solver.segmenter import Segmenter
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes

Box = tuple[slice, ...]

_DEFAULTS = Settings()
_LEAST_MARGIN = 16  # in pixels of the finest axis
_MARGIN = 0.6  # of the object strokes' longest side
_GROWTH = 0.75  # of the box's side
_STRAY_LOG_ODDS = 4.0


def segment_object(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    background: int = 1,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    settings: Settings = _DEFAULTS,
    rules: Iterable[Rule] = (),
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Segment only what the strokes touch, in a time that follows its size and not the image's.

    The solve starts in a box around the strokes, and the box grows on each side that the object reaches. Outside the
    last box the labels are 0. Pieces without a stroke become background, unless a rule needs them.

    Parameters
    ----------
    background
        The label of the strokes beside the object. All other labels are parts of it.
    image, scribbles, spacing, channel_axis, mask, settings, rules, device, progress, cancel
        As for `segment`, but `Settings.meanings` is not used. A mask of the pixels that are still free keeps
        finished objects as they are.
    """
    array, listed = checked_image(image), checked_rules(rules)
    channel_axis = channel_axis_of(array, channel_axis, scribbles)
    whole = Region.of(spatial_shape(array, channel_axis), spacing, mask)
    strokes = Strokes.read(scribbles, whole)
    places = np.array(whole.coordinates(np.ravel_multi_index(tuple(strokes.positions), whole.shape)))
    seeds = places[:, strokes.ids[strokes.labels] != background]
    if not 0 < seeds.size < places.size:
        raise ValueError(
            f"Paint a stroke on the object, and one beside it with the background's label, {background}."
            + ("" if mask is None else " Strokes outside the mask, such as on finished objects, do not count.")
        )
    box, control = _first_box(places, seeds, whole), Control(progress, cancel)
    free = np.broadcast_to(True, whole.full_shape) if mask is None else sliceable(mask)
    while True:
        solved = np.zeros(whole.full_shape, bool)
        solved[box] = free[box]
        geometry = {"spacing": spacing, "channel_axis": channel_axis, "mask": solved}
        # There is no telling how many boxes it will take, so each gets half of the progress that is left.
        result = _ObjectSegmenter(array, background, device=device, **geometry).update(
            scribbles, settings=settings, rules=listed, progress=control.part(0, 0.5).report, cancel=cancel
        )
        if (grown := _grown(box, _is_object(result.labels[box], background), whole.full_shape)) == box:
            control.report(1)
            return result
        box, control = grown, control.part(0.5, 1)


class _ObjectSegmenter(Segmenter):
    """For one update, with the model for one object in place of the default one."""

    _model_size = 2.5

    def __init__(self, image: ArrayLike, background: int, **keywords: Any) -> None:
        super().__init__(image, **keywords)
        self._learners = self._learners | {"default": partial(ObjectLearner, background=background)}
        self._label = partial(_label_without_strays, background)


def _label_without_strays(
    background: int,
    choice: Choice,
    region: Region,
    term: DataTerm,
    strokes: Strokes,
    terms: Terms | None,
    tolerance: float,
    control: Control,
) -> Result:
    """Pieces without a stroke get costs for the background. To relabel them afterwards could break a rule."""
    doubted, index = np.zeros(region.shape, bool), strokes.ids.tolist().index(background)
    while True:
        result = label(choice, region, term, strokes, terms, tolerance, control.part(0, 0.5))
        pieces, _ = ndimage.label(_is_object(region.crop(result.labels, "labels"), background))
        strays = (pieces > 0) & ~np.isin(pieces, pieces[tuple(strokes.positions)]) & ~doubted
        if not strays.any():
            return result
        doubted, chosen, control = doubted | strays, choice.device.xp.asarray(strays), control.part(0.5, 1)
        term.costs[index][chosen] = term.costs[:, chosen].min(axis=0) - _STRAY_LOG_ODDS / term.sharpness


def _is_object(labels: NDArray[Any], background: int) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (labels != background) & (labels != 0)
    return found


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


def _grown(box: Box, found: NDArray[np.bool_], shape: Sequence[int]) -> Box:
    reaches = np.array([[found.take(end, axis).any() for axis in range(found.ndim)] for end in (0, -1)])
    before, after = reaches * np.ceil(_GROWTH * np.array(found.shape))
    return bounding_box([side.start for side in box] - before, [side.stop - 1 for side in box] + after, shape)
