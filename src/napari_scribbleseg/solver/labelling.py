"""From a data term to a result: the step that `solve` and `Segmenter` share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.devices import Choice
from napari_scribbleseg.solver.kernels.lanes import Shorts
from napari_scribbleseg.solver.posterior import Posterior
from napari_scribbleseg.solver.potts.descent import Check, minimise
from napari_scribbleseg.solver.potts.problem import FIXED, FREE, Problem
from napari_scribbleseg.solver.potts.rounding import energy_of, rounded
from napari_scribbleseg.solver.potts.state import State
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.rule import Violation
from napari_scribbleseg.solver.rules.ruled import solve_with_rules
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.solution import Solution
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.solver.tiles import Tiling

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
    terms: Terms | None,
    tolerance: float,
    control: Control,
    start: State | None = None,
    settled: Shorts | None = None,
) -> Result:
    """Minimise the energy with the strokes fixed, and round. `settled` holds more constraints, on the host."""
    device, xp = choice.device, choice.device.xp
    given = region.mask if settled is None else settled
    constraints = xp.full(region.shape, FREE, np.uint16) if given is None else xp.asarray(given).astype(np.uint16)
    constraints[tuple(xp.asarray(strokes.positions))] = xp.asarray(FIXED + strokes.labels, np.uint16)
    if start is not None and start.tiling != Tiling.covering(device, region.shape, region.spacing):
        start = None
    if terms is None:
        problem = Problem.from_volumes(
            device, term.costs, term.edge_weights, term.smoothness, constraints, region.spacing
        )
        descent = minimise(problem, tolerance, control, start)
        indices = rounded(descent.state)
        found = Solution(problem, descent.state, descent.history, indices, energy_of(problem, indices))
    else:
        found = solve_with_rules(device, term, constraints, region.spacing, terms, tolerance, control, start)
    _, primal, dual = found.history[-1]
    gap, offset, scale = _excess(primal, dual), term.offset + found.problem.offset, found.problem.scale
    result = Result(
        labels=region.expand(_as_ids(strokes.ids, device.to_host(found.indices))),
        label_ids=tuple(sorted(strokes.ids.tolist())),
        energy=offset + scale * found.energy,
        gap=gap,
        bound=_excess(found.energy, dual),
        converged=gap <= tolerance and not found.unrepaired,
        violations=tuple(Violation(rule, len(places), region.coordinates(places)) for rule, places in found.violations),
        device=device.name,
        device_reason=choice.reason,
        meanings=dict(term.meanings),
        history=tuple(Check(n, *(offset + scale * e for e in energies)) for n, *energies in found.history),
        _posterior=Posterior(device, region, term, constraints, found.indices, np.argsort(strokes.ids)),
        _state=found.state,
    )
    control.report(1)
    return result


def _as_ids(ids: NDArray[Any], indices: Shorts) -> NDArray[Any]:
    """A plane at a time, since `take` first widens all its indices to 64 bits."""
    labels = np.empty(indices.shape, ids.dtype)
    for plane, plane_indices in zip(labels, indices, strict=True):
        ids.take(plane_indices, out=plane, mode="clip")
    return labels


def _excess(energy: float, dual: float) -> float:
    return max(energy - dual, 0.0) / energy if energy > 0 else 0.0
