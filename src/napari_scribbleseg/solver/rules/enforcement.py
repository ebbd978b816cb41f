"""What hard rules need beyond the relaxation: the strokes' consequences before it, and a last repair after it."""

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Bytes, Floats, Shorts
from napari_scribbleseg.solver.potts.problem import FIXED, FREE, OUTSIDE
from napari_scribbleseg.solver.rules.fields import ALL_RULES, NO_RULES, SOFT_RULES
from napari_scribbleseg.solver.rules.labelled import Labelled
from napari_scribbleseg.solver.rules.terms import Terms

_MOST_REPAIRS = 16


def obey_strokes(device: Device, terms: Terms, costs: Floats, constraints: Shorts) -> tuple[Floats, Bytes]:
    """Forbid the labels that would break a hard rule against a stroke. Return those costs and where rules count.

    Hard rules then need not count at strokes, which sets aside all conflicts among them. Nor do they count where
    every label breaks one: such a pixel chooses among the labels that break the fewest.
    """
    xp = device.xp
    counted = xp.where(constraints == OUTSIDE, np.uint8(NO_RULES), np.uint8(SOFT_RULES))
    is_fixed, is_free = constraints >= FIXED, constraints == FREE
    if len(terms.hard) and is_fixed.any():
        conflicts = Labelled(device, terms, (constraints - FIXED) * is_fixed, is_fixed).conflicts(
            np.isinf(terms.penalties)
        )
        conflicts[xp.isinf(costs)] = np.inf
        fewest = conflicts.min(axis=0)
        costs = xp.where((conflicts > fewest) & is_free, np.float32(np.inf), costs)
        is_free &= fewest == 0
    counted[is_free] = ALL_RULES
    return costs, counted


def repaired(
    device: Device, terms: Terms, costs: Floats, counted: Bytes, indices: Shorts, control: Control
) -> tuple[Shorts, int]:
    """Relabel the few pixels that break hard rules after rounding, and count those that still do.

    The two sides of the rules give way in turn. Each pixel takes the cheapest label that conflicts least with those
    that stay. If all conflict it still moves on, and then rests for a turn, which pushes the next one aside.
    """
    xp, counts = device.xp, counted == ALL_RULES
    best, fewest, resting = indices, indices.size + 1, xp.zeros_like(counts)
    for turn in range(_MOST_REPAIRS):
        control.report(turn / _MOST_REPAIRS)
        breaking = Labelled(device, terms, indices, counts).breaking(terms.hard, sources=bool(turn % 2))
        if (count := int(xp.count_nonzero(breaking))) < fewest:
            best, fewest = indices, count
        if fewest == 0:
            break
        resting = moving = breaking & ~resting
        if moving.any():
            conflicts = Labelled(device, terms, indices, counts & ~moving).conflicts(np.isinf(terms.penalties), moving)
            conflicts += 0.5 * ((xp.arange(len(costs))[:, None] == indices[moving]) & (conflicts > 0))
            options = costs[:, moving]
            conflicts[xp.isinf(options)] = np.inf
            indices = indices.copy()
            indices[moving] = xp.where(conflicts == conflicts.min(axis=0), options, np.inf).argmin(axis=0)
    return best, fewest
