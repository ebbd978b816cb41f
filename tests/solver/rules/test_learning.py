import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
from napari_scribbleseg.solver import learn_rules, solve
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.rules.dilation import dilated
from napari_scribbleseg.solver.rules.neighbourhood import Neighbourhood
from phantoms import sheathed


def penalties(rules):
    return {(rule.label, rule.avoid): rule.penalty for rule in rules}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), sides=st.tuples(*[st.sampled_from([1, 3, 9, 21])] * 3), density=st.floats(0.05, 1))
def test_dilation_is_the_largest_value_at_the_offsets(seed, sides, density):
    rng = np.random.default_rng(seed)
    volume = rng.random((4, 11, 19), np.float32)
    offsets = np.reshape(oracles.offsets_of(rng.random(sides) <= density), (-1, 3)).astype(np.int64)
    expected = np.zeros(volume.size, np.float32)
    for here, there in (oracles.pairs(volume.shape, offset) for offset in offsets):
        expected[there] = np.maximum(expected[there], volume.flat[here])
    assert np.array_equal(dilated(Cpu(), volume, Neighbourhood.containing(offsets)).ravel(), expected)


def test_penalties_fall_on_the_pairs_that_are_seen_less_than_evenly():
    example = np.repeat([[1], [2], [2], [5]], 10, axis=1)
    learned = penalties(learn_rules([example, example], direction=(1, 0)))
    assert learned == pytest.approx({(1, 5): -np.log(2 / 22), (2, 1): -np.log(2 / 22)})


def test_unlabelled_and_ignored_pixels_count_for_nothing():
    _, truth = sheathed((50, 50), np.random.default_rng(0))
    padded = np.pad(np.pad(truth, 2, constant_values=9), 3)
    assert learn_rules(padded, within=3, ignore=9) == learn_rules(truth, within=3)


def test_learned_rules_close_a_broken_sheath():
    costs, truth = sheathed((90, 100), np.random.default_rng(0))
    _, example = sheathed((70, 70), np.random.default_rng(1), radius=0.2)
    plain, ruled = (solve(2 * costs, rules=rules).labels for rules in ((), learn_rules(example, within=2)))
    assert np.mean(ruled[truth == 2] == 2) > np.mean(plain[truth == 2] == 2) + 0.02


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (np.ones((5, 5), int), "fewer than two labels"),
        (np.eye(5), "whole numbers"),
        (np.arange(400).reshape(20, 20), "399 labels"),
    ],
)
def test_bad_examples_are_explained(example, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn_rules(example)
