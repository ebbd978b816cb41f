"""Fits the default model's weights, and scores them with each set left out and with each term taken away.

python tests/benchmarks/accuracy_fit.py CASES [--leave-out] [--ablate]

Prints the tables for default_model/weights.py. The loss is soft Dice on a sample of each case's pixels, with the
case's own strokes, wider ones and corrections. The scores are those of `segment` on the cases as they are.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import dice, print_header, print_row, solved
from accuracy_strokes import corrected, widened_inside
from case_files import read_set, set_folders
from scipy import ndimage as ndi
from scipy import optimize

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model import appearance, examples, intent, model
from napari_scribbleseg.solver.default_model.weights import TERMS, WEIGHTS, Weights
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.strokes import Strokes

MOST_CASES = 16
PIXELS = 4000
CORRECTIONS = 3
PENALTY = 2e-4
FIRST_TERMS = len(WEIGHTS.first)
NEVER = (1e9, 2e9)
# Parts that have no weight of their own, and how to switch each off. The weights stay as they are.
SWITCHES = {
    "varied examples": (appearance, "varied", lambda _device, values: values),
    "the random layer": (appearance, "UNITS", 0),
    "moving examples inwards": (examples, "_RIM", 0),
    "the claim on the border": (intent, "_SURROUNDING", NEVER),
    "the column for alike": (intent, "_SCATTER", NEVER),
    "the column for loose strokes": (intent, "_LOG_CLEARANCE", NEVER),
}


class Sample:
    """A case's pixels, drawn more densely from small labels and near boundaries, and its terms at them."""

    def __init__(self, case):
        region = Region.of(case.truth.shape, case.spacing, None)
        self.learner = model.DefaultLearner(Image.read(Cpu(), case.image, case.geometry["channel_axis"], region))
        self.strokes = Strokes.read(case.scribbles, region)
        self.evidence = self.learner.evidence(self.strokes, {}, Control())
        truth = case.truth.ravel()
        boundaries = ndi.uniform_filter((ndi.morphological_gradient(case.truth, 3) > 0) * 1.0, 15).ravel().clip(0)
        chances = 1 / truth.size + 1 / np.bincount(truth)[truth] / truth.max() + boundaries / boundaries.sum()
        chances *= truth > 0
        self.pixels = np.searchsorted(chances.cumsum(), (np.arange(PIXELS) + 0.5) / PIXELS * chances.sum())
        self.areas = (1 / chances[self.pixels]).astype(np.float32)
        self.truth = truth[self.pixels] == self.strokes.ids[:, None]
        self.regimes = self.evidence.intent.regimes
        self.terms = np.zeros((len(self.regimes), len(TERMS), PIXELS), np.float32)
        self.read_terms(range(FIRST_TERMS), WEIGHTS.first)

    def read_terms(self, terms, first):
        """The costs are linear in the final weights, so a weight of 1 on one term shows it."""
        for term in terms:
            alone = np.zeros_like(WEIGHTS.final)
            alone[term] = 1
            costs = self.learner.weigh(self.strokes, self.evidence, Weights(first, alone)).costs
            self.terms[:, term] = costs.reshape(len(costs), -1)[:, self.pixels]

    def soft_dice(self, table):
        """The mean over labels, and its gradient by the table."""
        terms = self.terms[:, : len(table)]
        scores = -np.einsum("lt,ltp->lp", (self.regimes @ table.T).astype(np.float32), terms)
        odds = np.exp(np.maximum(scores - scores.max(axis=0), -30))
        shares = odds / odds.sum(axis=0)
        hits, sizes = (shares * self.truth) @ self.areas, (shares + self.truth) @ self.areas
        by_share = 2 * self.areas * (self.truth - (hits / sizes)[:, None]) / sizes[:, None] / len(sizes)
        by_cost = shares * ((shares * by_share).sum(axis=0) - by_share)
        return np.mean(2 * hits / sizes), np.einsum("ltp,lp->tl", terms, by_cost) @ self.regimes


def samples_of(cases):
    """Each case as it is, with wider strokes, and after corrections."""
    variants = []
    for case in cases:
        variants += [case, widened_inside(case, 3)]
        for _ in range(CORRECTIONS):
            case = corrected(case, solved(case).labels)
        variants.append(case)
    return [Sample(case) for case in variants]


def fit_table(sets, terms, without):
    """Weights of 0 or more that give the best mean over the sets. Every fit starts from the same flat table."""

    def loss(flat):
        total, gradient = PENALTY * flat @ flat, 2 * PENALTY * flat
        for samples in sets:
            scores, slopes = zip(*(sample.soft_dice(flat.reshape(terms, -1)) for sample in samples), strict=True)
            total -= np.mean(scores) / len(sets)
            gradient -= np.mean(slopes, axis=0).ravel() / len(sets)
        return 100 * total, 100 * gradient

    bounds = [(0, 0 if term in without else None) for term in TERMS[:terms] for _ in WEIGHTS.first.T]
    found = optimize.minimize(loss, np.full(len(bounds), 0.5), jac=True, bounds=bounds, options={"maxiter": 25})
    return found.x.reshape(terms, -1).round(2)


def fit(sets, without=()):
    first = fit_table(sets, FIRST_TERMS, without)
    for samples in sets:
        for sample in samples:
            sample.read_terms(range(FIRST_TERMS, len(TERMS)), first)
    return Weights(first, fit_table(sets, len(TERMS), without))


def score(cases, weights):
    with patch.object(model, "WEIGHTS", weights):
        return np.mean([dice(case, solved(case).labels) for case in cases])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--leave-out", action="store_true", help="score each set with weights fitted on the others")
    parser.add_argument("--ablate", action="store_true", help="score again without each part, refitting for terms")
    arguments = parser.parse_args()
    cases = {folder.name: read_set(folder, MOST_CASES) for folder in set_folders(arguments.cases)}
    samples = {name: samples_of(own) for name, own in cases.items()}
    weights = fit(list(samples.values()))
    for stage, table in weights._asdict().items():
        print(stage, *(f"    {row.tolist()},  # {term}" for row, term in zip(table, TERMS, strict=False)), sep="\n")

    print_header(cases)
    print_row("fitted on all", {name: score(own, weights) for name, own in cases.items()})
    if arguments.leave_out:
        others = {name: [own for other, own in samples.items() if other != name] for name in cases}
        print_row("set left out", {name: score(own, fit(others[name])) for name, own in cases.items()})
    if not arguments.ablate:
        return
    for part, switch in SWITCHES.items():
        with patch.object(*switch):
            print_row(f"without {part}", {name: score(own, weights) for name, own in cases.items()})
    for term in TERMS:
        weights = fit(list(samples.values()), [term])
        print_row(f"without {term}", {name: score(own, weights) for name, own in cases.items()})


if __name__ == "__main__":
    main()
