"""How much each term counts. tests/benchmarks/accuracy_fit.py fits these tables and prints them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TERMS = (
    "look",
    "context",
    "stroke colour",
    "edges",
    "changes",
    "strangeness",
    "rarity",
    "vagueness",
    "support",
    "local colour",
)


class Weights(NamedTuple):
    """By term, for strokes that mean all alike, an object marked closely, and an object marked loosely."""

    first: NDArray[np.float64]
    """For the first guess, from which the last two terms are made."""
    final: NDArray[np.float64]


WEIGHTS = Weights(
    first=np.array(
        [
            [1.58, 0.22, 0.0],  # look
            [0.87, 0.61, 0.0],  # context
            [1.67, 1.1, 1.51],  # stroke colour
            [1.46, 1.4, 2.78],  # edges
            [0.3, 2.3, 0.77],  # changes
            [0.54, 2.47, 0.26],  # strangeness
            [1.31, 1.38, 0.0],  # rarity
            [0.88, 0.56, 0.0],  # vagueness
        ]
    ),
    final=np.array(
        [
            [1.06, 0.27, 0.0],  # look
            [0.16, 0.42, 0.0],  # context
            [0.48, 0.51, 0.51],  # stroke colour
            [0.64, 0.36, 1.11],  # edges
            [0.33, 1.09, 0.0],  # changes
            [0.03, 0.68, 0.0],  # strangeness
            [0.42, 0.47, 0.0],  # rarity
            [0.67, 0.32, 0.0],  # vagueness
            [1.77, 1.95, 1.47],  # support
            [1.87, 1.79, 1.06],  # local colour
        ]
    ),
)
