"""Times every feature through every interface.

python tests/benchmarks/speed.py CASES [peers scaling volume bandwidth start interfaces gpu]

All but `gpu` run on the CPU. Where there is a GPU, `gpu` runs too unless other parts are named.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from case_files import read_set, set_folders
from generated import many_regions, organ, regions
from peers import Forest, grow_cut
from scipy.stats import gmean
from timing import best_of, heading, peak_bytes, row

from napari_scribbleseg.solver import Segmenter, Settings, learn_rules, segment, solve
from napari_scribbleseg.solver.devices import on_device
from napari_scribbleseg.solver.potts.iteration import Iteration
from napari_scribbleseg.solver.potts.problem import FREE, Problem
from napari_scribbleseg.solver.potts.state import State


def first_solve(case, device="cpu", **keywords):
    return best_of(lambda: segment(case.image, case.scribbles, **case.geometry, device=device, **keywords))


def with_a_stroke(case, length):
    """The scribbles, and one more stroke along the middle row."""
    scribbles, middle = case.scribbles.copy(), case.truth.shape[-1] // 2
    stroke = (*(side // 2 for side in case.truth.shape[:-1]), slice(middle, middle + length))
    scribbles[stroke] = np.maximum(case.truth[stroke], 1)
    return scribbles


def update_seconds(case):
    segmenter = Segmenter(case.image, **case.geometry, device="cpu")
    segmenter.update(case.scribbles)
    return min(best_of(partial(segmenter.update, with_a_stroke(case, length)), 1)[0] for length in (20, 21, 22))


def race(case):
    features, forest = best_of(lambda: Forest(case), 1)
    retraining, _ = best_of(lambda: forest.labels(with_a_stroke(case, 20)), 1)
    return (
        first_solve(case)[0],
        features + retraining,
        best_of(lambda: grow_cut(case), 1)[0],
        update_seconds(case),
        retraining,
    )


def peers(root):
    race(regions((64, 64)))  # Imports and compilation.
    heading("set", "`segment`, ms", "forest", "GrowCut", "ratio", "`update`, ms", "forest retrained", "ratio")
    ratios = []
    for folder in set_folders(root):
        first, forest, growcut, update, retraining = 1e3 * np.mean([race(case) for case in read_set(folder, 2)], axis=0)
        ratios.append((min(forest, growcut) / first, retraining / update))
        cells = [f"{ms:.0f}" for ms in (first, forest, growcut, update, retraining)]
        row(folder.name, *cells[:3], f"{ratios[-1][0]:.1f}", *cells[3:], f"{ratios[-1][1]:.1f}")
    row("geometric mean", "", "", "", f"{gmean(ratios)[0]:.1f}", "", "", f"{gmean(ratios)[1]:.1f}")


def scaling(_root):
    heading("`segment`", "small, ms", "large, ms", "ratio")
    for change, small, large in [
        ("10x the pixels, from 512²", regions((512, 512)), regions((1620, 1620))),
        ("10x the voxels, from 100³", regions((100,) * 3), regions((216,) * 3)),
        ("10x the stroke pixels, from 4,000", regions((1024, 1024)), regions((1024, 1024), stroke_pixels=40_000)),
        ("40 labels for 4, at 1024²", regions((1024, 1024)), regions((1024, 1024), labels=40)),
    ]:
        before, after = (first_solve(case)[0] for case in (small, large))
        row(change, f"{before * 1e3:.0f}", f"{after * 1e3:.0f}", f"{after / before:.1f}")
    case = regions((160,) * 3)
    heading("160³ with four labels", "peak bytes a voxel")
    for name, work in (
        ("`segment`", lambda: segment(case.image, case.scribbles, device="cpu")),
        ("a `Segmenter`", lambda: update_seconds(case)),
    ):
        row(name, f"{peak_bytes(work) / case.truth.size:.0f}")


def volume(_root):
    case = organ()
    seconds, result = first_solve(case)
    dice = case.dice_by_label(result.labels)[1]
    del result
    heading("512x512x300, one organ", "first, s", "update, s", "peak GiB", "the organ's Dice")
    peak = peak_bytes(lambda: update_seconds(case)) + case.image.nbytes + case.scribbles.nbytes
    row("`Segmenter`", f"{seconds:.2f}", f"{update_seconds(case):.2f}", f"{peak / 2**30:.1f}", f"{dice:.3f}")


def bandwidth(_root, device="cpu"):
    """With every label active everywhere, on arrays far larger than the caches."""
    chosen = on_device(device, lambda choice: choice.device)
    xp = chosen.xp

    def seconds_of(work):
        return best_of(lambda: (work(), chosen.to_host(xp.zeros(1))), 4, 10)[0]

    source, target = xp.ones((2, 2**26), np.float32)
    copying = 2 * source.nbytes / seconds_of(lambda: [xp.copyto(target, source) for _ in range(10)]) * 10
    heading("Potts iteration", "ns a label and pixel", "GB/s", f"share of a copy's {copying / 1e9:.0f} GB/s")
    for shape, labels in ((1, 4096, 4096), 2), ((1, 4096, 4096), 4), ((256,) * 3, 4):
        costs = xp.asarray(np.random.default_rng(0).random((labels, *shape), np.float32))
        problem = Problem.from_volumes(
            chosen, costs, xp.ones(shape, np.float32), 1, xp.full(shape, FREE, np.uint16), (1, 1, 1)
        )
        state = State(problem)
        state.activate(xp.ones(state.slots.shape, bool))
        iteration = Iteration(problem, state)
        iteration.work_on(xp.ones(problem.tiling.size, bool))
        seconds = seconds_of(lambda iteration=iteration: iteration.run(10, 9)) / 10
        # A label's primal step reads its cost, u and duals, and writes u twice. Its dual step reads u and rewrites
        # the duals. A pixel adds a step size, a weight and a byte of edges.
        rate = costs[0].size * (labels * 4 * (5 + 3 * sum(side > 1 for side in shape)) + 9) / seconds
        row(
            f"{shape}, {labels} labels",
            f"{seconds / costs.size * 1e9:.3f}",
            f"{rate / 1e9:.0f}",
            f"{rate / copying:.0%}",
        )


def start(_root):
    script = "import numpy as n, napari_scribbleseg as s; s.segment(n.random.rand(99, 99), n.diag(range(99)) % 3)"
    heading("a new process", "s")
    with tempfile.TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {
            "NUMBA_CACHE_DIR": folder
        }
        for name, command, runs in [
            ("import and a small `segment`, compiling", ["-c", script], 1),
            ("the same, later", ["-c", script], 3),
            (
                "`scribbleseg demo` without a display",
                ["-c", "from napari_scribbleseg.cli import app; app()", "demo", "--output", folder],
                3,
            ),
            ("importing the package alone", ["-c", "import napari_scribbleseg"], 3),
        ]:
            seconds, _ = best_of(
                lambda command=command: subprocess.run(
                    [sys.executable, *command], env=environment, check=True, capture_output=True
                ),
                runs,
                60,
            )
            row(name, f"{seconds:.2f}")


def interfaces(_root):
    from speed_in_napari import compare_interfaces

    compare_interfaces()


def gpu(root):
    heading(on_device("cuda", lambda choice: choice.device.model), "ms")
    graz = read_set(root / "graz", 16)
    for name, cases, keywords in [
        ("a Graz case", graz, {}),
        ("a Graz case, the paper's model", [case.widened(6) for case in graz], {"settings": Settings.paper()}),
        ("256³, four labels", [regions((256,) * 3)], {}),
    ]:
        first_solve(cases[0], "cuda", **keywords)
        row(name, f"{1e3 * np.mean([first_solve(case, 'cuda', **keywords)[0] for case in cases]):.1f}")
    costs, truth = many_regions()
    rules = learn_rules(truth, footprint=np.ones((9, 9)))
    row(
        "21 labels with learned rules",
        f"{1e3 * best_of(lambda: solve(costs, rules=rules, device='cuda'), 3, 60)[0]:.0f}",
    )
    bandwidth(root, "cuda")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, scaling, volume, bandwidth, start, interfaces, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    has_gpu = on_device("auto", lambda choice: choice.device.name == "cuda")
    for name in arguments.parts or [name for name in parts if name != "gpu" or has_gpu]:
        parts[name](arguments.cases)
