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
from napari_scribbleseg.solver.rules.relaxation import started
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.solution import Solution

_LARGEST_FORCE = 4.0  # The problem is scaled to keep to this, so that coarser levels do not cap typical costs.
_GOOD_ENOUGH = 1.05  # Labels within this factor of the dual energy need no second rounding.
_SURE = 0.6, 0.99  # The other roundings fix the pixels whose largest u is above these.
_DETERRENT = 1000.0  # Stands in for a hard rule's penalty.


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
    """Relax, round, and repair what is left. If that may be far from the best, try other roundings."""
    costs, counted = obey_strokes(device, terms, term.costs, constraints)
    typical = _typical_difference(device, term.costs)
    problem = Problem.from_volumes(
        device, costs, term.edge_weights, term.smoothness, constraints, spacing, typical / _LARGEST_FORCE
    )
    terms = replace(terms, penalties=terms.penalties / term.sharpness / problem.scale)
    relaxation = started(problem, terms, counted, max(typical / problem.scale, 1.0), control.part(0, 0.3), start)
    relaxation.run(tolerance, control.part(0.3, 0.8))
    history = relaxation.history

    partial_roundings = [rounded(relaxation.state, above) for above in _SURE]
    relaxation.harden(control.part(0.8, 1))
    silent = Control(cancel=control.cancel)

    def around(sure: Shorts) -> Shorts:
        """Fix the sure pixels, and solve again against those alone.

        Where every pair of labels has a price, u spreads thinly over many along their borders. Leaning on it leaves
        specks there, and this does not.
        """
        is_sure = (sure < len(costs)) & (constraints != OUTSIDE)
        prices = np.minimum(terms.penalties, _DETERRENT) * problem.scale
        priced = costs + Labelled(device, terms, sure, is_sure).conflicts(prices)
        fixed = device.xp.where(is_sure & (constraints == FREE), sure + FIXED, constraints)
        rest = Problem.from_volumes(device, priced, term.edge_weights, term.smoothness, fixed, spacing)
        return rounded(minimise(rest, tolerance, silent).state)

    firm = replace(terms, penalties=np.where(relaxation.is_firm, np.inf, terms.penalties))

    def finished(candidate: Shorts) -> Solution:
        indices, unrepaired = repaired(device, firm, costs, counted, candidate, silent)
        found = Labelled(device, terms, indices, constraints != OUTSIDE).violations()
        fines = [terms.penalties[rule] * len(found[rule]) for rule in found if rule not in terms.hard]
        energy = energy_of(problem, indices) + float(sum(fines))
        violations = [(terms.rules[rule], places) for rule, places in found.items()]
        return Solution(problem, relaxation.state, history, indices, energy, violations, unrepaired)

    solutions = [finished(rounded(relaxation.state))]
    if solutions[0].unrepaired or solutions[0].energy > _GOOD_ENOUGH * history[-1].dual:
        solutions += [finished(around(sure)) for sure in partial_roundings]
    return min(solutions, key=lambda solution: (solution.unrepaired, solution.energy))


def _typical_difference(device: Device, costs: Floats) -> float:
    """The median by which a pixel's second label is dearer than its first, where it is."""
    flat = costs.reshape(len(costs), -1)
    sample = np.sort(device.to_host(flat[:, :: flat.shape[1] // 1000 | 1]), axis=0)
    with np.errstate(invalid="ignore"):
        differences = sample[1] - sample[0]
    differences = differences[np.isfinite(differences) & (differences > 0)]
    return float(np.median(differences)) if differences.size else 0.0
