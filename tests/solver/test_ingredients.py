import numpy as np
import pytest

import oracles
from napari_scribbleseg.solver import costs_from_probabilities, gaussian_edge_weights, solve


def test_a_classifiers_probabilities_come_back_from_solve():
    probabilities = np.moveaxis(np.random.default_rng(0).dirichlet([9, 9, 9], (20, 30)), -1, 0)
    result = solve(costs_from_probabilities(probabilities), smoothness=0)
    np.testing.assert_allclose(result.probabilities, probabilities, atol=1e-3)


def test_a_probability_of_zero_can_be_overruled_but_a_percentage_is_refused():
    assert np.isfinite(costs_from_probabilities([[0.0], [1.0]])).all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        costs_from_probabilities([[0], [100]])


def test_gaussian_edge_weights_are_the_papers():
    image = np.random.default_rng(0).random((2, 5, 20, 21)) * np.reshape([1, 30], (2, 1, 1, 1))
    squares = sum((m @ image.reshape(2, -1).T) ** 2 for m in oracles.differences((5, 20, 21), (2, 1, 1))).sum(axis=1)
    weights = gaussian_edge_weights(image, spacing=(2, 1, 1), channel_axis=0)
    np.testing.assert_allclose(weights.ravel(), np.exp(-squares / (2 * squares.mean())), atol=1e-5)
    assert (gaussian_edge_weights(np.ones((4, 5))) == 1).all()
