"""How far one object at a time and the suggested strokes get an annotator.

python tests/benchmarks/workbench.py CASES [cells suggestions]
"""

import argparse
from pathlib import Path

import numpy as np
from case_files import Case, read_set, set_folders
from peers import grow_cut
from scipy import ndimage as ndi
from skimage import filters, measure, morphology, segmentation
from timing import heading, row

from napari_scribbleseg.solver import Segmenter
from napari_scribbleseg.solver.one_object import segment_object
from napari_scribbleseg.solver.suggestions import suggest_strokes

MEMBRANE = 2
LEAST_CELL = 1000
STROKE_REACH = 8
SEEDS = 5


def depth_of(region):
    return ndi.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]


def cell_strokes(cell, is_closed):
    """A line along the cell's middle, and a loose ring of background or four arcs of it. All are three pixels wide."""
    depth = depth_of(cell)
    middle = ndi.binary_dilation(morphology.skeletonize(depth >= depth.max() / 2))
    ring = abs(ndi.distance_transform_edt(~cell) - 20) < 1.5
    angles = np.arctan2(*(axis - axis[cell].mean() for axis in np.indices(cell.shape)))
    return (2 * middle + (ring & (is_closed | (np.cos(4 * angles) > 0.5)))).astype(np.uint8)


def dice(found, wanted):
    return 2 * np.sum(found & wanted) / (found.sum() + wanted.sum())


def cell_scores(root, is_closed):
    """A cell is a connected region between membranes."""
    scores = []
    for case in read_set(root / "neurons-tem"):
        regions = measure.label((case.truth > 0) & (case.truth != MEMBRANE), connectivity=1)
        gradient = filters.sobel(filters.gaussian(case.image.astype(float), 2))
        large = np.flatnonzero(np.bincount(regions.ravel())[1:] >= LEAST_CELL) + 1
        for number in large[:: max(1, len(large) // 8)]:
            cell = regions == number
            strokes = cell_strokes(cell, is_closed)
            found = (
                segment_object(case.image, strokes, device="cpu").labels,
                grow_cut(Case(case.image, strokes, case.truth, case.spacing)),
                segmentation.watershed(gradient, strokes),
            )
            scores.append([dice(labels == 2, cell) for labels in found])
    return scores


def cells(root):
    heading("neurons-tem, mean Dice", "cells", "`segment_object`", "GrowCut", "watershed")
    for name, is_closed in ("a ring of background", True), ("four arcs of background", False):
        scores = cell_scores(root, is_closed)
        row(name, len(scores), *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def with_stroke_at(case, scribbles, place):
    """A short line through `place`, three pixels wide, in the true label of each pixel."""
    *plane, y, x = place
    stroke = (*plane, slice(max(0, y - 1), y + 2), slice(max(0, x - STROKE_REACH), x + STROKE_REACH + 1))
    painted = scribbles.copy()
    painted[stroke] = np.where(case.truth[stroke] == case.truth[place], case.truth[stroke], painted[stroke])
    return painted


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
    parts = {part.__name__: part for part in (cells, suggestions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.cases)
