"""What the solvers with and without rules have found."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_scribbleseg.solver.kernels.lanes import Ints, Shorts
from napari_scribbleseg.solver.potts.descent import Check
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.state import State
from napari_scribbleseg.solver.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class Solution:
    """In the solver's terms. Energies come before the problem's scale and offset."""

    problem: Problem
    state: State
    history: list[Check]
    indices: Shorts
    energy: float
    violations: Sequence[tuple[Rule, Ints]] = ()
    """Each broken rule, and the flat places in the volume that break it."""
    unrepaired: int = 0
    """The pixels that break hard rules although no conflict between strokes forces them to."""
