"""`solve` beside PyMaxflow, on the costs that the models give for real cases.

python tests/benchmarks/potts.py CASES [--model paper]

PyMaxflow's α-expansion takes no edge weights, so both sides get their mean. It measures boundaries along the axes
where we measure them by length, so the two minimise slightly different energies, and agree on most pixels only.
"""

import argparse
from pathlib import Path

import maxflow
import numpy as np
from case_files import read_set, set_folders
from scipy.stats import gmean
from timing import best_of, heading, row

from napari_scribbleseg.solver import Settings, segment, solve


def costs_of(case, model):
    """Costs in which strokes are as good as fixed, and the mean price of a boundary."""
    result = segment(case.image, case.scribbles, **case.geometry, settings=Settings(model=model), device="cpu")
    term = result._posterior.term
    price = term.smoothness * float(term.edge_weights.mean())
    costs = term.costs[result._posterior.ascending].reshape(-1, *case.truth.shape)
    ids = np.reshape(result.label_ids, (-1, *[1] * case.truth.ndim))
    return np.where(case.scribbles > 0, 10 * price * (case.scribbles != ids), costs).astype(np.float32), price


def graph_cut(costs, price):
    if len(costs) > 2:
        return maxflow.fastmin.aexpansion_grid(
            np.moveaxis(costs, 0, -1).astype(float, "C"), price * (1 - np.eye(len(costs)))
        )
    graph = maxflow.GraphFloat(costs[0].size, costs[0].size * costs[0].ndim)
    nodes = graph.add_grid_nodes(costs[0].shape)
    graph.add_grid_edges(
        nodes, price, structure=maxflow.vonNeumann_structure(nodes.ndim, directed=True), symmetric=True
    )
    graph.add_grid_tedges(nodes, costs[1], costs[0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def compare(costs, price):
    ours, result = best_of(lambda: solve(costs, smoothness=price, device="cpu"))
    theirs, labels = best_of(lambda: graph_cut(costs, price))
    assert result.converged
    return ours, theirs, np.mean(result.labels == labels + 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--most", type=int, default=2, help="cases a set")
    arguments = parser.parse_args()
    heading("set", "labels", "ours, ms", "PyMaxflow, ms", "ratio", "same label")
    ratios = {"two labels": [], "more labels": []}
    for folder in (
        [arguments.cases / name for name in arguments.sets] if arguments.sets else set_folders(arguments.cases)
    ):
        problems = [costs_of(case, arguments.model) for case in read_set(folder, arguments.most)]
        for kind, found in ratios.items():
            if chosen := [problem for problem in problems if (len(problem[0]) == 2) == (kind == "two labels")]:
                ours, theirs, same = gmean([compare(*problem) for problem in chosen])
                found.append(theirs / ours)
                labels = max(len(costs) for costs, _ in chosen)
                row(folder.name, labels, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.0f}", f"{found[-1]:.1f}", f"{same:.3f}")
    for kind, found in ratios.items():
        if found:
            print(f"{kind}: {gmean(found):.1f}x as a geometric mean, and {min(found):.1f}x at the least")


if __name__ == "__main__":
    main()
