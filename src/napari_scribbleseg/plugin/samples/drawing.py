"""Strokes from lists of points."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from skimage import draw, morphology

Strokes = Mapping[int, Sequence[Sequence[tuple[int, int]]]]


def paint(strokes: Strokes, shape: tuple[int, ...], radius: int) -> NDArray[np.uint8]:
    """Paint each label's paths of (row, column) points with a round brush."""
    labels = np.zeros(shape, np.uint8)
    for label, paths in strokes.items():
        for path in paths:
            for start, end in pairwise(path):
                labels[draw.line(*start, *end)] = label
    thick: NDArray[np.uint8] = morphology.dilation(labels, morphology.disk(radius))
    return thick
