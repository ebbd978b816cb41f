"""The first paper's experiments on the Graz cases, beside its own figures.

python tests/benchmarks/paper.py CASES [--plot FILE] [--device cuda]
"""

import argparse
import math
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from case_files import read_set
from scipy import ndimage as ndi
from timing import heading, row

from napari_scribbleseg.solver import Settings, segment
from napari_scribbleseg.solver.paper_model import model

# What changes, the brush radius, the settings, and the paper's Dice. Its brush size is read as a width.
ROWS = [
    ("the paper's constants", 6, {}, 0.931),
    ("brush 13 read as a radius", 13, {}, 0.931),
    ("brush 5", 2, {}, 0.922),
    ("brush 5 read as a radius", 5, {}, 0.922),
    ("strokes one pixel wide", 0, {}, None),
    ("appearance alone, brush 3", 1, {"position_width": math.inf}, 0.889),
    ("appearance alone", 6, {"position_width": math.inf}, None),
    ("position alone", 6, {"color_width": math.inf}, None),
    ("conditional", 6, {"conditional": True}, None),
    ("1/λ 200", 6, {"smoothness": 1.6}, 0.912),
    *[
        (
            f"σ {sigma}, 1/λ 100, γ {gamma}, α {alpha}, brush {brush}",
            brush // 2,
            {"color_width": sigma, "smoothness": 0.8, "edge_strength": gamma, "position_width": alpha},
            dice,
        )
        for sigma, gamma, alpha, brush, dice in [
            (1, 5, 0.7, 3, 0.909),
            (1.5, 5, 0.7, 3, 0.909),
            (1.5, 5, 0.7, 5, 0.910),
            (1.5, 5, 1, 5, 0.917),
            (1.5, 4, 1, 5, 0.917),
            (1.5, 5, 1.8, 5, 0.923),
            (1.5, 5, 1.8, 13, 0.927),
        ]
    ],
    *[(f"γ {gamma}", 6, {"edge_strength": gamma}, None) for gamma in (0, 2.5, 10, 20)],
    *[(f"σ {sigma}", 6, {"color_width": sigma}, None) for sigma in (0.65, 2.6)],
    ("1/λ 62", 6, {"smoothness": 0.5}, None),
    ("tolerance 0.0001", 6, {"tolerance": 1e-4}, None),
]


def report(name, cases, device, changes=(), published=None):
    settings, start = Settings.paper(**dict(changes)), time.perf_counter()
    found = [segment(case.image, case.scribbles, settings=settings, device=device).labels for case in cases]
    seconds = (time.perf_counter() - start) / len(cases)
    scores = [case.dice_by_label(labels) for case, labels in zip(cases, found, strict=True)]
    by_case = np.array([score.mean() for score in scores])
    error = by_case.std(ddof=1) / math.sqrt(len(cases))
    cells = (
        f"{by_case.mean():.3f} ± {error:.3f}",
        f"{np.concatenate(scores).mean():.3f}",
        published or "",
        f"{seconds:.3f}",
    )
    row(name, *cells)


def trimmed(case):
    """Without the stroke pixels that a wide brush spills onto other labels."""
    return case._replace(scribbles=np.where(case.scribbles == case.truth, case.scribbles, 0))


def moved(case, rng):
    """The strokes shifted by 15 pixels in a random direction, where they stay on their own label."""
    angle = rng.uniform(0, 2 * np.pi)
    shifted = ndi.shift(case.scribbles, 15 * np.array([np.sin(angle), np.cos(angle)]), order=0)
    shifted[shifted != case.truth] = 0
    return case._replace(scribbles=np.where(np.isin(case.scribbles, shifted), shifted, case.scribbles))


def halved(case, _rng):
    """The left half of each label's strokes."""
    scribbles, columns = case.scribbles.copy(), np.arange(case.truth.shape[1])
    for label in np.unique(scribbles[scribbles > 0]):
        scribbles[(scribbles == label) & (columns > np.median(np.nonzero(scribbles == label)[1]))] = 0
    return case._replace(scribbles=scribbles)


def scattered(case, rng):
    """As many stroke pixels, anywhere in their label."""
    scribbles = np.zeros_like(case.scribbles)
    for label in np.unique(case.truth[case.truth > 0]):
        scribbles.flat[rng.choice(np.flatnonzero(case.truth == label), np.sum(case.scribbles == label))] = label
    return case._replace(scribbles=scribbles)


def plot(cases, device, path):
    from matplotlib.figure import Figure

    figure = Figure((9, 3.2), layout="constrained")
    for axes, case in zip(figure.subplots(1, len(cases)), cases, strict=True):
        result = segment(case.image, case.scribbles, settings=Settings.paper(tolerance=1e-4), device=device)
        iterations, primal, dual = np.transpose(result.history[1:])
        axes.semilogx(iterations, primal - dual[-1], ".-", label="primal")
        axes.semilogx(iterations, dual - dual[-1], ".-", label="dual")
        axes.set(title=f"{len(result.label_ids)} labels", xlabel="iterations", ylabel="energy above the last dual")
        axes.legend()
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--headline", action="store_true", help="only the first row")
    parser.add_argument("--plot", type=Path, help="draw the energies of two cases here")
    arguments = parser.parse_args()
    device, thin = arguments.device, read_set(arguments.cases / "graz")
    wide = [case.widened(6) for case in thin]
    segment(wide[0].image, wide[0].scribbles, settings=Settings.paper(), device=device)  # Compile.
    if arguments.plot:
        plot([wide[0], wide[len(wide) // 12]], device, arguments.plot)

    heading("", "Dice by case", "by segment", "paper", "s")
    for name, radius, changes, published in ROWS[: 1 if arguments.headline else None]:
        report(name, wide if radius == 6 else [case.widened(radius) for case in thin], device, changes, published)
    if arguments.headline:
        return
    for radius in 6, 13:
        report(f"radius {radius}, kept inside each label", [trimmed(case.widened(radius)) for case in thin], device)
    for ratio in 1e-4, 1e-10, 1e-20:
        with patch.object(model, "DENSITY_RANGE", ratio):
            report(f"densities floored at {ratio:g} of the highest", wide, device)
            report("the same, appearance alone", wide, device, {"position_width": math.inf})
    rng = np.random.default_rng(0)
    report("strokes moved", [moved(case, rng) for case in wide], device)
    report("half of the strokes", [halved(case, rng) for case in wide], device)
    report("strokes scattered", [scattered(case, rng) for case in wide], device)


if __name__ == "__main__":
    main()
