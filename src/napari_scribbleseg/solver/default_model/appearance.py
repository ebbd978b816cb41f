"""Each label's probability from looks alone, by two classifiers in a row."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.examples import COUNT, Examples, noise, varied
from napari_scribbleseg.solver.default_model.features import Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.logistic import fit_logistic
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Floats,
    Shorts,
    load,
    load_some,
    maximum,
    store,
    store_some,
)
from napari_scribbleseg.solver.tiles import TILE

_UNITS = 32  # A multiple of the four that `_classify` takes at a time.
_CONSTANT = 3.0  # The input that carries the bias. The larger, the less the bias is penalised.
_NOISE = 0.15
_CONTEXT_SIGMA = 4.0
_CONTEXT_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Appearance:
    """The classifiers of one image."""

    device: Device
    grid: Grid
    features: Features
    colours: Floats
    """The first few colours at the cells."""

    def classify(self, examples: Examples, looks: Floats, contexts: Floats) -> Shorts:
        """Fill in two sets of probabilities, by label and cell, and return the label that wins the second.

        `looks` is learned from varied examples, through a fixed random layer. `contexts` is learned from the examples
        as they are, and also sees `looks` in the neighbourhood.
        """
        device, xp = self.device, self.device.xp
        values = examples.read(device, self.features.values)
        inputs = self._standardised(varied(device, self.features, values))
        self._learn_and_apply(examples, inputs + _NOISE * noise(xp, len(inputs)), _UNITS, looks[:0], looks)
        around = blur(device, looks, _CONTEXT_SIGMA, self.grid.spacing)
        inputs = xp.concatenate([self._standardised(values), _CONTEXT_GAIN * examples.read(device, around)])
        inputs += _NOISE * noise(xp, len(inputs))
        return self._learn_and_apply(examples, inputs, 0, around, contexts)

    def _standardised(self, values: Floats) -> Floats:
        return ((values - self.features.means[..., None]) / self.features.spreads[..., None]).reshape(-1, COUNT)

    def _learn_and_apply(self, examples: Examples, inputs: Floats, units: int, around: Floats, out: Floats) -> Shorts:
        """The rows of `inputs` are the features, then `around`."""
        device, xp, size = self.device, self.device.xp, self.features.means.size
        layer, design = _random_layer(xp, size), device.empty(len(inputs) + units + 1, COUNT)
        design[: len(inputs)], design[-1] = inputs, _CONSTANT
        device.run(_activate, units, inputs, size, layer, design[len(inputs) :])
        weights = fit_logistic(device, design, xp.asarray(examples.labels), len(out))
        cells, winners = out[0].size, xp.empty(self.grid.shape, np.uint16)
        first = self._for_raw_features(layer[:, :-1], layer[:, -1])
        second = self._for_raw_features(weights[:, :size], _CONSTANT * weights[:, -1])
        classifier = first, units, second, weights, len(design)
        volumes = self.features.values, size, around, len(around), cells
        device.run(_classify, -(-cells // TILE), *volumes, *classifier, len(out), out, winners)
        result: Shorts = winners
        return result

    def _for_raw_features(self, weights: Floats, biases: Floats) -> Floats:
        """Rows of weights and a bias that do the standardising too."""
        scaled = weights / self.features.spreads.ravel()
        shifted = biases - (scaled * self.features.means.ravel()).sum(axis=1)
        rows: Floats = self.device.xp.concatenate([scaled, shifted[:, None]], axis=1)
        return rows


@lru_cache(4)
def _random_layer(xp: Any, size: int) -> Floats:
    """By unit, a direction and then a bias."""
    layer = np.random.default_rng(2).standard_normal((_UNITS, size + 1))
    layer[:, :-1] /= np.linalg.norm(layer[:, :-1], axis=1, keepdims=True)
    rows: Floats = xp.asarray(layer, np.float32)
    return rows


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
    columns: int,
    labels: int,
    out: Floats,
    winners: Shorts,
) -> None:
    row = size + 1
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left = cells - i
        for label in range(labels):
            score = direct[label * row + size]
            for feature in range(size):
                score += direct[label * row + feature] * load_some(features, feature * cells + i, left)
            for other in range(neighbours):
                score += (
                    _CONTEXT_GAIN * weights[label * columns + size + other] * load_some(around, other * cells + i, left)
                )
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
                at = label * columns + size + neighbours + unit
                score = load_some(out, label * cells + i, left)
                score += weights[at] * maximum(a, 0) + weights[at + 1] * maximum(b, 0)
                score += weights[at + 2] * maximum(c, 0) + weights[at + 3] * maximum(d, 0)
                store_some(out, label * cells + i, left, score)
        store_some(winners, i, left, softmax_in_place(out, i, cells, labels, left))
