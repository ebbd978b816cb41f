"""Rules against independent answers."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
from napari_scribbleseg.solver import Rule, rules_from_matrix, solve
from phantoms import noisy_costs, random_problem, voronoi

pytestmark = pytest.mark.usefixtures("deep_pyramid")

TOUCHING = oracles.offsets_of(np.ones((3, 3)))
HOOK = [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [0, 1, 0, 0, 1]]
MATRIX = [[0, 0.3, 2, 0], [0.3, 0, 0.1, 1], [2, 0.1, 0, 0.5], [0, 1, 0.5, 0]]

PROBLEMS = {
    "touching": ((18, 21), [(Rule(1, (2, 3), penalty=0.7), TOUCHING)]),
    "hard": ((18, 21), [(Rule(1, 2), TOUCHING), (Rule((3, 4), 2, footprint=HOOK), oracles.offsets_of(HOOK))]),
    "matrix": ((12, 19), [(rule, TOUCHING) for rule in rules_from_matrix(MATRIX)]),
    "line": ((35, 9), [(Rule((1, 2), (3, 4), direction=(-1, 0), within=math.inf), [(-n, 0) for n in range(1, 35)])]),
    "sampled ball": ((11, 20), [(Rule(2, 1, within=7, penalty=0.2), oracles.ball(7, (1, 1)))]),
    "coarse to fine": ((40, 100), [(Rule(3, 1, direction=(0, 1), within=4, penalty=1), [(0, n) for n in range(1, 5)])]),
    "3D": ((5, 6, 18), [(Rule(1, (2, 4), within=1.5, penalty=1), oracles.ball(1.5, (1, 1, 1)))]),
}


def true_energies(labellings, rules, **problem):
    energies = oracles.energies(labellings, **problem)
    for rule, offsets in rules:
        counts = oracles.breaking(labellings, rule, offsets).reshape(len(labellings), -1).sum(axis=1)
        energies += np.where(counts > 0, rule.penalty, 0) * counts
    return energies


@pytest.mark.parametrize("name", PROBLEMS)
def test_relaxed_energy_is_that_of_cvxpy(name):
    cp = pytest.importorskip("cvxpy")
    shape, rules = PROBLEMS[name]
    problem = random_problem(shape, 4, seed=4)
    problem["costs"] -= problem["costs"].min(axis=0)
    del problem["spacing"], problem["scribbles"]
    u, objective, constraints = oracles.relaxed_program(**problem)
    for rule, offsets in rules:
        term, more = oracles.rule_program(u, shape, rule, offsets, problem["mask"])
        objective, constraints = objective + term, constraints + more
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)

    result = solve(**problem, rules=[rule for rule, _ in rules], tolerance=1e-4)

    assert solve(**problem, tolerance=1e-4).history[-1].primal < 0.997 * optimum  # The rules bind.
    assert result.converged
    assert result.history[-1].primal == pytest.approx(optimum, rel=1e-3)
    assert max(check.dual for check in result.history) <= optimum * (1 + 1e-5)
    del problem["smoothness"]
    assert result.energy == pytest.approx(true_energies([result.labels], rules, **problem, smoothness=1.5)[0], rel=1e-5)


def integer_optimum(costs, smoothness, rules):
    """By a mixed integer linear program, in which each pixel takes one triple: its label and its next neighbours'."""
    import cvxpy as cp

    count, *shape = costs.shape
    triples = np.array(list(itertools.product(range(count), repeat=3)))
    indicators = triples[:, :, None] == np.arange(count)
    perimeters = np.hypot(*(indicators[:, side] != indicators[:, 0] for side in (1, 2))).astype(float).sum(axis=1)
    u = cp.Variable((math.prod(shape), count), boolean=True)
    chosen = cp.Variable((u.shape[0], len(triples)), nonneg=True)
    constraints = [cp.sum(u, axis=1) == 1]
    for side, step in enumerate([(0, 0), (1, 0), (0, 1)]):
        after = np.ravel_multi_index(tuple((np.argwhere(np.ones(shape)) + step).T), shape, mode="clip")
        constraints.append(chosen @ indicators[:, side].astype(float) == u[after])
    objective = cp.sum(cp.multiply(costs.reshape(count, -1).T, u)) + smoothness / 2 * cp.sum(chosen @ perimeters)
    for rule, offsets in rules:
        term, more = oracles.rule_program(u, shape, rule, offsets)
        objective, constraints = objective + term, constraints + more
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.HIGHS)


SMALL_RULES = [
    [(Rule(1, 3), TOUCHING)],
    [(Rule(1, 2, penalty=1), TOUCHING)],
    [(Rule(3, 1, within=2), oracles.ball(2, (1, 1)))],
    [(Rule(2, (1, 3), direction=(1, 0), within=3, penalty=0.5), [(n, 0) for n in (1, 2, 3)])],
]


@pytest.mark.parametrize("rules", SMALL_RULES)
@pytest.mark.parametrize("seed", range(6))
def test_labels_are_within_five_percent_of_an_integer_program(rules, seed):
    pytest.importorskip("cvxpy")
    rng = np.random.default_rng(seed)
    costs = noisy_costs(voronoi((8, 9), 3, rng), rng)
    costs -= costs.min(axis=0)
    optimum = integer_optimum(costs, 0.5, rules)
    result = solve(costs, smoothness=0.5, rules=[rule for rule, _ in rules])
    assert optimum * (1 - 1e-3) <= result.energy <= 1.05 * optimum


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), rules=st.sampled_from(SMALL_RULES), tolerance=st.sampled_from([0.5, 1e-2, 1e-4]))
def test_bound_covers_the_true_excess(seed, rules, tolerance):
    costs = np.random.default_rng(seed).random((3, 3, 3))
    optimum = true_energies(oracles.all_labellings(3, (3, 3)), rules, costs=costs, smoothness=0.2).min()
    result = solve(costs, smoothness=0.2, rules=[rule for rule, _ in rules], tolerance=tolerance)
    assert -1e-5 <= result.energy - optimum <= result.bound * (result.energy - costs.min(axis=0).sum()) + 1e-5
