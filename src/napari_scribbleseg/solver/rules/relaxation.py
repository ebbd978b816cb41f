"""The Potts model and the rules as one convex problem."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.lanes import Bytes, Doubles
from napari_scribbleseg.solver.potts.descent import COARSE_TOLERANCE, COARSEST_TILES, Descent
from napari_scribbleseg.solver.potts.problem import Problem
from napari_scribbleseg.solver.potts.pyramid import coarsened
from napari_scribbleseg.solver.potts.state import FIRST_OWN, State, U
from napari_scribbleseg.solver.rules.couplings import Couplings
from napari_scribbleseg.solver.rules.fields import Fields
from napari_scribbleseg.solver.rules.pressure import Pressure
from napari_scribbleseg.solver.rules.probing import Findings, Prober
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.tiles import TILE

TUNE = dict(log=0, price=1.0, coarse=0.02, lean=(0.1,0.3,1,3), lean_its=10, lean_tol=0.0)


class Relaxation(Descent):
    """A descent on costs that the rules' multipliers press on.

    `force` is a typical difference between costs. It sets the multipliers' steps. A breach of a hard rule has no price,
    so the primal energy counts it at its multipliers plus `force`: the gap then closes only as the breaches vanish.
    """

    def __init__(self, problem: Problem, terms: Terms, counted: Bytes, force: float, start: State | None, couplings: Couplings) -> None:
        costs = problem.device.empty(*problem.costs.shape)
        costs[...] = problem.costs
        super().__init__(replace(problem, costs=costs), start)
        self.couplings = couplings
        self._base = self._true_costs = problem.costs
        self._terms, self._force = terms, force
        self._fields = Fields(terms, self.state, counted)
        self._prober = Prober(terms, self._fields, problem.tiling)
        self._plain_steps = self._iteration.primal_steps.copy()
        self._pressure = self._new_pressure()
        self._pressure.press()

    def harden(self, tolerance: float, control: Control) -> None:
        """Make u whole, by leaning the costs ever more towards the labels that lead and solving again.

        Rules make the relaxation loose: two labels that must keep apart can both be one half along their border.
        """
        for turn, lean in enumerate(TUNE["lean"]):
            control.report(turn / len(TUNE["lean"]))
            u = self.state.pool[:, U : U + TILE][self.state.slots]
            if TUNE["log"]: print("fractional", int((u.max(axis=1) < 0.75).sum()))
            if u.max(axis=1).min() > 0.75:
                return
            self._base = self._true_costs + lean * self._force * (1 - u)
            self.problem.costs[...] = self._base
            self._pressure = self._new_pressure()
            self._pressure.press()
            self._changed[...] = True
            self.run(tolerance * TUNE["lean_tol"], Control(cancel=control.cancel), TUNE["lean_its"])

    def _new_pressure(self) -> Pressure:
        return Pressure(self.couplings, self._terms, self._fields, self.state, self._base, self.problem.costs, self._force)

    def _measure(self, tolerance: float) -> tuple[float, float]:
        pressed_energy, gap = super()._measure(tolerance)
        self._fields.update(self._changed)
        found = self._findings = self._prober.probe(self.couplings)
        lagrangian = pressed_energy - found.multipliers
        dual = max(lagrangian - gap, 0)
        energy = lagrangian - found.work + self._price(found, found.breaches)
        if energy - dual <= tolerance * energy:
            energy = lagrangian - found.work + self._price(found, self._prober.exact_breaches(found))
        if TUNE["log"]: print(self.problem.tiling.shape, len(self.history) and self.history[-1][0], "E %.1f D %.1f tvgap %.1f breach %.1f" % (energy, dual, gap, found.breaches.sum()), len(self.couplings.tiles), len(found.missing[0]), self.state.used)
        return max(energy, 0), max(energy - dual, 0)

    def _price(self, found: Findings, breaches: Doubles) -> float:
        prices = np.where(np.isinf(self._terms.penalties), TUNE["price"] * self._force, self._terms.penalties)
        return float(prices @ breaches) + found.priced_breaches

    def _needy_tiles(self, spare: float) -> NDArray[Any]:
        self.couplings = self.couplings.renewed(*self._findings.missing)
        self._pressure = self._new_pressure()
        needy: NDArray[Any] = super()._needy_tiles(spare) | self._pressure.tiles
        return needy

    def _advance(self, iterations: int) -> None:
        self._iteration.primal_steps[...] = self._plain_steps
        self._pressure.shorten(self._iteration.primal_steps)
        self._pressure.press()
        for left in reversed(range(iterations)):
            self._iteration.run(1, over_relaxed=min(left, 1))
            self._pressure.step(last=not left)


def relax(problem: Problem, terms: Terms, counted: Bytes, force: float, tolerance: float, control: Control, start: State | None = None) -> Relaxation:
    """Solve the relaxed problem, from `start` or else from coarse to fine."""
    couplings = Couplings.none(problem.tiling)
    if start is None and problem.tiling.size > COARSEST_TILES:
        coarse = coarsened(problem)
        factors = np.where(np.less(coarse.tiling.shape, problem.tiling.shape), 2, 1)
        thinned = counted[tuple(slice(None, None, factor) for factor in factors)].copy()
        solved = relax(coarse, terms.coarsened(factors), thinned, force, max(tolerance, TUNE["coarse"]), control.part(0, 0.3))
        start, couplings, control = solved.state, solved.couplings.refined(problem.tiling, factors), control.part(0.3, 1)
        del solved
    relaxation = Relaxation(problem, terms, counted, force, start, couplings)
    relaxation.run(tolerance, control)
    return relaxation
