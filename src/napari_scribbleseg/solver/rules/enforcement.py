"""What hard rules need beyond the relaxation: the strokes' consequences before it, and a last repair after it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Bytes, Floats, Shorts
from napari_scribbleseg.solver.potts.problem import FIXED, FREE, OUTSIDE
from napari_scribbleseg.solver.rules.fields import ALL_RULES, NO_RULES, SOFT_RULES
from napari_scribbleseg.solver.rules.terms import Terms

_MOST_REPAIRS = 12


def obey_strokes(device: Device, terms: Terms, costs: Floats, constraints: Shorts) -> tuple[Floats, Bytes]:
    """Forbid the labels that would break a hard rule against a stroke. Return those costs and where rules count.

    Hard rules then need not count at strokes, which sets aside all conflicts among them. Nor do they count where
    every label breaks one: such a pixel chooses among the labels that break the fewest.
    """
    xp = device.xp
    counted = xp.where(constraints == OUTSIDE, NO_RULES, SOFT_RULES).astype(np.uint8)
    is_fixed, is_free = constraints >= FIXED, constraints == FREE
    if len(terms.hard) and is_fixed.any():
        indices = xp.where(is_fixed, constraints - FIXED, 0)
        conflicts = _conflicts(device, terms, indices, is_fixed, (slice(None),) * 3)
        conflicts[xp.isinf(costs)] = np.iinfo(conflicts.dtype).max
        fewest = conflicts.min(axis=0)
        costs = xp.where((conflicts > fewest) & is_free, np.float32(np.inf), costs)
        is_free &= fewest == 0
    counted[is_free] = ALL_RULES
    return costs, counted


def repaired(device: Device, terms: Terms, costs: Floats, counted: Bytes, indices: Shorts) -> tuple[Shorts, bool]:
    """Relabel the few pixels that break hard rules after rounding, and say whether none is left.

    The two sides of the rules give way in turn. Each pixel takes the cheapest label that conflicts least with those
    that stay, and if all conflict it still moves on, which pushes the next one aside.
    """
    xp, counts = device.xp, counted == ALL_RULES
    best, fewest = indices, indices.size + 1
    for turn in range(_MOST_REPAIRS):
        moving = xp.zeros(indices.shape, bool)
        others = terms.sources if turn % 2 else terms.targets
        for rules, _, near in terms.reached(device, _membership(device, terms, indices, counts), terms.hard, backwards=bool(turn % 2)):
            moving |= (near > 0) & xp.asarray(terms.members[others[rules]].any(axis=0))[indices]
        places = xp.nonzero(moving & counts)
        if len(places[0]) < fewest:
            best, fewest = indices, len(places[0])
        if fewest == 0:
            break
        conflicts = 2 * _conflicts(device, terms, indices, counts & ~moving, places).astype(np.int64)
        conflicts += (xp.arange(len(costs))[:, None] == indices[places]) & (conflicts > 0)
        options = costs[(slice(None), *places)]
        conflicts[xp.isinf(options)] = np.iinfo(np.int64).max
        indices = indices.copy()
        indices[places] = xp.where(conflicts == conflicts.min(axis=0), options, np.inf).argmin(axis=0)
    return best, fewest == 0


def _membership(device: Device, terms: Terms, indices: NDArray[Any], present: NDArray[Any]) -> Any:
    return lambda field: device.xp.asarray(terms.members[field]).take(indices) & present


def _conflicts(device: Device, terms: Terms, indices: NDArray[Any], present: NDArray[Any], places: Any) -> NDArray[Any]:
    """By label and place, how many hard rules the label would break against the pixels that are present."""
    conflicts: NDArray[Any] = device.xp.zeros((terms.members.shape[1], *indices[places].shape), np.uint16)
    for backwards, others in (False, terms.targets), (True, terms.sources):
        for rules, _, near in terms.reached(device, _membership(device, terms, indices, present), terms.hard, backwards=backwards):
            is_near = near[places] > 0
            for label in np.flatnonzero(terms.members[others[rules]].any(axis=0)):
                conflicts[label] += is_near
    return conflicts
