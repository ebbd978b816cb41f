"""The default model on every set: Dice, wide strokes, rescaled intensities, confidence and corrections.

python tests/benchmarks/accuracy.py CASES [--most N] [--corrections]
"""

import argparse
from pathlib import Path

import numpy as np
from accuracy_strokes import corrected, widened_inside
from case_files import read_set, set_folders
from timing import heading, row

from napari_scribbleseg.solver import Settings, segment

PHOTOGRAPHS = {"grabcut", "graz"}
CORRECTED_CASES, CORRECTIONS = 2, 10


def solved(case, **changes):
    return segment(case.image, case.scribbles, **case.geometry, settings=Settings(**changes))


def dice(case, labels):
    return case.dice_by_label(labels).mean()


def errors_among_least_confident(case, result):
    """The share of the wrong pixels that lie in the least confident tenth."""
    counted = case.truth > 0
    wrong = (result.labels != case.truth)[counted][np.argsort(result.confidence[counted], kind="stable")]
    return wrong[: len(wrong) // 10].sum() / max(wrong.sum(), 1)


def first_solves(case):
    result, rescaled = solved(case), case._replace(image=case.image.astype(np.float32) * 37.3 - 1024)
    return {
        "Dice": dice(case, result.labels),
        "without Potts": dice(case, solved(case, smoothness=0).labels),
        "3 pixels wider": dice(case, solved(widened_inside(case, 3)).labels),
        "% changed by rescaling": 100 * np.mean(solved(rescaled).labels != result.labels),
        "errors in least confident tenth": errors_among_least_confident(case, result),
        "taken as alike": "alike" in result.meanings.values(),
    }


def corrections(case):
    scores = []
    for _ in range(CORRECTIONS + 1):
        labels = solved(case).labels
        scores.append(dice(case, labels))
        case = corrected(case, labels)
    return {"after corrections": scores[-1], "corrections that cost 0.01": np.mean(np.diff(scores) < -0.01)}


def print_header(names):
    heading("", "scientific", *names)


def print_row(title, by_set):
    scientific = np.mean([value for name, value in by_set.items() if name not in PHOTOGRAPHS])
    row(title, f"{scientific:.4f}", *(f"{value:.3f}" for value in by_set.values()))


def print_means(measure, folders, most):
    by_set = {folder.name: [measure(case) for case in read_set(folder, most)] for folder in folders}
    for title in by_set[folders[0].name][0]:
        print_row(title, {name: np.mean([row[title] for row in rows]) for name, rows in by_set.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--most", type=int, help="cases a set")
    parser.add_argument("--corrections", action="store_true", help="also add ten strokes to two cases a set")
    arguments = parser.parse_args()
    folders = set_folders(arguments.cases)
    print_header([folder.name for folder in folders])
    print_means(first_solves, folders, arguments.most)
    if arguments.corrections:
        print_means(corrections, folders, CORRECTED_CASES)


if __name__ == "__main__":
    main()
