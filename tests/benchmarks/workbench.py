"""How far one object at a time and the suggested strokes get an annotator.

python tests/benchmarks/workbench.py CASES [cells objects speed suggestions]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from case_files import read_set, set_folders
from peers import grow_cut
from scipy import ndimage as ndi
from single_objects import KINDS, STYLES, dice_of, objects_of, painted
from skimage import measure, segmentation
from timing import best_of, heading, row

from napari_scribbleseg.solver import Segmenter, segment
from napari_scribbleseg.solver.one_object import segment_object
from napari_scribbleseg.solver.suggestions import suggest_strokes

STROKE_REACH = 8
SEEDS = 5
CELLS, OTHER_OBJECTS = 60, 6  # For each style of strokes.


def watershed(case):
    """Seeded, on the smoothed gradient."""
    channels = np.moveaxis(case.image.reshape(*case.truth.shape, -1).astype(np.float32), -1, 0)
    sigma = 2 * min(case.spacing) / np.array(case.spacing)
    return segmentation.watershed(sum(ndi.gaussian_gradient_magnitude(c, sigma) for c in channels), case.scribbles)


def object_scores(objects, count, styles, peers):
    """The mean Dice of `segment_object`, `segment` and the peers."""
    rng, scores = np.random.default_rng(2), []
    for case in (case for style in styles for case in painted(objects, count, style, rng)):
        whole = segment(case.image, case.scribbles, **case.geometry, device="cpu").labels
        scores.append([dice_of(case, labels) for labels in (None, whole, *(peer(case) for peer in peers))])
    return [f"{score:.3f}" for score in np.mean(scores, axis=0)]


def cells(root):
    heading("neurons-tem, mean Dice", "`segment_object`", "`segment`", "GrowCut", "watershed")
    found = objects_of(root, "neurons-tem")
    for style in STYLES:
        row(style, *object_scores(found, CELLS, [style], [grow_cut, watershed]))


def objects(root):
    heading("all styles, mean Dice", "`segment_object`", "`segment`", "watershed")
    for name in list(KINDS)[1:]:
        row(name, *object_scores(objects_of(root, name), OTHER_OBJECTS, STYLES, [watershed]))


def speed(_root):
    heading("a noisy ball", "radius", "pixels solved", "ms")
    for shape, radius in ((2048, 2048), 40), ((2048, 2048), 300), ((300, 512, 512), 20), ((300, 512, 512), 50):
        image, scribbles = np.zeros((2, *shape), np.uint8)
        near = tuple(slice(length // 2 - 2 * radius, length // 2 + 2 * radius) for length in shape)
        inside = sum(axis**2 for axis in np.ogrid[(slice(-2 * radius, 2 * radius),) * len(shape)]) < radius**2
        image[near] = 100 + 50 * inside + np.random.default_rng(0).integers(40, size=inside.shape)
        plane, middle = scribbles[near][(2 * radius,) * (len(shape) - 2)], 2 * radius
        plane[middle - 1 : middle + 2, middle - radius // 2 : middle + radius // 2] = 2
        plane[radius - 12 : radius - 9, radius : 3 * radius] = 1
        seconds, result = best_of(partial(segment_object, image, scribbles, device="cpu"))
        row("x".join(map(str, shape)), radius, f"{np.count_nonzero(result.labels):,}", f"{1000 * seconds:.0f}")


def with_stroke_at(case, scribbles, place):
    """A short line through `place`, three pixels wide, in the true label of each pixel."""
    *plane, y, x = place
    stroke = (*plane, slice(max(0, y - 1), y + 2), slice(max(0, x - STROKE_REACH), x + STROKE_REACH + 1))
    more = scribbles.copy()
    more[stroke] = np.where(case.truth[stroke] == case.truth[place], case.truth[stroke], more[stroke])
    return more


def thinned(case, rng):
    """Each label with about half of its strokes, so that every seed starts from another result."""
    pieces, scribbles = measure.label(case.scribbles), np.zeros_like(case.scribbles)
    for label in np.setdiff1d(case.scribbles, 0):
        own = np.unique(pieces[case.scribbles == label])
        scribbles[np.isin(pieces, rng.choice(own, (len(own) + 1) // 2, replace=False))] = label
    return scribbles


def gains(case, seed):
    """The Dice that ten strokes add, at the suggested places and at random ones."""
    rng, segmenter = np.random.default_rng(seed), Segmenter(case.image, **case.geometry, device="cpu")
    suggested = random = thinned(case, rng)
    result = segmenter.update(suggested)
    start = case.dice_by_label(result.labels).mean()
    counted = np.argwhere(case.truth)
    for _ in range(10):
        places = [place for place in map(tuple, suggest_strokes(result)) if case.truth[place]]
        suggested = with_stroke_at(case, suggested, places[0]) if places else suggested
        random = with_stroke_at(case, random, tuple(rng.choice(counted)))
        result = segmenter.update(suggested)
    return [case.dice_by_label(found.labels).mean() - start for found in (result, segmenter.update(random))]


def suggestions(root):
    heading("Dice gained by ten strokes", "suggested", "random")
    means = []
    for folder in set_folders(root):
        cases = read_set(folder, SEEDS)
        means.append(np.mean([gains(cases[seed % len(cases)], seed) for seed in range(SEEDS)], axis=0))
        row(folder.name, *(f"{gain:.4f}" for gain in means[-1]))
    row("mean", *(f"{gain:.4f}" for gain in np.mean(means, axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cells, objects, speed, suggestions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.cases)
