"""Multinomial logistic regression that a few untypical examples cannot sway."""

import numpy as np

from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Doubles, Floats, Ints, accumulate, load, store, where

PENALTY = 2e-3
"""The factor on half the weights' squared norm, beside the mean loss."""
STRAYS = 0.15
"""An example's loss is ``-log(p + STRAYS)``. Corrections mark untypical pixels, which must not tip the whole image."""
_STEPS = 24
_CONVEX_STEPS = 10  # With no strays at first, or a whole stroke of a new look could pass for some.
_CURVATURE = 0.25  # Of the loss in a score, where it is greatest.
_STAGES = 3


def fit_logistic(device: Device, inputs: Floats, targets: Ints, labels: int) -> Floats:
    """The weights by label and input. `inputs` has a column for each example, and whole packs of them.

    Takes Nesterov's steps, preconditioned by a fixed bound on the Hessian (Böhning 1992).
    """
    xp, (size, count) = device.xp, inputs.shape
    gram = xp.zeros((size, size))
    device.run(_gram, size * size, inputs, size, count, gram)
    lower = device.to_host(gram)
    bound = _CURVATURE / count * (lower + np.tril(lower, -1).T) + PENALTY * np.eye(size)
    inverse = xp.asarray(np.linalg.inv(bound), np.float32)
    weights, ahead = xp.zeros((labels, size), np.float32), xp.zeros((_STEPS + 1, labels, size), np.float32)
    state = device.empty(labels, count), xp.zeros((_STEPS, labels, size)), ahead, weights
    device.run(_descend, labels * size, inputs, targets, size, count, labels, inverse, *state, phases=_STAGES * _STEPS)
    fitted: Floats = weights
    return fitted


def _gram(item: int, lane: int, inputs: Floats, size: int, count: int, gram: Doubles) -> None:
    if item % size <= item // size:
        _add_product(lane, inputs, item // size * count, inputs, item % size * count, count, gram, item)


def _descend(
    phase: int,
    item: int,
    lane: int,
    inputs: Floats,
    targets: Ints,
    size: int,
    count: int,
    labels: int,
    inverse: Floats,
    errors: Floats,
    gradients: Doubles,
    ahead: Floats,
    weights: Floats,
) -> None:
    """A step's stages are the errors of all examples, then each weight's gradient, then each weight's move."""
    step, stage, items = phase // _STAGES, phase % _STAGES, labels * size
    label, row, now = item // size, item % size, step * items
    if stage == 0:
        strays = 0.0 if step < _CONVEX_STEPS else STRAYS
        for i in range(item * STRIDE + lane, count, items * STRIDE):
            _find_errors(inputs, targets, size, count, labels, ahead, now, strays, errors, i)
    elif stage == 1:
        _add_product(lane, errors, label * count, inputs, row * count, count, gradients, now + item)
    elif lane == 0:
        moved = float(ahead[now + item])
        for other in range(size):
            at = now + label * size + other
            moved -= inverse[row * size + other] * (gradients[at] / count + PENALTY * ahead[at])
        ahead[now + items + item] = moved + step / (step + 3) * (moved - weights[item])
        weights[item] = moved


def _find_errors(
    inputs: Floats,
    targets: Ints,
    size: int,
    count: int,
    labels: int,
    weights: Floats,
    now: int,
    strays: float,
    errors: Floats,
    i: int,
) -> None:
    for label in range(labels):
        score = 0.0
        for row in range(size):
            score += weights[now + label * size + row] * load(inputs, row * count + i)
        store(errors, label * count + i, score)
    softmax_in_place(errors, i, count, labels, count - i)
    target, right = load(targets, i), 0.0
    for label in range(labels):
        right += where(target == label, load(errors, label * count + i), 0)
    belief = right / (right + strays)
    for label in range(labels):
        store(errors, label * count + i, belief * (load(errors, label * count + i) - where(target == label, 1, 0)))


def _add_product(
    lane: int, first: Floats, first_at: int, second: Floats, second_at: int, count: int, sums: Doubles, index: int
) -> None:
    total = 0.0
    for i in range(lane, count, STRIDE):
        total += load(first, first_at + i) * load(second, second_at + i)
    accumulate(sums, index, total)
