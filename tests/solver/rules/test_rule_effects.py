"""What rules do to labels."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

import oracles
from napari_scribbleseg.solver import Rule, Settings, enclosed_by, in_order, rules_from_matrix, segment, solve
from phantoms import noisy_costs, sheathed, two_balls, voronoi


def distance_between(labels, first, second, spacing=None):
    return ndi.distance_transform_edt(~np.isin(labels, first), spacing)[np.isin(labels, second)].min(initial=np.inf)


def halves(width=80):
    """Label 1 is cheapest on the left and 2 on the right. 3 is a little dear everywhere."""
    left = np.broadcast_to(np.arange(width) < width // 2, (30, width))
    return np.array([~left, left, np.full(left.shape, 0.3)], np.float32)


@pytest.mark.parametrize("shape", [(150, 160), (40, 44, 48)])
@pytest.mark.parametrize("smoothness", [0, 1])
def test_an_enclosure_closes_a_broken_sheath(shape, smoothness):
    costs, truth = sheathed(shape, np.random.default_rng(0))
    assert distance_between(solve(costs, smoothness=smoothness).labels, 3, 1) == 1
    result = solve(costs, smoothness=smoothness, rules=enclosed_by(3, 2, [1, 2, 3]))
    assert distance_between(result.labels, 3, 1) >= 2
    assert (result.violations, result.converged) == ((), True)
    assert np.mean(result.labels[truth == 3] == 3) > 0.9


@pytest.mark.parametrize(("shape", "direction"), [((90, 70), (1, 0)), ((70, 90), (0, -1)), ((30, 25, 20), (1, 0, 0))])
def test_an_order_holds_along_every_line(shape, direction):
    axis, sign = np.flatnonzero(direction)[0], sum(direction)
    depth = np.indices(shape)[axis] / shape[axis]
    truth = 1 + (6 * (depth if sign > 0 else depth.max() - depth)).astype(int)
    costs = noisy_costs(truth, np.random.default_rng(0), noise=0.8, blur=3)
    costs[4] = np.minimum(costs[4], costs[1] + 0.01)
    plain, result = solve(costs), solve(costs, rules=in_order(range(1, 7), direction))
    assert (sign * np.diff(plain.labels.astype(int), axis=axis) < 0).any()
    assert (sign * np.diff(result.labels.astype(int), axis=axis) >= 0).all()
    assert np.mean(result.labels == truth) > np.mean(plain.labels == truth)


@pytest.mark.parametrize("radius", [1, 4, 11, 25])
def test_the_reach_follows_the_size_of_the_set(radius):
    labels = solve(halves(), rules=[Rule(1, 2, within=radius)], smoothness=0.2).labels
    assert radius < distance_between(labels, 1, 2) <= radius + 2


def test_a_ball_is_round_in_physical_units():
    costs, scribbles = np.ones((3, 9, 30, 30)) * np.reshape([5, 0, 1], (3, 1, 1, 1)), np.zeros((9, 30, 30), int)
    scribbles[4, 15, 15] = 1
    ball = ndi.distance_transform_edt(scribbles == 0, (4, 1, 1)) <= 8
    for unit in 1, 1e-7:
        rules = [Rule(1, 2, within=8 * unit)]
        result = solve(costs, scribbles=scribbles, spacing=(4 * unit, unit, unit), smoothness=0.01, rules=rules)
        assert np.array_equal(result.labels != 2, ball)


def test_a_thickness_brings_back_a_missing_layer():
    labels = solve(halves(), smoothness=0.2, spacing=(2, 2), rules=in_order([1, 3, 2], (0, 1), thickness=6)).labels
    assert (np.sum(labels == 3, axis=1) == 3).all()


def test_a_price_on_every_pair_leaves_no_specks():
    rng = np.random.default_rng(0)
    truth = voronoi((60, 70), 6, rng)
    labels = solve(noisy_costs(truth, rng), rules=rules_from_matrix(np.full((6, 6), 3), within=3)).labels
    assert np.mean(labels == truth) > 0.9
    assert sum(ndi.label(labels == label)[1] for label in range(1, 7)) <= 8


def test_no_thin_strip_appears_merely_to_dodge_a_soft_penalty():
    """A strip of one pixel would cost 0.8 a row and dodge a penalty on touching, but in a wide set it dodges little."""
    costs = halves()
    costs[2] = 0.6
    touching = solve(costs, smoothness=0.2, rules=rules_from_matrix([[0, 3, 0], [3, 0, 0], [0, 0, 0]]))
    wide = solve(costs, smoothness=0.2, rules=rules_from_matrix([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]], within=6))
    assert (touching.labels == 3).any()
    assert not (wide.labels == 3).any()
    assert sum(violation.rule.penalty * violation.pixels for violation in wide.violations) == pytest.approx(
        3 * 30, rel=0.1
    )


@pytest.mark.parametrize("reach", [{"direction": (0, 1), "within": 5}, {"footprint": [[0] * 6 + [1] * 5]}])
def test_a_directional_rule_acts_one_way_only(reach):
    rules = [Rule(1, 2, **reach)]
    assert distance_between(solve(halves(), rules=rules, smoothness=0.2).labels, 1, 2) == 6
    assert distance_between(solve(halves()[..., ::-1], rules=rules, smoothness=0.2).labels, 1, 2) == 1


def test_a_sparse_sample_gives_nearly_the_labels_of_the_full_set():
    rng = np.random.default_rng(2)
    costs = noisy_costs(voronoi((80, 90), 4, rng), rng)
    plain, full, sparse = (
        solve(costs, rules=rules).labels
        for rules in [(), *([Rule(1, (2, 3), footprint=np.ones((9, 9)), sample=sample)] for sample in (None, 10))]
    )
    assert 0 < np.mean(sparse != full) < np.mean(plain != full)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(40, 50), (90, 75), (7, 20, 24)]),
    radius=st.floats(1, 9),
    smoothness=st.floats(0, 3),
)
def test_hard_rules_hold_and_strokes_stay(seed, shape, radius, smoothness):
    rng = np.random.default_rng(seed)
    costs, scribbles = noisy_costs(voronoi(shape, 5, rng), rng), np.zeros(shape, int)
    scribbles.flat[[0, -1]], scribbles.flat[scribbles.size // 3] = (1, 2), 5
    result = solve(
        costs, scribbles=scribbles, smoothness=smoothness, rules=[Rule(1, (2, 3), within=radius), Rule(4, 3)]
    )
    assert distance_between(result.labels, 1, (2, 3)) > radius
    assert distance_between(result.labels, 4, 3) >= 2
    assert np.array_equal(result.labels[scribbles > 0], scribbles[scribbles > 0])
    assert result.violations == ()


def test_nested_enclosures_hold_where_the_data_show_no_layer_between():
    rng = np.random.default_rng(0)
    core = np.hypot(*(np.indices((70, 80)) - 35)) < 15
    rules = enclosed_by(4, 3, range(1, 5)) + enclosed_by((3, 4), 2, range(1, 5))
    result = solve(noisy_costs(np.where(core, 4, 1), rng, noise=0.3), rules=rules)
    assert distance_between(result.labels, 4, 1) >= 3
    assert result.violations == ()
    assert np.sum(result.labels == 4) > 0.6 * core.sum()


def test_conflicting_strokes_win_and_are_reported_and_the_rule_holds_elsewhere():
    mask, scribbles = np.ones((30, 80), bool), np.zeros((30, 80), int)
    mask[:2], scribbles[10, 5], scribbles[10, 6] = False, 1, 2
    rule = Rule(1, 2)
    result = solve(halves(), scribbles=scribbles, mask=mask, rules=[rule], smoothness=0.2)
    (violation,) = result.violations
    assert (violation.rule, violation.pixels, np.transpose(violation.where).tolist()) == (rule, 1, [[10, 6]])
    assert np.argwhere(oracles.breaking([result.labels], rule, oracles.ball(1.5, (1, 1)))[0]).tolist() == [[10, 6]]
    assert result.converged


def test_an_impossible_rule_still_gives_labels_and_says_where_it_fails():
    scribbles = np.zeros((30, 80), int)
    scribbles[15, 10], scribbles[15, 70] = 1, 2
    rule = Rule(1, 2)
    result = solve(halves()[:2], scribbles=scribbles, rules=[rule])
    expected = oracles.breaking([result.labels], rule, oracles.ball(1.5, (1, 1)))[0]
    assert np.array_equal(result.violations[0].where, np.nonzero(expected))
    assert (result.labels[15, 10], result.labels[15, 70], result.converged) == (1, 2, False)


def test_an_impossible_rule_is_given_up_long_before_the_last_iteration():
    image, scribbles, _ = two_balls()
    result = segment(image, scribbles, rules=[Rule(2, 1), Rule(2, 3)])
    assert not result.converged
    assert result.violations
    assert result.iterations < 3000


@pytest.mark.parametrize("penalty", [1e6, 1e300])
def test_a_huge_penalty_acts_like_a_hard_rule(penalty):
    costs, _ = sheathed((70, 80), np.random.default_rng(0))
    soft, hard = (solve(costs, rules=[Rule(3, 1, penalty=price)]) for price in (penalty, math.inf))
    assert (soft.converged, soft.violations) == (True, ())
    assert soft.energy == pytest.approx(hard.energy, rel=0.01)


def test_no_rule_reaches_pixels_outside_the_mask():
    mask = np.ones((30, 80), bool)
    mask[:, 38:42] = False
    assert np.array_equal(
        solve(halves(), mask=mask, rules=[Rule(1, 2, within=4)]).labels, solve(halves(), mask=mask).labels
    )


@pytest.mark.parametrize("model", ["default", "paper"])
def test_segment_keeps_rules_on_the_users_ids(model):
    image, scribbles, _ = two_balls((90, 100))
    keywords = {"spacing": (0.5, 0.5), "settings": Settings(model=model)}
    assert distance_between(segment(image, scribbles * 10, **keywords).labels, 20, 30) < 16
    assert (
        distance_between(segment(image, scribbles * 10, **keywords, rules=[Rule(20, 30, within=8)]).labels, 20, 30) > 16
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rule(1, 7), "names the label 7, but the labels are 1, 2, 3"),
        (lambda: Rule(0, 1), "from 1 up"),
        (lambda: Rule("axon", 1), "label's number"),
        (lambda: Rule((1, 2), (2, 3)), "2 cannot avoid itself"),
        (lambda: Rule(1, 2, penalty=-1), "penalty is -1"),
        (lambda: Rule(1, 2, penalty=math.nan), "penalty is nan"),
        (lambda: Rule(1, 2, within=0), "no neighbour"),
        (lambda: Rule(1, 2, within=0.9), "no neighbour: the nearest pixel is 1 away"),
        (lambda: Rule(1, 2, within=1.2, direction=(1, 1)), "no neighbour"),
        (lambda: Rule(1, 2, direction=(0, 0)), "no neighbour"),
        (lambda: Rule(1, 2, footprint=[[0, 1, 0]]), "no neighbour"),
        (lambda: Rule(1, 2, footprint=np.ones((2, 3))), "odd sides"),
        (lambda: Rule(1, 2, footprint=np.ones((3, 3)), within=2), "whole set"),
        (lambda: Rule(1, 2, direction=(1, 0, 0)), "3 axes, but the image has 2"),
        (lambda: rules_from_matrix([[0, 1, 2], [1, 0, 2]])[0], "a row and a column for each label"),
    ],
)
def test_a_bad_rule_is_explained(make, message):
    with pytest.raises(ValueError, match=message):
        solve(halves(), rules=[make()])
