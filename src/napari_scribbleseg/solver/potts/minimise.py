"""Decides where and how long to iterate."""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.potts.iteration import Iteration
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.pyramid import coarsened, inherited
from napari_scribbleseg.solver.potts.state import ABSENT, State
from napari_scribbleseg.solver.potts.survey import GAP, Survey

MOST_ITERATIONS = 20_000
_COARSEST_TILES = 16
_COARSE_TOLERANCE = 0.002  # A finer answer to a coarser problem is no better a start.
_NEGLECTED = 0.3  # The share of the tolerance that is left to tiles that stand still.
_STALLED = 0.8  # After a round that leaves more of the gap than this, no tile stops working.
_SHORTEST_ROUND, _ROUND_GROWTH = 10, 0.3
_ROUND_WORK = 40_000  # Tile iterations, for each of a device's width, between two chances to cancel.


class Check(NamedTuple):
    """The relaxed problem's two energies after some iterations."""

    iterations: int
    primal: float
    dual: float


def minimise(
    problem: Problem, tolerance: float, control: Control, start: State | None = None
) -> tuple[State, Survey, list[Check]]:
    """Iterate, from `start` or from coarse to fine, until the gap is at most `tolerance` times the energy."""
    if start is not None and start.tiling != problem.tiling:
        start = None
    if start is None and problem.tiling.size > _COARSEST_TILES:
        start, _, _ = minimise(coarsened(problem), max(tolerance, _COARSE_TOLERANCE), control.part(0, 0.3))
        control = control.part(0.3, 1)
    state = State(problem) if start is None else inherited(start, problem)
    del start
    survey, iteration = Survey(problem, state), Iteration(problem, state)
    changed = problem.device.xp.ones(problem.tiling.size, bool)
    working, done, former_gap = ~changed, 0, math.inf
    history = []
    while True:
        energy, gap = survey.update(changed)
        history.append(Check(done, energy, energy - gap))
        if gap <= tolerance * energy or done >= MOST_ITERATIONS:
            return state, survey, history
        control.report(done / (done + 5 * _SHORTEST_ROUND))
        needy = _needy_tiles(state, survey, _NEGLECTED * tolerance * (energy - gap))
        working = needy | working if gap > _STALLED * former_gap else needy
        state.activate(working[:, None] & (survey.wanted | (state.slots != ABSENT)))
        tiles = problem.device.xp.flatnonzero(working)
        count = max(min(int(done * _ROUND_GROWTH), _ROUND_WORK * problem.device.width // len(tiles)), _SHORTEST_ROUND)
        iteration.run(working, tiles, count)
        changed, done, former_gap = problem.tiling.dilated(working), done + count, gap


def _needy_tiles(state: State, survey: Survey, spare: float) -> NDArray[Any]:
    """All tiles but those with the smallest gaps, which sum to `spare`, and their unsettled neighbours."""
    xp, gaps = state.device.xp, survey.sums[:, GAP]
    ordered = xp.sort(gaps)
    needy = gaps >= ordered[(xp.cumsum(ordered[:-1]) <= spare).sum()]
    unsettled = state.unsettled | survey.wanted.any(axis=1)
    grown: NDArray[Any] = needy | state.tiling.dilated(needy) & unsettled
    return grown
