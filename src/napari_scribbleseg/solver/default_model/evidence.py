"""The terms that speak for or against each label at each cell, and their weighted sum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.appearance import Appearance
from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.position import Position
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.default_model.stroke_colours import match_colours
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, log, minimum, store_some
from napari_scribbleseg.solver.settings import Meaning
from napari_scribbleseg.solver.tiles import TILE

DOUBT = 0.02
"""Added to every probability, so that no single term can rule a label out."""
# For the three probabilities and the three distances: whether more is worse, and what is added before the logarithm.
_SIGNS = (-1, -1, -1, 1, 1, 1)
_OFFSETS = (DOUBT, DOUBT, DOUBT, 1, 0.1, 1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The terms up to "vagueness" in `weights`. Each is a cost, and 0 for the label that it favours."""

    device: Device
    cell_terms: Floats
    """By term, label, z, y and x."""
    label_terms: NDArray[np.float64]
    """By label and term, on the host."""
    intent: Intent

    @classmethod
    def gather(
        cls,
        appearance: Appearance,
        position: Position,
        labels: NDArray[np.intp],
        positions: NDArray[np.intp],
        declared: list[Meaning | None],
        control: Control,
    ) -> "Evidence":
        """From the labels and positions of the marked pixels, and the meanings that the user gave."""
        device, xp, grid = appearance.device, appearance.device.xp, appearance.grid
        examples, terms = Examples.of(labels, positions, grid), device.empty(len(_SIGNS), len(declared), *grid.shape)
        winners, cells = appearance.classify(examples, terms[0], terms[1]), terms[0, 0].size
        match_colours(device, appearance.colours, examples, terms[2])
        control.report(0.5)
        intent = Intent.of(examples, grid.pixel_spacing, device.to_host(winners), declared)
        if intent.unwanted is not None:
            ruled_out = xp.asarray(intent.unwanted) & (winners == xp.arange(len(declared))[:, None, None, None])
            xp.copyto(terms[:3], 0, where=ruled_out)
            terms[:3] /= terms[:3].sum(axis=1, keepdims=True)
        probabilities = device.empty(*terms.shape[1:])
        device.run(_blend, -(-cells // TILE), *terms[:3], len(declared), cells, probabilities)
        position.measure(probabilities, labels * cells + grid.cells_around(positions)[0], intent.surrounding, terms[3:])
        scales = xp.array([_SIGNS, _OFFSETS], np.float32)
        device.run(_log_ratios, -(-cells // TILE), terms, *scales, len(terms), len(declared), cells)
        return cls(device, terms, _label_terms(device, probabilities), intent)

    def guess(self, weights: NDArray[np.float64]) -> Floats:
        """By label and cell, the probabilities under these weights, which are by label and term."""
        probabilities = self.device.empty(*self.cell_terms.shape[1:])
        self._sum(-weights, probabilities, softmax=True)
        return probabilities

    def write_costs(self, weights: NDArray[np.float64], costs: Floats) -> None:
        """Fill in the weighted sum of the terms."""
        self._sum(weights, costs, softmax=False)

    def _sum(self, weights: NDArray[np.float64], out: Floats, *, softmax: bool) -> None:
        terms, cells = len(self.cell_terms), out[0].size
        rows = np.column_stack([weights[:, :terms], (weights[:, terms:] * self.label_terms).sum(axis=1)])
        factors = self.device.xp.asarray(np.ascontiguousarray(rows, np.float32))
        self.device.run(_weigh, -(-cells // TILE), self.cell_terms, terms, len(out), cells, factors, softmax, out)


def _label_terms(device: Device, probabilities: Floats) -> NDArray[np.float64]:
    """The classifiers take all labels to be equally common, and favour one that they only half recognise."""
    flat = probabilities.reshape(len(probabilities), -1)
    sums = device.to_host(device.xp.stack([flat.sum(axis=1), (flat * flat).sum(axis=1)]))
    sizes, squares = sums.astype(np.float64) + 1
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


def _log_ratios(
    item: int, lane: int, terms: Floats, signs: Floats, offsets: Floats, count: int, labels: int, cells: int
) -> None:
    for term in range(count):
        for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
            left, least = cells - i, 1e30
            for label in range(labels):
                at = (term * labels + label) * cells + i
                cost = signs[term] * log(load_some(terms, at, left) + offsets[term])
                store_some(terms, at, left, cost)
                least = minimum(least, cost)
            for label in range(labels):
                at = (term * labels + label) * cells + i
                store_some(terms, at, left, load_some(terms, at, left) - least)


def _weigh(
    item: int, lane: int, terms: Floats, count: int, labels: int, cells: int, factors: Floats, softmax: int, out: Floats
) -> None:
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left = cells - i
        for label in range(labels):
            total = factors[label * (count + 1) + count]
            for term in range(count):
                total += factors[label * (count + 1) + term] * load_some(
                    terms, (term * labels + label) * cells + i, left
                )
            store_some(out, label * cells + i, left, total)
        if softmax != 0:
            softmax_in_place(out, i, cells, labels, left)
