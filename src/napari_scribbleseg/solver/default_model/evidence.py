"""The terms that speak for or against each label at each cell, and their weighted sum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, log, minimum, store_some
from napari_scribbleseg.solver.tiles import TILE

DOUBT = 0.02
"""Added to every probability, so that no single term can rule a label out."""
PROBABILITIES, MEASURES = 3, 6
# For each measure: whether more is worse, and what is added before the logarithm.
_SIGNS = (-1, -1, -1, 1, 1, 1)
_OFFSETS = (DOUBT, DOUBT, DOUBT, 1, 0.1, 1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the terms up to "vagueness" in `weights` are made of."""

    device: Device
    measures: Floats
    """Three probabilities and, where there are strokes, three distances, each by label, z, y and x."""
    label_terms: NDArray[np.float64]
    """By label and term, on the host."""
    intent: Intent

    def weigh(self, first: NDArray[np.float64], final: NDArray[np.float64], guess: Floats, costs: Floats) -> None:
        """Fill in the probabilities under the first weights, and the costs under the final ones.

        Weights are by label and term. A term is the log of a measure's ratio to the best label's, so 0 or more.
        """
        xp, (terms, labels), cells = self.device.xp, self.measures.shape[:2], guess[0].size
        factors = [
            np.column_stack([w[:, :terms], (w[:, MEASURES:] * self.label_terms).sum(axis=1)]) for w in (-first, final)
        ]
        tables = *xp.array([_SIGNS, _OFFSETS], np.float32), *xp.asarray(np.array(factors, np.float32))
        self.device.run(_weigh, -(-cells // TILE), self.measures, terms, labels, cells, *tables, guess, costs)


def blend(device: Device, probabilities: Floats) -> Floats:
    """One set of probabilities from the three."""
    blended = device.empty(*probabilities.shape[1:])
    device.run(_blend, -(-blended[0].size // TILE), *probabilities, len(blended), blended[0].size, blended)
    return blended


def label_sums(device: Device, blended: Floats) -> NDArray[np.float64]:
    """The sums of each label's probabilities, and of their squares."""
    flat = blended.reshape(len(blended), -1)
    return device.to_host(device.xp.stack([flat.sum(axis=1), (flat * flat).sum(axis=1)])).astype(np.float64)


def label_terms(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """The classifiers take all labels to be equally common, and favour one that they only half recognise."""
    sizes, squares = sums + 1
    terms: NDArray[np.float64] = -np.log(np.column_stack([sizes, (squares / sizes) ** 3]))
    terms -= terms.min(axis=0)
    return terms


def _blend(
    item: int, lane: int, looks: Floats, contexts: Floats, matches: Floats, labels: int, cells: int, out: Floats
) -> None:
    """The classifiers see so far that they spill over sharp boundaries. Colour that can be trusted overrules them."""
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left, total = cells - i, 1e-30
        for at in range(i, labels * cells, cells):
            match = load_some(matches, at, left) + DOUBT
            odds = (load_some(looks, at, left) + load_some(contexts, at, left)) * match * match
            store_some(out, at, left, odds)
            total += odds
        for at in range(i, labels * cells, cells):
            store_some(out, at, left, load_some(out, at, left) / total)


def _weigh(
    item: int,
    lane: int,
    measures: Floats,
    terms: int,
    labels: int,
    cells: int,
    signs: Floats,
    offsets: Floats,
    first: Floats,
    final: Floats,
    guess: Floats,
    costs: Floats,
) -> None:
    start, end = item * TILE + lane, min((item + 1) * TILE, cells)
    for label in range(labels):
        for i in range(start, end, STRIDE):
            store_some(guess, label * cells + i, cells - i, first[label * (terms + 1) + terms])
            store_some(costs, label * cells + i, cells - i, final[label * (terms + 1) + terms])
    for term in range(terms):
        for i in range(start, end, STRIDE):
            left, least, sign = cells - i, 1e30, signs[term]
            for at in range(term * labels * cells + i, (term + 1) * labels * cells, cells):
                least = minimum(least, sign * load_some(measures, at, left))
            per_best = 1 / (sign * least + offsets[term])
            for label in range(labels):
                out, row = label * cells + i, label * (terms + 1) + term
                ratio = sign * log((load_some(measures, term * labels * cells + out, left) + offsets[term]) * per_best)
                store_some(guess, out, left, load_some(guess, out, left) + first[row] * ratio)
                store_some(costs, out, left, load_some(costs, out, left) + final[row] * ratio)
    for i in range(start, end, STRIDE):
        softmax_in_place(guess, i, cells, labels, cells - i)
