"""Fits the networks of the model for one object, and writes object_model/weights.json.

python tests/benchmarks/object_fit.py CASES [--check]

The objects get generated strokes in every style and of several widths, and some are enlarged or reduced. With --check,
it also fits without two images of neurons-tem, and without the whole set, and scores those two images.
It takes about 8 GB.
"""

import argparse
import json
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy_strokes import widened_inside
from case_files import Case
from scipy import ndimage as ndi
from single_objects import KINDS, STYLES, dice_of, objects_of, painted
from sklearn.neural_network import MLPClassifier
from timing import heading, row

from napari_scribbleseg.solver import one_object
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.object_model import model, network
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.strokes import Strokes

# Objects for each style. Sets of few objects get fewer.
COUNTS = dict.fromkeys(KINDS, 12) | dict.fromkeys(("axons-sem", "histology", "nuclei", "phase-contrast"), 24)
COUNTS |= {"neurons-tem": 60, "generated": 48, "organ-ct": 3, "tumour-mri": 6, "ovary": 6}
UNITS = 16, 16, 16, 8  # The last network works on pixels.
POINTS = 400
OBJECT_WEIGHT = 1.25  # In doubt, Dice gains by taking a pixel.


def varied(case, rng):
    """At another magnification, or with another brush."""
    if case.truth.ndim == 2 and rng.random() < 0.4:
        zoom = rng.uniform(0.5, 1.5)
        image = ndi.zoom(case.image.astype(np.float32), (zoom, zoom, 1)[: case.image.ndim], order=1)
        case = Case(image, *(ndi.zoom(labels, zoom, order=0) for labels in (case.scribbles, case.truth)), case.spacing)
    return widened_inside(case, rng.integers(1, 6)) if rng.random() < 0.3 else case


class Sample:
    """An object in the first box, or in that which it would grow to."""

    def __init__(self, case, is_grown):
        whole, wanted = Region.of(case.truth.shape, case.spacing, None), case.truth == 2
        box = one_object._first_box(np.argwhere(case.scribbles).T, np.argwhere(case.scribbles == 2).T, whole)
        while is_grown and (grown := one_object._grown(box, wanted[box], wanted.shape)) != box:
            box = grown
        region = Region.of(wanted[box].shape, case.spacing, None)
        image = Image.read(Cpu(), case.image[box], None if case.image.ndim == wanted.ndim else wanted.ndim, region)
        scene, _ = model.ObjectLearner(image, 1).scene(Strokes.read(case.scribbles[box], region), Control())
        self.scene = replace(scene, fixed_terms=scene.fixed_terms.astype(np.float16))
        self.truth = case.truth[box].reshape(region.shape)

    def points(self, terms, rng):
        """Terms, answers and weights, drawn more densely in and around the object. All objects weigh the same."""
        truth = self.truth if terms.shape[1:] == self.truth.shape else self.scene.grid.thinned(Cpu(), self.truth)
        wanted = (truth == 2).astype(np.float32)
        near = ndi.uniform_filter(wanted, 11).clip(0, 1)
        chances = ((wanted + 8 * near * (1 - near) + 2 * wanted.mean() + 1e-6) * (truth > 0)).ravel().astype(float)
        chances /= chances.sum()
        drawn = np.searchsorted(chances.cumsum(), (np.arange(POINTS) + rng.uniform(0.1, 0.9)) / POINTS)
        answers, areas = wanted.flat[drawn], 1 / (chances[drawn] * POINTS * (wanted.sum() + 4))
        return terms.reshape(len(terms), -1)[:, drawn].T, answers, areas.clip(0, 0.05) * OBJECT_WEIGHT**answers


def samples_of(objects, count, rng):
    cases = (varied(case, rng) for style in STYLES for case in painted(objects, count, style, rng))
    return [Sample(case, rng.random() < 0.7) for case in cases if case.scribbles.max() == 2 and 1 in case.scribbles]


def fit_network(terms, answers, weights, units):
    """In the layout of `network.networks`. One more unit, which is always on, carries the bias."""
    means, spreads = terms.mean(axis=0, dtype=float), terms.std(axis=0, dtype=float)
    fitted = MLPClassifier([units], alpha=0.2, batch_size=1024, max_iter=5, warm_start=True, random_state=0)
    inputs = ((terms - means) / spreads).astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        for rate in 1e-2, 3e-3, 5e-4:
            fitted.set_params(learning_rate_init=rate).fit(inputs, answers, weights / weights.mean())
    (first, second), (biases, bias) = fitted.coefs_, fitted.intercepts_
    rows = np.column_stack([first.T / spreads, biases - (means / spreads) @ first, second])
    return np.vstack([rows, [*0 * means, 1, *bias]]).round(3).astype(np.float32, order="C")


def fit(samples):
    """Each network learns from the guesses of the one before."""
    rng, guesses, networks = np.random.default_rng(0), [sample.scene.first_guess for sample in samples], []
    for units in UNITS:
        points = []
        for index, sample in enumerate(samples):
            if networks:
                guesses[index] = network.log_odds(Cpu(), networks[-1], sample.scene.cell_terms(guesses[index]))
            terms = sample.scene.cell_terms if len(networks) + 1 < len(UNITS) else sample.scene.pixel_terms
            points.append(sample.points(terms(guesses[index]), rng))
        networks.append(fit_network(*map(np.concatenate, zip(*points, strict=True)), units))
    return networks


def print_scores(title, objects, networks):
    rng = np.random.default_rng(1)
    with patch.object(model, "networks", lambda: networks):
        scores = [np.mean([dice_of(case) for case in painted(objects, 40, style, rng)]) for style in STYLES]
    row(title, *(f"{score:.3f}" for score in scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--check", action="store_true")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    samples = {name: samples_of(objects_of(arguments.cases, name), count, rng) for name, count in COUNTS.items()}
    networks = fit([sample for own in samples.values() for sample in own])
    rounds = (",\n".join(json.dumps(unit) for unit in rows.astype(float).round(3).tolist()) for rows in networks)
    Path(network.__file__).with_name("weights.json").write_text("[[\n" + "\n], [\n".join(rounds) + "\n]]\n")
    if arguments.check:
        others = [sample for name, own in samples.items() if name != "neurons-tem" for sample in own]
        cells = objects_of(arguments.cases, "neurons-tem")
        images = list({id(case): case for case, *_ in cells}.values())
        unseen, seen = ([o for o in cells if any(o[0] is case for case in images[k::2])] for k in (1, 0))
        heading("neurons-tem, on two of its images, fitted", *STYLES)
        print_scores("on all", unseen, networks)
        print_scores("without these two", unseen, fit(others + samples_of(seen, COUNTS["neurons-tem"], rng)))
        print_scores("without the set", unseen, fit(others))


if __name__ == "__main__":
    main()
