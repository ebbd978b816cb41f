"""A solve with rules, from the costs to labels that keep them."""

from dataclasses import replace

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Shorts
from napari_scribbleseg.solver.potts.descent import minimise
from napari_scribbleseg.solver.potts.problem import FIXED, FREE, OUTSIDE, Problem
from napari_scribbleseg.solver.potts.rounding import energy_of, rounded
from napari_scribbleseg.solver.potts.state import State
from napari_scribbleseg.solver.rules.enforcement import obey_strokes, repaired
from napari_scribbleseg.solver.rules.labelled import Labelled
from napari_scribbleseg.solver.rules.relaxation import SURE, started
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.solution import Solution

_LARGEST_FORCE = 4.0  # The problem is scaled to keep to this, so that coarser levels do not cap typical costs.


def solve_with_rules(
    device: Device,
    term: DataTerm,
    constraints: Shorts,
    spacing: tuple[float, ...],
    terms: Terms,
    tolerance: float,
    control: Control,
    start: State | None,
) -> Solution:
    """Relax, round in one way or two, repair what is left, and keep the better labels."""
    costs, counted = obey_strokes(device, terms, term.costs, constraints)
    typical = _typical_difference(device, term.costs)
    problem = Problem.from_volumes(
        device, costs, term.edge_weights, term.smoothness, constraints, spacing, typical / _LARGEST_FORCE
    )
    fines = np.where(np.isinf(terms.penalties), 0, terms.penalties / term.sharpness)
    terms = replace(terms, penalties=terms.penalties / term.sharpness / problem.scale)
    relaxation = started(problem, terms, counted, max(typical / problem.scale, 1.0), control.part(0, 0.3), start)
    relaxation.run(tolerance, control.part(0.3, 0.8))
    history = list(relaxation.history)

    candidates = []
    if fines.any():
        # Where every pair of labels has a price, u spreads thinly over many along their borders, and leaning on it
        # leaves specks. Fixing the sure pixels, and solving again against those alone, does not.
        indices = rounded(relaxation.state, SURE)
        sure = (indices < len(costs)) & (constraints != OUTSIDE)
        fined = costs + Labelled(device, terms, indices, sure).conflicts(fines)
        fixed = device.xp.where(sure & (constraints == FREE), indices + FIXED, constraints)
        rest = Problem.from_volumes(device, fined, term.edge_weights, term.smoothness, fixed, spacing)
        candidates.append(rounded(minimise(rest, tolerance, control.part(0.8, 0.85)).state))
    relaxation.harden(control.part(0.85, 0.95))
    candidates.append(rounded(relaxation.state))

    def finished(candidate: Shorts) -> Solution:
        indices, unrepaired = repaired(device, terms, costs, counted, candidate)
        found = Labelled(device, terms, indices, constraints != OUTSIDE).violations()
        energy = (
            energy_of(problem, indices) + float(sum(fines[rule] * len(found[rule]) for rule in found)) / problem.scale
        )
        violations = [(terms.rules[rule], places) for rule, places in found.items()]
        return Solution(problem, relaxation.state, history, indices, energy, violations, unrepaired)

    return min(map(finished, candidates), key=lambda solution: (solution.unrepaired, solution.energy))


def _typical_difference(device: Device, costs: Floats) -> float:
    """The median by which a pixel's second label is dearer than its first, where it is."""
    flat = costs.reshape(len(costs), -1)
    sample = np.sort(device.to_host(flat[:, :: flat.shape[1] // 1000 | 1]), axis=0)
    with np.errstate(invalid="ignore"):
        differences = sample[1] - sample[0]
    differences = differences[np.isfinite(differences) & (differences > 0)]
    return float(np.median(differences)) if differences.size else 0.0
