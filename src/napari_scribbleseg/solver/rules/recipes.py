"""Statements about labels, as rules."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_scribbleseg.solver.rules.rule import Labels, Rule, as_group


def enclosed_by(inner: Labels, outer: Labels, labels: Iterable[int], *, penalty: float = math.inf) -> list[Rule]:
    """Of all the `labels`, `inner` touches none but `outer`. It may touch the image's border."""
    inside = as_group(inner)
    others = set(labels) - set(inside) - set(as_group(outer))
    return [Rule(inside, others, penalty=penalty)] if others else []


def in_order(
    labels: Sequence[Labels], direction: Sequence[float], *, thickness: float | None = None, penalty: float = math.inf
) -> list[Rule]:
    """Going in `direction`, the labels come in this order.

    Any may be missing along a line, unless a `thickness` is given: then each is at least that thick between those
    before and after it. Rules set all earlier labels against all later ones, as rules for pairs relax far more loosely.
    """
    groups = [as_group(label) for label in labels]

    def rule(sources: list[tuple[int, ...]], targets: list[tuple[int, ...]], within: float) -> Rule:
        return Rule(sum(sources, ()), sum(targets, ()), direction=direction, within=within, penalty=penalty)

    rules = [rule(groups[cut:], groups[:cut], math.inf) for cut in range(1, len(groups))]
    if thickness is not None:
        rules += [rule(groups[:layer], groups[layer + 1 :], thickness) for layer in range(1, len(groups) - 1)]
    return rules


def rules_from_matrix(penalties: ArrayLike, labels: Sequence[int] | None = None, **reach: Any) -> list[Rule]:
    """The paper's matrix: ``penalties[i, j]`` is the price of the label j near the label i.

    `labels` names the rows, from 1 by default, and `reach` gives the set as for a `Rule`. If both the matrix and the
    set are symmetric, each pair is counted in both orders, so each order gets half of the price.
    """
    matrix = np.asarray(penalties, float)
    ids = range(1, len(np.atleast_1d(matrix)) + 1) if labels is None else labels
    if matrix.shape != (len(ids), len(ids)):
        raise ValueError(f"The penalties have the shape {matrix.shape}. Give a row and a column for each label.")
    share = 0.5 if is_symmetric(**reach) and np.array_equal(matrix, matrix.T) else 1.0
    pairs = [(i, j) for i, j in np.argwhere(matrix != 0) if i != j]
    return [Rule(ids[i], ids[j], penalty=share * float(matrix[i, j]), **reach) for i, j in pairs]


def is_symmetric(direction: object = None, footprint: ArrayLike | None = None, **_: Any) -> bool:
    """Whether a set holds the opposite of each of its offsets."""
    return direction is None and (footprint is None or np.array_equal(footprint, np.flip(footprint)))
