"""The softmax over labels, for kernels."""

from napari_scribbleseg.solver.kernels.lanes import Floats, Pack, exp, load_some, maximum, store_some, where

_LEAST_LOG_ODDS = -25.0  # Products of smaller probabilities would be subnormal numbers, which are slow.


def softmax_in_place(scores: Floats, at: int, plane: int, labels: int, count: int) -> Pack:
    """Turn the `count` scores at `at` of each label's plane into probabilities. Returns the likeliest label."""
    best, winner = load_some(scores, at, count), 0.0
    for label in range(1, labels):
        score = load_some(scores, label * plane + at, count)
        winner = where(score > best, label, winner)
        best = where(score > best, score, best)
    total = 0.0
    for label in range(labels):
        odds = exp(maximum(load_some(scores, label * plane + at, count) - best, _LEAST_LOG_ODDS))
        store_some(scores, label * plane + at, count, odds)
        total += odds
    share = 1 / total
    for label in range(labels):
        store_some(scores, label * plane + at, count, share * load_some(scores, label * plane + at, count))
    return winner
