"""From a data term to a result: the step that `solve` and `Segmenter` share."""

import math

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.devices import Choice
from napari_scribbleseg.solver.posterior import Posterior
from napari_scribbleseg.solver.potts.minimise import Check, minimise
from napari_scribbleseg.solver.potts.problem import FIXED, FREE, Problem
from napari_scribbleseg.solver.potts.rounding import rounded
from napari_scribbleseg.solver.potts.state import AHEAD, State
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.strokes import Strokes

MOST_LABELS = 1000
MOST_COSTS = 2**32


def check_size(labels: int, region: Region) -> None:
    """Refuse a problem past the limits before anything is allocated for it."""
    most = min(MOST_LABELS, MOST_COSTS // math.prod(region.shape))
    if labels > most:
        raise ValueError(
            f"There are {labels:,} labels, and the limit at this size is {most:,}. "
            "Give objects of one kind the same label, or segment a part at a time with a mask."
        )


def label(
    choice: Choice,
    region: Region,
    term: DataTerm,
    strokes: Strokes,
    tolerance: float,
    control: Control,
    start: State | None = None,
) -> Result:
    """Minimise the energy with the strokes fixed, and round."""
    device, xp = choice.device, choice.device.xp
    constraints = (
        xp.full(region.shape, FREE, np.uint16) if region.mask is None else xp.asarray(region.mask).astype(np.uint16)
    )
    constraints[tuple(xp.asarray(strokes.positions))] = xp.asarray(FIXED + strokes.labels, np.uint16)
    problem = Problem.from_volumes(device, term.costs, term.edge_weights, term.smoothness, constraints, region.spacing)
    if not math.isfinite(problem.offset):
        raise ValueError(
            "Some pixel has a cost of NaN or -inf, or no finite cost at all. Replace those, or `mask` them out."
        )
    state, survey, history = minimise(problem, tolerance, control, start)
    indices = rounded(problem, state)
    energy, _ = survey.update(problem.tiling.dilated(state.unsettled), AHEAD)
    _, primal, dual = history[-1]
    gap, offset = _excess(primal, dual), term.offset + problem.offset
    result = Result(
        labels=region.expand(strokes.ids.take(device.to_host(indices))),
        label_ids=tuple(strokes.ids.tolist()),
        energy=offset + problem.scale * energy,
        gap=gap,
        bound=_excess(energy, dual),
        converged=gap <= tolerance,
        device=device.name,
        device_reason=choice.reason,
        meanings=dict(term.meanings),
        history=tuple(Check(n, *(offset + problem.scale * e for e in energies)) for n, *energies in history),
        _posterior=Posterior(device, region, term, constraints, indices),
        _state=state,
    )
    control.report(1)
    return result


def _excess(energy: float, dual: float) -> float:
    return max(energy - dual, 0.0) / energy if energy > 0 else 0.0
