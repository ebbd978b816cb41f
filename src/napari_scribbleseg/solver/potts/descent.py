"""Decides where and how long to iterate."""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.lanes import Doubles
from napari_scribbleseg.solver.potts.iteration import Iteration
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.pyramid import coarsened, inherited
from napari_scribbleseg.solver.potts.state import ABSENT, State
from napari_scribbleseg.solver.potts.survey import GAP, Survey

MOST_ITERATIONS = 20_000
_COARSEST_TILES = 80
_COARSE_TOLERANCE = 0.04  # A finer answer to a coarser problem is no better a start.
SHORTEST_ROUND = 10
_ROUND_GROWTH = 0.3
_ROUND_WORK = 40_000  # Tile iterations, for each of a device's width, between two chances to cancel.
_NEGLECTED = 0.3  # The share of the tolerance that is left to tiles that stand still.
_STALLED = 0.8  # After a round that leaves more of the gap than this, no tile stops working.
_PATIENCE, _STUCK = 600, 0.9


class Check(NamedTuple):
    """The relaxed problem's two energies after some iterations."""

    iterations: int
    primal: float
    dual: float


class Descent:
    """Works on a problem in rounds: measure the gap, choose the tiles that hold it, and iterate there."""

    _longest_round = MOST_ITERATIONS

    def __init__(self, problem: Problem, start: State | None) -> None:
        self.problem = problem
        self.state = State(problem) if start is None else inherited(start, problem)
        self.history: list[Check] = []
        self._survey, self._iteration = Survey(problem, self.state), Iteration(problem, self.state)
        self._changed = problem.device.xp.ones(problem.tiling.size, bool)
        self._working = ~self._changed

    def run(self, tolerance: float, control: Control, most_iterations: int = MOST_ITERATIONS) -> None:
        """Iterate until the gap is at most `tolerance` times the energy, or no longer falls."""
        done, former_gap = 0, math.inf
        while True:
            energy, gap = self._measure(tolerance)
            self.history.append(Check(done, energy, energy - gap))
            if gap <= tolerance * energy or done >= most_iterations or self._is_stuck():
                return
            control.report(done / (done + 5 * SHORTEST_ROUND))
            needy = self._needy_tiles(self._survey.sums[:, GAP], _NEGLECTED * tolerance * (energy - gap))
            done += self._round(
                needy | self._working if gap > _STALLED * former_gap else needy, int(done * _ROUND_GROWTH)
            )
            former_gap = gap

    def _is_stuck(self) -> bool:
        """Whether the second half of many iterations brought next to nothing, as when rules cannot hold."""
        done = self.history[-1].iterations
        if done < _PATIENCE:
            return False
        gaps = [(n, primal - dual) for n, primal, dual in self.history]
        return min(gap for _, gap in gaps) > _STUCK * min(gap for n, gap in gaps if 2 * n <= done)

    def _measure(self, tolerance: float) -> tuple[float, float]:
        """The energy and the gap. They need be exact only if they meet the tolerance."""
        return self._survey.update(self._changed)

    def _needy_tiles(self, gaps: Doubles, spare: float) -> NDArray[Any]:
        """All tiles but those with the smallest gaps, which sum to `spare`, and their unsettled neighbours."""
        xp = self.problem.device.xp
        ordered = xp.sort(gaps)
        needy = gaps >= ordered[(xp.cumsum(ordered[:-1]) <= spare).sum()]
        unsettled = self.state.unsettled | self._survey.wanted.any(axis=1)
        grown: NDArray[Any] = needy | self.problem.tiling.dilated(needy) & unsettled
        return grown

    def _round(self, working: NDArray[Any], wished: int) -> int:
        """Iterate on these tiles about as often as wished, and say how often."""
        self.state.activate(working[:, None] & (self._survey.wanted | (self.state.slots != ABSENT)))
        self._working, self._changed = working, self.problem.tiling.dilated(working)
        affordable = _ROUND_WORK * self.problem.device.width // self._iteration.work_on(working)
        iterations = max(min(wished, affordable, self._longest_round), SHORTEST_ROUND)
        self._advance(iterations)
        return iterations

    def _advance(self, iterations: int) -> None:
        self._iteration.run(iterations, over_relaxed=iterations - 1)


def is_worth_coarsening(problem: Problem) -> bool:
    """Whether iterations take longer than setting up a coarser problem would."""
    return problem.tiling.size > _COARSEST_TILES


def minimise(problem: Problem, tolerance: float, control: Control, start: State | None = None) -> Descent:
    """Solve the relaxed problem, from `start` or else from coarse to fine."""
    if start is None and is_worth_coarsening(problem):
        start = minimise(coarsened(problem), max(tolerance, _COARSE_TOLERANCE), control.part(0, 0.3)).state
        control = control.part(0.3, 1)
    descent = Descent(problem, start)
    del start
    descent.run(tolerance, control)
    return descent
