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
            [1.57, 0.22, 0.0],  # look
            [0.87, 0.62, 0.0],  # context
            [1.68, 1.09, 1.52],  # stroke colour
            [1.49, 1.4, 2.75],  # edges
            [0.28, 2.32, 0.77],  # changes
            [0.56, 2.48, 0.29],  # strangeness
            [1.5, 1.39, 0.0],  # rarity
            [0.73, 0.52, 0.0],  # vagueness
        ]
    ),
    final=np.array(
        [
            [1.01, 0.29, 0.0],  # look
            [0.2, 0.41, 0.0],  # context
            [0.46, 0.5, 0.49],  # stroke colour
            [0.63, 0.39, 1.08],  # edges
            [0.35, 1.15, 0.0],  # changes
            [0.04, 0.73, 0.0],  # strangeness
            [0.58, 0.52, 0.0],  # rarity
            [0.53, 0.26, 0.0],  # vagueness
            [1.8, 1.92, 1.5],  # support
            [1.84, 1.76, 1.07],  # local colour
        ]
    ),
)
