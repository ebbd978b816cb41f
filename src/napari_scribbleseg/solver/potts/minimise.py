"""Decides where and how long to iterate."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.potts.iteration import Iteration
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.pyramid import coarsened, inherited
from napari_scribbleseg.solver.potts.state import ABSENT, FIRST_OWN, State
from napari_scribbleseg.solver.potts.survey import GAP, Survey

TUNE = dict(coarsest=16, first=8, neglect=0.3, coarse_tol=1.0, grow=0.3, dilate=1, stall=0.8, log=0)
STATS = dict(work=0, rounds=0, its=0)
_MOST_ITERATIONS = 20_000


class Check(NamedTuple):
    """The two energies after some iterations."""

    iterations: int
    primal: float
    dual: float


def minimise(
    problem: Problem, tolerance: float, control: Control, start: State | None = None
) -> tuple[State, Survey, list[Check]]:
    """Iterate until the gap is at most `tolerance` times the energy."""
    if start is not None and start.tiling != problem.tiling:
        start = None
    if start is None and problem.tiling.size > TUNE["coarsest"]:
        coarse = coarsened(problem)
        start = minimise(coarse, tolerance * (TUNE["coarse_tol"] if problem.scale != 1 else 1), control.part(0, 0.3))[0]
        control = control.part(0.3, 1)
    state = State(problem) if start is None else inherited(start, problem)
    xp, tiling = problem.device.xp, problem.tiling
    survey, iteration = Survey(problem, state), Iteration(problem, state)
    changed = xp.ones(tiling.size, bool)
    working = ~changed
    history, done, former = [], 0, math.inf
    while True:
        energy, gap = survey.update(changed)
        history.append(Check(done, energy, energy - gap))
        if TUNE["log"]:
            print(
                tiling.shape,
                done,
                "E %.2f gap %.4f" % (energy, gap / energy),
                int(working.sum()),
                "/",
                tiling.size,
                state.used,
            )
        if gap <= tolerance * energy or done >= _MOST_ITERATIONS:
            return state, survey, history
        control.report(done / (done + 50))
        gaps = survey.sums[:, GAP]
        ordered = xp.sort(gaps)
        neglected = int((xp.cumsum(ordered) <= TUNE["neglect"] * tolerance * max(energy - gap, 0)).sum())
        needy = gaps >= max(float(ordered[min(neglected, tiling.size - 1)]), 1e-30)
        if TUNE["dilate"]:
            needy |= tiling.dilated(needy) & ((state.slots >= FIRST_OWN) | survey.wanted).any(axis=1)
        working = needy | working if gap > TUNE["stall"] * former else needy
        former = gap
        state.activate(working[:, None] & (survey.wanted | (state.slots != ABSENT)))
        count = max(TUNE["first"], int(done * TUNE["grow"]))
        iteration.run(working, count)
        STATS["work"] += count * int((state.slots[working] >= FIRST_OWN).sum())
        STATS["rounds"] += 1
        done += count
        changed = tiling.dilated(working)
