"""Which parts, seen in separate windows of one image, are one."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.default_model.parts import Parts
from napari_scribbleseg.solver.default_model.position import Face


class Glimpse(NamedTuple):
    """A window's parts."""

    cells: Box
    """Where the window lies among the image's cells."""
    cuts: Sequence[Face]
    parts: Parts
    marked: Sequence[NDArray[np.intp]]
    """See `Parts.marked`."""


def joined(glimpses: Sequence[Glimpse]) -> list[NDArray[np.intp]]:
    """For each label, the parts under its marks, numbered through the whole image.

    Parts that overlap are one. So are all that leave the windows, since they may meet where nobody has looked.
    """
    firsts = np.cumsum([0, *(glimpse.parts.numbers.max() for glimpse in glimpses)])
    numbers = [glimpse.parts.numbers + first for glimpse, first in zip(glimpses, firsts, strict=False)]
    seen_elsewhere = [np.zeros(glimpse.cells.shape, bool) for glimpse in glimpses]
    links = [np.zeros((2, 1), np.intp)]
    for this, other in permutations(range(len(glimpses)), 2):
        if (shared := glimpses[this].cells.within(glimpses[other].cells)).size:
            here, there = (shared.seen_from(glimpses[which].cells).slices for which in (this, other))
            seen_elsewhere[this][here] = True
            if this < other:
                agreeing = glimpses[this].parts.winners[here] == glimpses[other].parts.winners[there]
                links.append(_pairs(numbers[this][here][agreeing], numbers[other][there][agreeing]))
    for glimpse, own, seen in zip(glimpses, numbers, seen_elsewhere, strict=True):
        leaving = (own.take(end, axis)[~seen.take(end, axis)] for axis, end in glimpse.cuts)
        links += [_pairs(part, np.zeros_like(part)) for part in leaving]
    ends = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (firsts[-1] + 1,) * 2)
    wholes = csgraph.connected_components(graph, directed=False)[1]
    marked = [[own + first for own in glimpse.marked] for glimpse, first in zip(glimpses, firsts, strict=False)]
    return [wholes[np.concatenate(own)] for own in zip(*marked, strict=True)]


def _pairs(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    """Without the columns that repeat the one before."""
    pairs = np.array([first, second])
    return pairs[:, np.diff(pairs, prepend=-1).any(axis=0)]
