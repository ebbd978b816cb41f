"""Each label's probability from looks alone, by two classifiers in a row and by colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.examples import COUNT, Examples, noise, varied
from napari_scribbleseg.solver.default_model.features import Features, means_and_spreads
from napari_scribbleseg.solver.default_model.logistic import fit_logistic
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.default_model.stroke_colours import StrokeColours
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Floats,
    Ints,
    Shorts,
    load,
    load_some,
    maximum,
    store,
    store_some,
)
from napari_scribbleseg.solver.tiles import TILE

UNITS = 32  # A multiple of the four that `_classify` takes at a time.
_CONSTANT = 3.0  # The input that carries the bias. The larger, the less the bias is penalised.
_NOISE = 0.15
_CONTEXT_SIGMA = 4.0
_CONTEXT_GAIN = 2.0


class Lesson(NamedTuple):
    """An image to learn from."""

    features: Features
    examples: Examples
    probabilities: Floats
    """Learning fills these in, as `Appearance.judge` would."""


@dataclass(frozen=True, eq=False)
class Classifier:
    """Logistic regression on the features, on more inputs, and on ReLU units of the features. It lies on the host."""

    layer: Floats
    """By unit, a weight for each feature and then a bias."""
    direct: Floats
    """The same by label."""
    further: Floats
    """By label, the weights of the other inputs and then of the units."""

    @classmethod
    def learn(
        cls, device: Device, values: Floats, others: Floats, labels: Ints, standard: tuple[Floats, Floats], units: int
    ) -> "Classifier":
        """From the examples' features, other inputs and labels, and the features' means and spreads."""
        xp, (means, spreads), size = device.xp, standard, len(standard[0])
        inputs = size + len(others)
        layer, design = _random_layer(size)[:units], device.empty(inputs + units + 1, COUNT)
        design[:size] = (values.reshape(size, COUNT) - xp.asarray(means[:, None])) / xp.asarray(spreads[:, None])
        design[size:inputs], design[-1] = _CONTEXT_GAIN * others, _CONSTANT
        design[:inputs] += _NOISE * noise(xp, inputs)
        device.run(_activate, units, design, size, xp.asarray(layer), design[inputs:])
        weights = device.to_host(fit_logistic(device, design, xp.asarray(labels), int(labels.max()) + 1))

        def for_raw_features(factors: Floats, biases: Floats) -> Floats:
            return np.column_stack([factors / spreads, biases - (factors / spreads * means).sum(axis=1)])

        return cls(
            for_raw_features(layer[:, :-1], layer[:, -1]),
            for_raw_features(weights[:, :size], _CONSTANT * weights[:, -1]),
            np.column_stack([_CONTEXT_GAIN * weights[:, size:inputs], weights[:, inputs:-1]]),
        )

    def classify(self, features: Features, others: Floats, out: Floats) -> Shorts:
        """Fill in the probabilities by label and cell, and return the label that wins."""
        device, xp, cells = features.device, features.device.xp, out[0].size
        winners: Shorts = xp.empty(features.grid.shape, np.uint16)
        volumes = features.values, self.direct.shape[1] - 1, others, len(others), cells
        layer, direct, further = (xp.asarray(np.ascontiguousarray(w)) for w in (self.layer, self.direct, self.further))
        device.run(_classify, -(-cells // TILE), *volumes, layer, len(layer), direct, further, len(out), out, winners)
        return winners


@dataclass(frozen=True, eq=False)
class Appearance:
    """What the labels look like. It holds no position, and so serves any image."""

    look: Classifier
    """Learned from varied examples, through a fixed random layer."""
    context: Classifier
    """Learned from the examples as they are. It also sees `look` in the neighbourhood."""
    colours: StrokeColours

    @classmethod
    def learn(cls, lessons: Sequence[Lesson]) -> tuple["Appearance", list[Shorts]]:
        """Also returns what `judge` would for each lesson."""
        banks = [lesson.features for lesson in lessons]
        device, standard = banks[0].device, means_and_spreads(banks)
        labels = np.concatenate([lesson.examples.labels for lesson in lessons])

        def at_examples(volumes: Sequence[Floats]) -> Floats:
            pairs = zip(lessons, volumes, strict=True)
            values: Floats = device.xp.concatenate([own.examples.read(device, v) for own, v in pairs], axis=-1)
            return values

        values = at_examples([bank.values for bank in banks])
        look = Classifier.learn(device, varied(device, values), device.empty(0, COUNT), labels, standard, UNITS)
        arounds = [_look_around(look, lesson.features, lesson.probabilities) for lesson in lessons]
        context = Classifier.learn(device, values, at_examples(arounds), labels, standard, 0)
        learned = cls(look, context, StrokeColours.learn(device, at_examples([b.colours for b in banks]), labels))
        pairs = zip(lessons, arounds, strict=True)
        return learned, [learned._finish(lesson.features, around, lesson.probabilities) for lesson, around in pairs]

    def judge(self, features: Features, probabilities: Floats) -> Shorts:
        """Fill in three sets of probabilities, by label and cell, and return the label that wins by context."""
        return self._finish(features, _look_around(self.look, features, probabilities), probabilities)

    def _finish(self, features: Features, around: Floats, probabilities: Floats) -> Shorts:
        self.colours.match(features.device, features.colours, probabilities[2])
        return self.context.classify(features, around, probabilities[1])


def _look_around(look: Classifier, features: Features, probabilities: Floats) -> Floats:
    look.classify(features, probabilities[0, :0], probabilities[0])
    return blur(features.device, probabilities[0], _CONTEXT_SIGMA, features.grid.spacing)


@lru_cache(4)
def _random_layer(size: int) -> Floats:
    """By unit, a direction and then a bias."""
    layer = np.random.default_rng(2).standard_normal((UNITS, size + 1))
    layer[:, :-1] /= np.linalg.norm(layer[:, :-1], axis=1, keepdims=True)
    return layer.astype(np.float32)


def _activate(unit: int, lane: int, inputs: Floats, size: int, layer: Floats, activations: Floats) -> None:
    for i in range(lane, COUNT, STRIDE):
        total = layer[unit * (size + 1) + size]
        for row in range(size):
            total += layer[unit * (size + 1) + row] * load(inputs, row * COUNT + i)
        store(activations, unit * COUNT + i, maximum(total, 0))


def _classify(
    item: int,
    lane: int,
    features: Floats,
    size: int,
    around: Floats,
    neighbours: int,
    cells: int,
    layer: Floats,
    units: int,
    direct: Floats,
    weights: Floats,
    labels: int,
    out: Floats,
    winners: Shorts,
) -> None:
    row, columns = size + 1, neighbours + units
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left = cells - i
        for label in range(labels):
            score = direct[label * row + size]
            for feature in range(size):
                score += direct[label * row + feature] * load_some(features, feature * cells + i, left)
            for other in range(neighbours):
                score += weights[label * columns + other] * load_some(around, other * cells + i, left)
            store_some(out, label * cells + i, left, score)
        for unit in range(0, units, 4):
            at = unit * row
            a, b = layer[at + size], layer[at + row + size]
            c, d = layer[at + 2 * row + size], layer[at + 3 * row + size]
            for feature in range(size):
                value = load_some(features, feature * cells + i, left)
                a += layer[at + feature] * value
                b += layer[at + row + feature] * value
                c += layer[at + 2 * row + feature] * value
                d += layer[at + 3 * row + feature] * value
            for label in range(labels):
                at = label * columns + neighbours + unit
                score = load_some(out, label * cells + i, left)
                score += weights[at] * maximum(a, 0) + weights[at + 1] * maximum(b, 0)
                score += weights[at + 2] * maximum(c, 0) + weights[at + 3] * maximum(d, 0)
                store_some(out, label * cells + i, left, score)
        store_some(winners, i, left, softmax_in_place(out, i, cells, labels, left))
