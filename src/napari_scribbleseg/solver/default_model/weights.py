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
            [1.58, 0.0, 0.0],  # look
            [0.91, 0.6, 0.0],  # context
            [1.51, 1.22, 1.47],  # stroke colour
            [1.52, 1.45, 2.69],  # edges
            [0.34, 2.56, 0.96],  # changes
            [0.54, 2.25, 0.29],  # strangeness
            [1.79, 1.49, 0.16],  # rarity
            [1.02, 0.61, 0.0],  # vagueness
        ]
    ),
    final=np.array(
        [
            [0.96, 0.06, 0.0],  # look
            [0.29, 0.46, 0.0],  # context
            [0.33, 0.52, 0.49],  # stroke colour
            [0.69, 0.35, 1.05],  # edges
            [0.37, 1.31, 0.03],  # changes
            [0.03, 0.6, 0.0],  # strangeness
            [0.75, 0.51, 0.0],  # rarity
            [0.68, 0.34, 0.0],  # vagueness
            [1.85, 1.89, 1.52],  # support
            [1.75, 1.79, 0.94],  # local colour
        ]
    ),
)
