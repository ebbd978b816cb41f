"""The Potts model and the rules as one convex problem."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.lanes import Bytes, Doubles
from napari_scribbleseg.solver.potts.descent import SHORTEST_ROUND, Descent, is_worth_coarsening
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.pyramid import coarsened
from napari_scribbleseg.solver.potts.state import State, U
from napari_scribbleseg.solver.rules.couplings import Couplings
from napari_scribbleseg.solver.rules.fields import Fields
from napari_scribbleseg.solver.rules.pressure import Pressure
from napari_scribbleseg.solver.rules.probing import Prober
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.tiles import TILE

_WHOLE = 0.75  # A pixel whose largest u is above this has made up its mind.
_COARSE_TOLERANCE, _COARSE_ITERATIONS = 0.05, 100
_FIRM, _HARD_PRICE = 100.0, 0.5  # In units of the force.
_WAITING = 0.15  # The share of the uncovered breaches, the smallest, that gets no coupling yet. Most go by themselves.
_ROUGH = 0.2  # A start with a greater gap than this does not show yet where rules bind.
_FIRST_PACE, _PACES, _PACE_CHANGE = 0.3, (0.1, 5.0), 1.5
_LEANS = 0.5, 2.0, 8.0  # In units of the force.


class Relaxation(Descent):
    """A descent on costs that the rules' multipliers press on.

    `force` is a typical difference between costs. A breach of a hard rule has no price, so the primal energy counts it
    at its multipliers plus a part of the force: the gap then closes only as the breaches vanish. So too for a
    huge penalty, which times the rounding errors of u would keep the gap open.
    """

    _longest_round = 30  # New couplings come only between rounds.

    def __init__(
        self, problem: Problem, terms: Terms, counted: Bytes, force: float, start: State | None, couplings: Couplings
    ) -> None:
        pressed = problem.device.empty(*problem.costs.shape)
        pressed[...] = problem.costs
        super().__init__(replace(problem, costs=pressed), start)
        self.couplings = couplings
        self.is_exact = True
        """Whether the gap is checked at all offsets before it is believed."""
        self._costs, self._terms, self._force, self._pace = problem.costs, terms, force, _FIRST_PACE
        self.is_firm = terms.penalties > _FIRM * force
        """For each rule, whether it is hard or as good as hard."""
        self._prices = np.where(self.is_firm, _HARD_PRICE * force, terms.penalties)
        self._fields = Fields(terms, self.state, counted)
        self._prober = Prober(terms, self._fields, problem.tiling)
        self._press_anew()

    def harden(self, control: Control) -> None:
        """Make u whole, by leaning the costs ever more towards the labels that lead, and iterating.

        Rules make the relaxation loose: two labels that must keep apart can both be one half along their border.
        """
        true_costs, self._costs = self._costs, self._costs.copy()
        for turn, lean in enumerate(_LEANS):
            control.report(turn / len(_LEANS))
            tiles = self.problem.device.xp.flatnonzero(self.state.unsettled)
            u = self.state.pool[:, U : U + TILE][self.state.slots[tiles]]
            if not (u.max(axis=1) <= _WHOLE).any():
                return
            self.problem.costs[tiles] = self._costs[tiles] = true_costs[tiles] + lean * self._force * (1 - u)
            self._changed[tiles] = True
            self._press_anew()
            self._measure(tolerance=0)
            self._round(self.state.unsettled | self._pressure.tiles, SHORTEST_ROUND)

    def _press_anew(self) -> None:
        steps = self._pace * np.minimum(self._terms.penalties, self._force)
        self._pressure = Pressure(
            self.couplings, self._terms, steps, self._fields, self.state, self._costs, self.problem.costs
        )
        self._pressure.press()

    def _measure(self, tolerance: float) -> tuple[float, float]:
        pressed_energy, self._potts_gap = super()._measure(tolerance)
        self._fields.update(self._changed)
        found = self._findings = self._prober.probe(self.couplings)
        is_firm = self.is_firm[found.rules]
        self._rule_gaps = self._prices[found.rules] * found.breaches + is_firm * found.pressed_breaches - found.work
        lagrangian = pressed_energy - float(found.multipliers.sum())
        dual = max(lagrangian - self._potts_gap, 0)
        energy = max(lagrangian + float(self._rule_gaps.sum()), dual)
        if self.is_exact and energy - dual <= tolerance * energy:
            energy += float(self._prices @ self._prober.missed_breaches(found))
        return energy, energy - dual

    def _needy_tiles(self, gaps: Doubles, spare: float) -> NDArray[Any]:
        rule_gaps = np.bincount(self._findings.tiles, self._rule_gaps, len(gaps))
        return super()._needy_tiles(gaps + self.problem.device.xp.asarray(rule_gaps), spare)

    def _round(self, working: NDArray[Any], wished: int) -> int:
        """First renew the couplings, and quicken their steps if the rules' part of the gap lags behind."""
        if len(self.history) > 2:
            lag = math.sqrt(max(self._rule_gaps.sum(), 0) / (self._potts_gap or 1e-30))
            self._pace = float(np.clip(self._pace * np.clip(lag, 1 / _PACE_CHANGE, _PACE_CHANGE), *_PACES))
        found = self._findings
        worth = found.gains * self._prices[found.rules]
        order = np.argsort(worth, kind="stable")
        taken = order[np.cumsum(worth[order]) > _WAITING * worth.sum()]
        if len(self.history) == 1 and self._potts_gap > _ROUGH * self.history[0].primal:
            taken = taken[:0]
        self.couplings = self.couplings.renewed(found.tiles[taken], found.rules[taken], found.offsets[taken])
        self._press_anew()
        return super()._round(working, wished)

    def _advance(self, iterations: int) -> None:
        self._pressure.shorten(self._iteration.primal_steps)
        self._pressure.press()
        for left in reversed(range(iterations)):
            self._iteration.run(1, over_relaxed=min(left, 1))
            self._pressure.step(self._working, last=not left)
        self._pressure.press()
        self._changed |= self._pressure.tiles


def started(
    problem: Problem, terms: Terms, counted: Bytes, force: float, control: Control, start: State | None = None
) -> Relaxation:
    """A relaxation that starts from `start`, or else from rough answers to ever finer problems."""
    if start is not None or not is_worth_coarsening(problem):
        return Relaxation(problem, terms, counted, force, start, Couplings.none(problem.tiling))
    coarse = coarsened(problem)
    factors = np.where(np.less(coarse.tiling.shape, problem.tiling.shape), 2, 1)
    thinned = counted[tuple(slice(None, None, factor) for factor in factors)].copy()
    rough = started(coarse, terms.coarsened(factors), thinned, force, control.part(0, 0.3))
    rough.is_exact = False
    rough.run(_COARSE_TOLERANCE, control.part(0.3, 1), _COARSE_ITERATIONS)
    return Relaxation(problem, terms, counted, force, rough.state, rough.couplings.refined(problem.tiling, factors))
