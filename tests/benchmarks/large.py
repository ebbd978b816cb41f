"""Blocks against the whole solve, a volume beyond memory, and models on other images.

python tests/benchmarks/large.py CASES [blocks rules volume graph transfer files] [--side 1024]
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tifffile
import zarr
from case_files import read_set, set_folders
from generated import regions
from peers import Forest
from timing import best_of, heading, row

from napari_scribbleseg import (
    apply_model,
    apply_to_files,
    enclosed_by,
    in_order,
    segment,
    segment_volume,
    teach,
)
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.volumes import fitting, scene
from napari_scribbleseg.volumes.budget import ENOUGH
from napari_scribbleseg.volumes.plan import Plan
from napari_scribbleseg.volumes.scheduling import Scheduler
from napari_scribbleseg.volumes.source import Source
from phantoms import Counted

MOST_CASES = 10
TAUGHT = [(0, 1), (3, 4), (2,), (0, 2, 4)]


def in_thirds(case, **keywords):
    sides = [length // 3 for length in case.truth.shape]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "labels.zarr")
        result = segment_volume(case.image, case.scribbles, output, **case.geometry, block_shape=sides, **keywords)
        return result.labels[:], result


def as_if_huge(case):
    """With the fit of a volume whose strokes lie too far apart to be seen together, at an eighth of the size."""

    def windows(source, strokes, footprint, budget):
        with patch.object(scene, "scene_of", lambda *_: source.whole._replace(stop=(10**4,) * 3)):
            return list(scene.windows_of(source, strokes, footprint, budget))

    def eighth(frame, *_):
        return tuple(max(round(8 / step), 1) for step in frame.spacing)

    with patch.object(scene, "_TILE", (192, 64)), patch.multiple(fitting, windows_of=windows, reduction=eighth):
        return in_thirds(case)[0]


def border_errors(case, labels, whole, sides):
    """Within two pixels of a block's border, the errors of the blocks and of the whole solve. Then elsewhere."""
    near = np.zeros(case.truth.shape, bool)
    for axis, side in enumerate(sides):
        places = np.arange(near.shape[axis])
        near.swapaxes(0, axis)[(places > 2) & ((places + 2) % side < 4) & (side > 8)] = True
    return [
        np.sum((found != case.truth) & (case.truth > 0) & part) for part in (near, ~near) for found in (labels, whole)
    ]


def blocks(root, _side):
    heading("Dice", "whole", "in blocks", "worst case", "errors at borders", "elsewhere", "reduced fit")
    for folder in set_folders(root):
        scores, errors = [], []
        for case in read_set(folder, MOST_CASES):
            whole, (labels, result) = segment(case.image, case.scribbles, **case.geometry).labels, in_thirds(case)
            scores.append([case.dice_by_label(found).mean() for found in (whole, labels, as_if_huge(case))])
            errors.append(border_errors(case, labels, whole, result.block_shape))
        (dice, blocked, reduced), (near, near_whole, far, far_whole) = np.mean(scores, axis=0), np.sum(errors, axis=0)
        worst = min(own[1] - own[0] for own in scores)
        changes = f"{blocked - dice:+.3f}", f"{worst:+.3f}", f"{near / near_whole:.2f}×", f"{far / far_whole:.2f}×"
        row(folder.name, f"{dice:.3f}", *changes, f"{reduced - dice:+.3f}")


def rules(root, _side):
    heading("with hard rules", "Dice, whole", "in blocks", "violations, whole", "in blocks")
    for name, stated in ("axons-sem", enclosed_by(3, 2, [1, 2, 3])), ("retina-oct", in_order(range(1, 11), (1, 0))):
        found = []
        for case in read_set(root / name):
            whole = segment(case.image, case.scribbles, **case.geometry, rules=stated)
            labels, result = in_thirds(case, rules=stated)
            broken = sum(each.pixels for each in whole.violations), sum(result.violations.values())
            found.append([*(case.dice_by_label(own).mean() for own in (whole.labels, labels)), *broken])
        row(name, *(f"{dice:.3f}" for dice in np.mean(found, axis=0)[:2]), *np.sum(found, axis=0)[2:].astype(int))


def write_volume(folder, side):
    """`regions`, enlarged by whole pixels and given new noise, with the strokes of its slices."""
    small, factor = regions((128,) * 3), side // 128
    image = zarr.create_array(folder / "image.zarr", shape=(side,) * 3, chunks=(128,) * 3, dtype=np.uint16)
    strokes = zarr.create_array(folder / "strokes.zarr", shape=image.shape, chunks=image.chunks, dtype=np.uint8)
    rng, index = np.random.default_rng(0), np.arange(side) // factor
    for start in range(0, side, 128):
        slab = np.ix_(index[start : start + 128], index, index)
        noise = 60 * rng.standard_normal((128, side, side), np.float32)
        image[start : start + 128] = (1000 + 100 * small.truth[slab].astype(np.float32) + noise).astype(np.uint16)
        strokes[start : start + 128] = small.scribbles[slab] * (np.arange(128) % factor == 0)[:, None, None]
    return lambda z: small.truth[z // factor][np.ix_(index, index)]


def volume(_root, side):
    heading("uint16, four labels", "s", "ns a voxel", "peak GiB", "right")
    for length in 256, 448:
        case = regions((length,) * 3)
        seconds, result = best_of(lambda case=case: segment(case.image, case.scribbles, device="cpu"), 3, 20)
        right = np.mean(result.labels == case.truth)
        row(f"`segment`, {length}³", f"{seconds:.1f}", f"{seconds / length**3 * 1e9:.0f}", "", f"{right:.2%}")
    del case, result
    with tempfile.TemporaryDirectory() as name:
        truth_at = write_volume(folder := Path(name), side)
        arguments = [
            "run",
            "image.zarr",
            "strokes.zarr",
            "-o",
            "labels.ome.zarr",
            "--memory",
            "2GiB",
            "--device",
            "cpu",
        ]
        # A child starts with its parent's peak, so a small one stands in between.
        measured = (
            "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1)[2])"
        )
        start = time.perf_counter()
        command = [sys.executable, "-c", measured, sys.executable, "-m", "napari_scribbleseg.cli", *arguments]
        peak = int(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.split()[-1]) / 2**20
        seconds, labels = time.perf_counter() - start, zarr.open_array(folder / "labels.ome.zarr" / "0")
        right = np.mean([labels[z] == truth_at(z) for z in range(7, side, side // 16)])
        row(
            f"`scribbleseg run`, {side}³",
            f"{seconds:.0f}",
            f"{seconds / side**3 * 1e9:.0f}",
            f"{peak:.2f}",
            f"{right:.2%}",
        )


def idle(_block):
    return True


def graph(_root, _side):
    """The scheduler's own time for a terabyte, with tasks that do nothing."""
    from distributed import Client

    source = Source.of(Counted(np.zeros((1, 1, 1), np.uint16), (7937,) * 3), None, None)
    plan = Plan.of(source.region, None, Footprint.of(source, 4), ENOUGH, None)
    boxes = list(plan.whole.tiles(plan.sides))
    heading(f"{math.prod(plan.counts):,} blocks of {plan.sides}", "s")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for name, scheduler in ("threads", Scheduler()), ("a cluster", Scheduler(client)):
            row(name, f"{best_of(lambda own=scheduler: own.map(idle, boxes, 2, Control()), 1)[0]:.0f}")


def transfer(root, _side):
    heading("Dice on the other images", "ours", "forest", "splits that ours wins")
    for name in "axons-sem", "histology", "neurons-tem", "phase-contrast":
        cases, scores = read_set(root / name, 5), []
        forests = [Forest(case) for case in cases]
        for taught in TAUGHT:
            model = teach([(cases[i].image, cases[i].scribbles) for i in taught], **cases[0].geometry)
            trees = Forest.trained([(forests[i], cases[i].scribbles) for i in taught])
            found = [
                (case, apply_model(model, case.image, **case.geometry).labels, forest.predicted(trees))
                for i, (case, forest) in enumerate(zip(cases, forests, strict=True))
                if i not in taught
            ]
            scores.append(np.mean([[case.dice_by_label(own).mean() for own in both] for case, *both in found], axis=0))
        wins = sum(ours >= theirs for ours, theirs in scores)
        row(name, *(f"{score:.3f}" for score in np.mean(scores, axis=0)), f"{wins} of {len(scores)}")


def files(_root, _side):
    heading("1024×1024 TIFF files", "ms a file")
    case, count = regions((1024, 1024)), 40
    model, forest = teach([(case.image, case.scribbles)]), Forest(case)
    trees = Forest.trained([(forest, case.scribbles)])
    row("`apply_model`, in memory", f"{1e3 * best_of(lambda: apply_model(model, case.image))[0]:.0f}")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            tifffile.imwrite(Path(folder, f"{number}.tif"), np.roll(case.image, 20 * number, 1))
        seconds, outcomes = best_of(lambda: apply_to_files(model, [folder], Path(folder, "labels")), 1)
        assert not any(outcome.error for outcome in outcomes)
    row("`apply_to_files`", f"{1e3 * seconds / count:.0f}")
    row("the forest, in memory", f"{1e3 * best_of(lambda: Forest(case).predicted(trees), 1)[0]:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (blocks, rules, volume, graph, transfer, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--side", type=int, default=1024, help="of the large volume, a multiple of 128")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.cases, arguments.side)
