"""The user's labels, checked, and their connected pieces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage import measure

from napari_scribbleseg.solver.region import Region, shape_of


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Labels without their axes of length one, which have no inside and no border."""

    values: NDArray[Any]
    spacing: tuple[float, ...]
    """In units of the smallest."""
    pixel_size: float
    """The area or volume of a pixel, over all of the user's axes."""
    full_shape: tuple[int, ...]

    @classmethod
    def of(cls, labels: ArrayLike, spacing: Sequence[float] | None) -> Self:
        """Check a 2D or 3D label map and its spacing."""
        region, values = Region.of(shape_of(labels), spacing, None), np.asarray(labels)
        if values.dtype.kind not in "bui":
            raise TypeError(f"The labels have the dtype {values.dtype}, but labels are whole numbers. Convert them.")
        axes = region.axes or (0,)
        squeezed = values.reshape([values.shape[axis] for axis in axes])
        native = np.ascontiguousarray(squeezed, values.dtype.newbyteorder("="))
        return cls(native, region.spacing[-len(axes) :], math.prod(region.steps), values.shape)

    def pieces(self) -> NDArray[Any]:
        """A number from 1 for each set of pixels of one label that hang together by faces, edges or corners."""
        pieces: NDArray[Any] = measure.label(self.values)
        return pieces

    def sizes(self, pieces: NDArray[Any]) -> NDArray[np.floating]:
        """The area or volume of each piece, by its number. That of the number 0 is 0."""
        return np.bincount(pieces[pieces != 0], minlength=1) * self.pixel_size
