"""Segmentation from the costs of any appearance model."""

import math
from collections.abc import Callable, Iterable, Sequence
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.devices import Choice, on_device
from napari_scribbleseg.solver.footprint import Footprint, Given
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.labelling import check_size, label
from napari_scribbleseg.solver.limits import check_memory, check_reach
from napari_scribbleseg.solver.region import Region, shape_of, sliceable
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.settings import Settings, check_range
from napari_scribbleseg.solver.strokes import Strokes


def solve(
    costs: ArrayLike,
    *,
    edge_weights: ArrayLike | None = None,
    smoothness: float = 1.0,
    tolerance: float = 0.01,
    scribbles: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    rules: Iterable[Rule] = (),
    start: Result | None = None,
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Find labels of low ``sum of costs + smoothness * sum of edge weights along the boundaries``.

    Parameters
    ----------
    costs
        ``costs[k]`` is the cost of the label ``k + 1`` at each pixel, such as minus the log of a classifier's
        probability. An infinite cost forbids the label there.
    edge_weights
        The price of a boundary between each pixel and its next neighbours: 0 or more, and 1 by default.
    smoothness
        The factor on that price.
    tolerance
        Stop when the primal-dual gap is at most this fraction of the energy.
    scribbles
        Pixels with fixed labels. 0 is free.
    start
        A result of `solve` with the same shape, mask and labels, to resume from. It saves time if little has changed.

    The other parameters are those of `segment`.
    """
    Settings(tolerance=tolerance)
    check_range("smoothness", smoothness, 0, 1e30)
    if len(shape_of(costs)) < 2 or shape_of(costs)[0] == 0:
        raise ValueError(f"The costs have the shape {shape_of(costs)}. Give one image of costs for each label.")
    array, (count, *shape) = sliceable(costs), shape_of(costs)
    region = Region.of(tuple(shape), spacing, mask)
    check_size(count, region)
    weights = None if edge_weights is None else _weight_volume(edge_weights, region)
    strokes = Strokes.numbered(count, scribbles, region)

    terms = Terms.of(rules, strokes.ids.tolist(), region)
    check_reach(region, terms)
    state = start._state if isinstance(start, Result) else None
    if start is not None and (state is None or (state.tiling.shape, state.slots.shape[1]) != (region.shape, count)):
        raise ValueError("`start` must be a result of `solve` with the same shape, mask and labels. Or leave it out.")

    def work(choice: Choice) -> Result:
        if choice.device.name == "cpu":
            check_memory(region, Footprint.of(Given(array, count, region), count, bool(terms)).easy_solver)
        xp, (volumes, offset) = choice.device.xp, _cost_volumes(array, region)
        term = DataTerm(
            xp.array(volumes, order="C"),
            xp.ones(region.shape, np.float32) if weights is None else xp.asarray(weights),
            smoothness,
            offset=offset,
        )
        return label(choice, region, term, strokes, terms, tolerance, Control(progress, cancel), state)

    return on_device(device, work)


def _cost_volumes(costs: Any, region: Region) -> tuple[Floats, float]:
    """The costs in float32, and a constant that was first taken from each, so that it costs no precision."""
    volumes = np.asarray(costs[(slice(None), *region.box)]).reshape(-1, *region.shape)
    if volumes.dtype.kind not in "buif":
        raise TypeError(f"The costs have the dtype {volumes.dtype}. Give real numbers.")
    if np.can_cast(volumes.dtype, np.float32):
        return volumes.astype(np.float32, copy=False), 0.0
    least = volumes.min(axis=0).astype(np.float64)
    least[~np.isfinite(least)] = 0
    with np.errstate(over="ignore"):
        return (volumes - least).astype(np.float32), float(
            least.sum(where=True if region.mask is None else region.mask)
        )


def _weight_volume(edge_weights: Any, region: Region) -> Floats:
    weights = np.ascontiguousarray(region.crop(edge_weights, "edge weights"), np.float32)
    if region.mask is not None:
        weights = np.where(region.mask, weights, 0)
    if not 0 <= weights.min() <= weights.max() < math.inf:
        raise ValueError("Some edge weights are negative, infinite or NaN. Give finite numbers from 0 up.")
    return weights
