"""The numbers that labels get as finished classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def class_numbers(labels: NDArray[Any], background: int | None) -> NDArray[Any]:
    """Write the background as 0 and close the gap. A label's number never depends on which others are painted."""
    if background is None:
        return labels
    return np.where(labels == background, 0, labels - (labels > background))


def class_names(names: Mapping[int, str], background: int | None) -> dict[int, str]:
    """The labels' names, by their numbers as classes."""
    return {int(class_numbers(np.array(label), background)): names[label] for label in names if label != background}
