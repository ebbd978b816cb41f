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
            [1.45, 0.0, 0.0],  # look
            [0.9, 0.63, 0.0],  # context
            [1.58, 1.04, 1.42],  # stroke colour
            [1.6, 1.54, 2.7],  # edges
            [0.35, 2.56, 0.96],  # changes
            [0.55, 2.28, 0.27],  # strangeness
            [1.69, 1.38, 0.16],  # rarity
            [0.84, 0.68, 0.0],  # vagueness
        ]
    ),
    final=np.array(
        [
            [0.83, 0.09, 0.0],  # look
            [0.27, 0.46, 0.0],  # context
            [0.37, 0.44, 0.51],  # stroke colour
            [0.7, 0.47, 1.05],  # edges
            [0.35, 1.44, 0.06],  # changes
            [0.0, 0.69, 0.0],  # strangeness
            [0.65, 0.42, 0.0],  # rarity
            [0.6, 0.4, 0.0],  # vagueness
            [1.93, 1.82, 1.53],  # support
            [1.95, 1.82, 0.96],  # local colour
        ]
    ),
)
