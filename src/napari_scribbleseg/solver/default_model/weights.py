"""How much each term counts. tests/benchmarks/accuracy_fit.py fits these tables and prints them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TERMS = ("look", "context", "edges", "changes", "strangeness", "rarity", "vagueness", "support", "colour")


class Weights(NamedTuple):
    """By term, for strokes that mean all alike, an object marked closely, and an object marked loosely."""

    first: NDArray[np.float64]
    """For the first guess, from which the last two terms are made."""
    final: NDArray[np.float64]


WEIGHTS = Weights(
    first=np.array(
        [
            [1.91, 0.31, 0.26],  # look
            [1.11, 0.77, 0.0],  # context
            [1.49, 1.88, 2.92],  # edges
            [0.6, 2.46, 1.16],  # changes
            [0.51, 2.34, 0.27],  # strangeness
            [1.3, 1.66, 0.0],  # rarity
            [0.48, 0.53, 0.0],  # vagueness
        ]
    ),
    final=np.array(
        [
            [0.92, 0.14, 0.0],  # look
            [0.37, 0.45, 0.0],  # context
            [0.56, 0.35, 1.16],  # edges
            [0.58, 0.88, 0.07],  # changes
            [0.0, 0.49, 0.0],  # strangeness
            [0.47, 0.48, 0.0],  # rarity
            [0.46, 0.26, 0.0],  # vagueness
            [1.76, 1.94, 1.19],  # support
            [1.93, 2.41, 1.56],  # colour
        ]
    ),
)
