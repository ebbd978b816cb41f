"""What rules gain on real cases, and what they cost.

python tests/benchmarks/rules.py CASES [accuracy] [reach] [balls] [matrix]
"""

import argparse
from pathlib import Path

import numpy as np
from case_files import read_set
from generated import many_regions, sheathed
from scipy import ndimage as ndi
from timing import best_of, heading, peak_bytes, row

from napari_scribbleseg.solver import Rule, Segmenter, in_order, learn_rules, rules_from_matrix, segment, solve

LAYERS = range(1, 11)


def out_of_order(labels):
    return np.sum(labels < np.maximum.accumulate(labels, axis=0))


def bare_axon(labels):
    return np.sum(ndi.binary_dilation(labels == 3, np.ones((3, 3))) & (labels == 1))


def learned(**reach):
    return lambda case, others: learn_rules([other.truth for other in others], spacing=case.spacing, **reach)


# For each set, an independent count of violations and the rules to try.
TRIALS = {
    "axons-sem": (bare_axon, {"axon never touches background": lambda *_: [Rule(3, 1)]}),
    "retina-oct": (
        out_of_order,
        {
            "layers in order": lambda *_: in_order(LAYERS, (1, 0)),
            "in order, at least 1 pixel thick": lambda case, _: in_order(LAYERS, (1, 0), thickness=case.spacing[0]),
            "in order, at least 3 pixels thick": lambda case, _: in_order(
                LAYERS, (1, 0), thickness=3 * case.spacing[0]
            ),
            "learned, touching": learned(),
            "learned, 10 pixels down": learned(direction=(1, 0), within=10),
        },
    ),
    "heart-mri": (
        None,
        {
            "learned, within 3 mm": learned(within=3),
            "learned, within 6 mm": learned(within=6),
            "learned, touching": learned(),
        },
    ),
}


def accuracy(root):
    heading("set", "rules", "Dice", "cases better, worse", "violations")
    for name, (count, trials) in TRIALS.items():
        cases, plain = read_set(root / name), None
        segmenters = [Segmenter(case.image, **case.geometry) for case in cases]
        for trial, make in ({"none": lambda *_: ()} | trials).items():
            found = [
                segmenter.update(case.scribbles, rules=make(case, [c for c in cases if c is not case])).labels
                for case, segmenter in zip(cases, segmenters, strict=True)
            ]
            dice = np.array([case.dice_by_label(labels).mean() for case, labels in zip(cases, found, strict=True)])
            plain = dice if plain is None else plain
            violations = sum(map(count, found)) if count else ""
            row(name, trial, f"{dice.mean():.3f}", f"{sum(dice > plain)}, {sum(dice < plain)}", violations)


def reach(root):
    heading("set", "hard rule", "`solve`, ms", "ratio", "`segment`, ms", "ratio")
    for name, trial, rules in [
        ("axons-sem", "touching", [Rule(3, 1)]),
        ("axons-sem", "5 pixels", [Rule(3, 1, within=5)]),
        ("retina-oct", "ten layers in order", in_order(LAYERS, (1, 0))),
        ("heart-mri", "3 pixels, 3D", [Rule(4, (1, 2), within=3)]),
        *[("ovary", f"{radius} pixels", [Rule(3, 1, within=radius)]) for radius in (10, 20, 40)],
        ("neurons-tem", "40 pixels", [Rule(3, 2, within=40)]),
    ]:
        (case,) = read_set(root / name, 1)
        cells = [f"{ruled * 1e3:.0f} | {ruled / plain:.1f}" for plain, ruled in seconds_without_and_with(case, rules)]
        row(name, trial, *cells)


def seconds_without_and_with(case, rules):
    geometry = case.geometry | {"spacing": np.divide(case.spacing, min(case.spacing))}
    posterior, shape = segment(case.image, case.scribbles, **geometry, device="cpu")._posterior, case.truth.shape
    term, costs = posterior.term, posterior.term.costs[posterior.ascending].reshape(-1, *shape)
    problem = {
        "edge_weights": term.edge_weights.reshape(shape),
        "smoothness": term.smoothness,
        "spacing": geometry["spacing"],
    }
    for work in [
        lambda rules: solve(costs, scribbles=case.scribbles, **problem, rules=rules),
        lambda rules: segment(case.image, case.scribbles, **geometry, rules=rules),
    ]:
        yield [best_of(lambda work=work, chosen=chosen: work(chosen))[0] for chosen in ((), rules)]


def matrix(_root):
    costs, truth = many_regions()
    box = np.ones((9, 9))
    penalties = np.zeros((21, 21))
    for rule in learn_rules(truth, footprint=box):
        penalties[rule.label - 1, rule.avoid - 1] = 2 * rule.penalty
    heading("21 labels at 320x213", "rules", "s", "MiB", "gap", "right pixels")
    for trial, rules in [
        ("no rules", []),
        ("learned, 9x9", rules_from_matrix(penalties, footprint=box)),
        ("learned, a sample of 10 offsets", rules_from_matrix(penalties, footprint=box, sample=10)),
        ("learned, plus 1 on every pair", rules_from_matrix(penalties + 1, footprint=box)),
    ]:
        peak = peak_bytes(lambda rules=rules: solve(costs, rules=rules))
        seconds, result = best_of(lambda rules=rules: solve(costs, rules=rules))
        row(
            trial,
            len(rules),
            f"{seconds:.2f}",
            f"{peak / 2**20:.0f}",
            f"{result.gap:.4f}",
            f"{np.mean(result.labels == truth):.3f}",
        )


def balls(_root):
    """The wider the ball, the more it asks: the sheath is 10 pixels thick."""
    costs, _ = sheathed((128, 128, 128), np.random.default_rng(0))
    solve(costs[:, ::4, ::4, ::4], rules=[Rule(3, 1, within=6)])
    heading("a core kept from the ground, at 128³", "s", "iterations", "converged")
    for radius in 0, 3, 10, 20, 30:
        rules = [Rule(3, 1, within=radius)] if radius else []
        seconds, result = best_of(lambda rules=rules: solve(costs, rules=rules), runs=1)
        row(f"{radius} pixels" if rules else "no rule", f"{seconds:.1f}", result.iterations, result.converged)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, reach, balls, matrix)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.cases)
