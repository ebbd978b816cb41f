from threading import Event

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
from napari_scribbleseg.solver import Cancelled, solve
from phantoms import noisy_costs, random_problem, voronoi

pytestmark = pytest.mark.usefixtures("deep_pyramid")

SIZES = [((20, 37), 2), ((35, 19), 4), ((70, 66), 3), ((1, 50), 3), ((6, 9, 18), 3), ((3, 18, 7), 5)]


def energy_of(labels, problem):
    return oracles.energies([labels], **{key: value for key, value in problem.items() if key != "scribbles"})[0]


@pytest.mark.parametrize(("shape", "labels"), SIZES)
def test_relaxed_energy_is_that_of_cvxpy(shape, labels):
    cp = pytest.importorskip("cvxpy")
    problem = random_problem(shape, labels, seed=1)
    problem["costs"] -= problem["costs"].min(axis=0)
    if 1 in shape:
        problem["spacing"] = None
    _, objective, constraints = oracles.relaxed_program(**problem)
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)

    result = solve(**problem, tolerance=1e-5)

    assert result.converged
    assert result.history[-1].primal == pytest.approx(optimum, rel=1e-3)
    slack = 1e-5 * abs(optimum)
    assert all(check.dual - slack <= optimum <= check.primal + slack for check in result.history)


@pytest.mark.parametrize(("shape", "labels"), [*SIZES[:3], *SIZES[4:], ((20, 40, 50), 3), ((90, 130), 40)])
def test_energy_is_that_of_the_labels_and_constraints_hold(shape, labels):
    problem = random_problem(shape, labels, seed=2)
    result = solve(**problem)
    marked = (problem["scribbles"] > 0) & problem["mask"]
    assert result.energy == pytest.approx(energy_of(result.labels, problem), rel=1e-5)
    assert np.array_equal(result.labels[marked], problem["scribbles"][marked])
    assert np.array_equal(result.labels > 0, problem["mask"])
    assert result.gap <= 0.01


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([((3, 3), 3), ((3, 4), 2), ((2, 2, 2), 3)]),
    smoothness=st.floats(0, 3),
    tolerance=st.sampled_from([1, 0.3, 1e-2, 1e-5]),
)
def test_bound_covers_the_true_excess(seed, size, smoothness, tolerance):
    shape, labels = size
    costs = np.random.default_rng(seed).normal(size=(labels, *shape))
    optimum = oracles.energies(oracles.all_labellings(labels, shape), costs, smoothness=smoothness).min()
    result = solve(costs, smoothness=smoothness, tolerance=tolerance)
    assert result.energy - optimum <= result.bound * (result.energy - costs.min(axis=0).sum()) + 1e-5


@pytest.fixture
def costs():
    rng = np.random.default_rng(3)
    return noisy_costs(voronoi((100, 120), 4, rng), rng)


@pytest.mark.parametrize(("factor", "constant"), [(1, 1e9), (1e-12, 0), (1e12, 0)])
def test_the_units_and_zero_of_the_costs_do_not_matter(costs, factor, constant):
    plain, changed = solve(costs), solve(costs.astype(float) * factor + constant, smoothness=factor)
    assert np.mean(plain.labels != changed.labels) < 1e-3
    assert changed.gap == pytest.approx(plain.gap, rel=0.05)
    assert changed.energy == pytest.approx(plain.energy * factor + constant * costs[0].size, rel=1e-3)


def test_without_smoothness_each_pixel_takes_its_cheapest_label(costs):
    result = solve(costs * 1e-6, smoothness=0)
    assert np.array_equal(result.labels, costs.argmin(axis=0) + 1)
    assert (result.gap, result.bound, result.converged) == (0, 0, True)


@pytest.mark.parametrize("weight", [0, 1e3])
def test_extreme_edge_weights_converge(costs, weight):
    weights = np.ones(costs.shape[1:])
    weights[20:40, 30:50] = weight
    result = solve(costs, edge_weights=weights)
    assert result.converged
    assert result.energy == pytest.approx(oracles.energies([result.labels], costs, weights)[0], rel=1e-4)


def test_an_infinite_cost_forbids_a_label_except_under_its_strokes(costs):
    costs[0] = np.inf
    scribbles = np.zeros(costs.shape[1:], np.int32)
    scribbles[50, 50] = 1
    result = solve(costs, scribbles=scribbles)
    assert np.array_equal(result.labels == 1, scribbles == 1)
    assert result.labels.dtype == np.int32
    assert np.isfinite(result.probabilities).all()


def test_settled_tiles_hold_no_state():
    truth = 1 + (np.indices((512, 512)).sum(axis=0) > 500)
    costs = (np.arange(1, 9)[:, None, None] != truth).astype(np.float32)
    result = solve(costs)
    assert np.mean(result.labels != truth) < 1e-3
    assert result._state.used < 0.05 * result._state.slots.size


def test_a_warm_start_saves_iterations_and_reaches_the_same_answer(costs):
    first = solve(costs, smoothness=3, tolerance=1e-4)
    costs[:, :8, :8] = costs[::-1, :8, :8]
    cold, warm = (solve(costs, smoothness=3, tolerance=1e-3, start=start) for start in (None, first))
    assert warm.history[0].primal - warm.history[0].dual < 0.2 * (cold.history[0].primal - cold.history[0].dual)
    assert warm.history[-1].primal == pytest.approx(cold.history[-1].primal, rel=2e-3)


def test_a_warm_start_from_other_weights_keeps_the_dual_energy_a_bound(costs):
    warm = solve(costs, smoothness=0.5, start=solve(costs, smoothness=5))
    assert max(check.dual for check in warm.history) <= solve(costs, smoothness=0.5, tolerance=1e-5).history[-1].primal


def test_probabilities_are_the_softmax_where_smoothness_agrees(costs):
    result = solve(costs)
    agreed = result.labels == costs.argmin(axis=0) + 1
    softmax = np.exp(-costs) / np.exp(-costs).sum(axis=0)
    np.testing.assert_allclose(result.probabilities[:, agreed], softmax[:, agreed], atol=1e-3)
    assert np.array_equal(result.probabilities.argmax(axis=0) + 1, result.labels)


def test_cancelling_stops_the_iteration(costs):
    cancel, seen = Event(), []

    def progress(fraction):
        seen.append(fraction)
        cancel.set()

    with pytest.raises(Cancelled):
        solve(costs, progress=progress, cancel=cancel)
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"costs": np.zeros(5)}, "one image of costs for each label"),
        ({"costs": np.full((2, 4, 5), np.nan)}, "NaN"),
        ({"costs": np.full((2, 4, 5), np.inf)}, "no finite cost"),
        ({"costs": np.zeros((1001, 4, 5))}, "limit at this size is 1,000"),
        ({"edge_weights": -np.ones((4, 5))}, "negative"),
        ({"edge_weights": np.ones((5, 4))}, r"\(5, 4\).*\(4, 5\)"),
        ({"smoothness": -1}, "smoothness"),
        ({"tolerance": 0}, "tolerance"),
        ({"scribbles": np.full((4, 5), 3)}, "costs for 1 to 2 only"),
        ({"device": "tpu"}, "'auto', 'cpu' or 'cuda'"),
    ],
)
def test_bad_input_is_explained(keywords, message):
    with pytest.raises(ValueError, match=message):
        solve(**{"costs": np.zeros((2, 4, 5))} | keywords)


def test_a_start_of_another_shape_is_refused(costs):
    with pytest.raises(ValueError, match="same shape"):
        solve(costs, start=solve(costs[:, :50]))
