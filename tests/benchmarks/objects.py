"""Counting objects against the forest and a watershed, and the time that clean-up and measuring take.

python tests/benchmarks/objects.py counts CASES
python tests/benchmarks/objects.py speed
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from case_files import read_set
from peers import Forest
from scipy import ndimage
from skimage import feature, measure, morphology, segmentation
from timing import best_of, heading, row

from napari_scribbleseg import (
    Geometry,
    Project,
    SparseLabels,
    drop_specks,
    fill_holes,
    measure_labels,
    save_project,
    segment,
    speck_size,
    split_touching,
)

SETS, FOREGROUND = ("nuclei", "phase-contrast"), 2
PEAK_DISTANCES = (5, 10, 15, 20, 30)


def scores(found, truth):
    """The count's relative error, and F1 over the pairs of objects whose IoU is above 0.5."""
    found, truth = (segmentation.relabel_sequential(labels.astype(np.intp))[0] for labels in (found, truth))
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    unions = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    matches = np.sum((2 * shared > unions)[1:, 1:])
    return abs(found.max() - truth.max()) / truth.max(), 2 * matches / (found.max() + truth.max())


def watershed(mask, distance):
    """The recipe in scikit-image's gallery: basins of the depth, from peaks at least `distance` apart."""
    depth = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(
        ndimage.gaussian_filter(depth, 1), distance, exclude_border=False, labels=measure.label(mask)
    )
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-depth, markers, mask=mask)


def dropped(objects):
    return drop_specks(objects, speck_size(objects))


def objects_by_method(case):
    ours = segment(case.image, case.scribbles, **case.geometry).labels == FOREGROUND
    forest = Forest(case).labels(case.scribbles) == FOREGROUND
    yield "segment, split", split_touching(ours)
    yield "segment, fill, split, drop", dropped(split_touching(fill_holes(ours)))
    for distance in PEAK_DISTANCES:
        yield f"forest, watershed {distance}", watershed(forest, distance)
        yield f"forest, fill, watershed {distance}, drop", dropped(watershed(fill_holes(forest), distance))


def counts(cases):
    rows = {}
    for name in SETS:
        for case in read_set(cases / name):
            for method, found in objects_by_method(case):
                rows.setdefault(method, {}).setdefault(name, []).append(scores(found, case.objects))
    heading("", *(f"{name}: {score}" for name in SETS for score in ("count error", "F1")))
    for method, by_set in rows.items():
        means = np.ravel([np.mean(by_set[name], axis=0) for name in SETS])
        row(method, *(f"{mean:.3f}" for mean in means))


def speed():
    shape, ball = (128, 512, 512), morphology.ball(8).astype(bool)
    labels, random = np.zeros(shape, np.uint32), np.random.default_rng(0)
    for label, corner in enumerate(random.integers(0, np.subtract(shape, ball.shape), (2000, 3)), 1):
        labels[tuple(map(slice, corner, corner + ball.shape))][ball] = label
    channels, mask = {name: random.integers(0, 4096, shape, np.uint16) for name in "ab"}, labels > 0
    with TemporaryDirectory() as folder:
        path, geometry, strokes = Path(folder, "project"), Geometry.plain(shape), np.zeros(shape, np.uint8)
        steps = {
            "drop_specks": lambda: drop_specks(labels, 100),
            "fill_holes": lambda: fill_holes(labels),
            "split_touching": lambda: split_touching(mask),
            "measure_labels": lambda: measure_labels(labels, channels=channels),
            "save_project": lambda: save_project(
                path, Project(geometry=geometry, scribbles=SparseLabels.of(strokes), kept=SparseLabels.of(labels))
            ),
        }
        heading("", "seconds")
        for name, step in steps.items():
            row(f"`{name}`", f"{best_of(step, 2, patience=4)[0]:.2f}")
        print(f"The project takes {path.stat().st_size / 2**20:.1f} MiB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("counts").add_argument("cases", type=Path)
    commands.add_parser("speed")
    arguments = parser.parse_args()
    counts(arguments.cases) if arguments.command == "counts" else speed()
