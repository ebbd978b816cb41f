"""What the numbers in Kept mean, and how they follow from those of the strokes."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

NUMBERING_KEY = "scribbleseg_numbering"
MOST_CLASSES = 64
"""A layer with more labels than this holds objects: nobody paints so many."""


class KeepAs(StrEnum):
    """How kept pixels are numbered."""

    CLASSES = "classes"
    OBJECTS = "separate objects"


@dataclass(frozen=True)
class Numbering:
    """It lives in Kept's metadata, from the first Keep on."""

    keep_as: KeepAs
    background: int | None = None
    """The label that classes were numbered around."""

    @classmethod
    def of(cls, kept: Labels | None) -> Self | None:
        """None for a layer from elsewhere."""
        return None if kept is None else kept.metadata.get(NUMBERING_KEY)


def stroke_numbers(classes: NDArray[Any], background: int | None) -> NDArray[Any]:
    """The inverse of `class_numbers`."""
    if background is None:
        return classes
    wide = classes.astype(np.promote_types(classes.dtype, np.uint32))
    return np.where(wide == 0, background, wide + (wide >= background))
