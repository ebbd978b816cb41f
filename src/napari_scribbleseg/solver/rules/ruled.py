"""A solve with rules, from the costs to labels that keep them."""

from dataclasses import replace

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Shorts
from napari_scribbleseg.solver.potts.problem import OUTSIDE, Problem
from napari_scribbleseg.solver.potts.rounding import energy_of, rounded
from napari_scribbleseg.solver.potts.state import State
from napari_scribbleseg.solver.rules.enforcement import obey_strokes, repaired
from napari_scribbleseg.solver.rules.relaxation import relax
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.rules.violations import broken
from napari_scribbleseg.solver.solution import Solution

TUNE = dict(largest=4.0)


def solve_with_rules(
    device: Device, term: DataTerm, constraints: Shorts, spacing: tuple[float, ...], terms: Terms, tolerance: float, control: Control, start: State | None,
) -> Solution:
    """Relax, make u whole, and repair what is left."""
    costs, counted = obey_strokes(device, terms, term.costs, constraints)
    typical = _typical_difference(device, term.costs)
    problem = Problem.from_volumes(device, costs, term.edge_weights, term.smoothness, constraints, spacing, typical / TUNE["largest"])
    terms = replace(terms, penalties=terms.penalties / term.sharpness / problem.scale)
    force = max(typical / problem.scale, 1.0)
    relaxation = relax(problem, terms, counted, force, tolerance, control.part(0, 0.8), start)
    history = list(relaxation.history)
    relaxation.harden(tolerance, control.part(0.8, 0.95))
    indices, holds = repaired(device, terms, costs, counted, rounded(relaxation.state))
    found = dict(broken(device, terms, indices, constraints != OUTSIDE))
    fines = sum(terms.penalties[rule] * len(places) for rule, places in found.items() if not terms.rules[rule].is_hard)
    violations = [(terms.rules[rule], found[rule]) for rule in sorted(found)]
    return Solution(problem, relaxation.state, history, indices, energy_of(problem, indices) + float(fines), violations, holds)


def _typical_difference(device: Device, costs: Floats) -> float:
    """The median by which a pixel's second label is dearer than its first, where it is."""
    flat = costs.reshape(len(costs), -1)
    sample = np.sort(device.to_host(flat[:, :: flat.shape[1] // 1000 | 1]), axis=0)
    with np.errstate(invalid="ignore"):
        differences = sample[1] - sample[0]
    differences = differences[np.isfinite(differences) & (differences > 0)]
    return float(np.median(differences)) if differences.size else 0.0
