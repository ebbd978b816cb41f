"""Where a layer's pixels lie in the world, and how labels move from one grid to another."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pint
from napari.layers import Image, Labels
from numpy.typing import NDArray
from scipy import ndimage

_PIXEL_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """A layer's pixel grid at full resolution, without an RGB axis.

    Attributes
    ----------
    shape
        The number of pixels along each axis.
    to_world
        The homogeneous matrix from pixel indices to world coordinates.
    geometry
        The keywords that put a new layer on this grid.
    """

    shape: tuple[int, ...]
    to_world: NDArray[np.float64]
    geometry: dict[str, Any]

    @classmethod
    def of(cls, layer: Image | Labels) -> Self:
        """The grid that `layer` has now."""
        origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
        to_world = np.eye(layer.ndim + 1)
        to_world[:-1, :-1] = np.transpose([layer.data_to_world(step) - origin for step in np.eye(layer.ndim)])
        to_world[:-1, -1] = origin
        shape = tuple(int(length) for length in layer.data.shape[: layer.ndim])
        geometry = {
            **{name: np.array(getattr(layer, name)) for name in ("scale", "translate", "rotate", "shear")},
            "affine": np.array(layer.affine.affine_matrix),
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }
        return cls(shape, to_world, geometry)

    @property
    def unit(self) -> pint.Unit:
        """The unit of lengths, which is the last axis's."""
        unit: pint.Unit = self.geometry["units"][-1]
        return unit

    @property
    def spacing(self) -> tuple[float, ...]:
        """The length of a step along each axis."""
        return self.spacing_in(self.unit)

    def spacing_in(self, unit: pint.Unit) -> tuple[float, ...]:
        """`spacing` in another unit."""
        return tuple(np.linalg.norm(self._to_world_in(unit)[:-1, :-1], axis=0).tolist())

    def matches(self, other: "Grid") -> bool:
        """Whether both grids have the same pixels in the same places."""
        return self.shape == other.shape and self.is_aligned_with(other)

    def is_aligned_with(self, other: "Grid") -> bool:
        """Whether each index of this grid means the same place on the other, whatever their shapes."""
        if len(self.shape) != len(other.shape):
            return False
        if np.array_equal(self.to_world, other.to_world) and self.geometry["units"] == other.geometry["units"]:
            return True
        drift = self._to_indices_of(other) - np.eye(len(self.shape) + 1)
        return bool(np.all(np.abs(drift) @ [*self.shape, 1] < _PIXEL_TOLERANCE))

    def resample(self, labels: NDArray[Any], onto: "Grid") -> NDArray[Any]:
        """Move `labels` from this grid onto another, through world coordinates."""
        moved = np.zeros(onto.shape, labels.dtype)
        # Sampling alone would drop the strokes that are thinner than the new pixels, so each pixel is also pushed.
        painted = np.argwhere(labels)
        forward = self._to_indices_of(onto)
        pushed = np.rint(painted @ forward[:-1, :-1].T + forward[:-1, -1]).astype(np.intp)
        inside = np.all((pushed >= 0) & (pushed < onto.shape), axis=1)
        moved[tuple(pushed[inside].T)] = labels[tuple(painted[inside].T)]
        sampled = ndimage.affine_transform(
            labels, onto._to_indices_of(self), output_shape=onto.shape, order=0, mode="grid-constant"
        )
        return np.where(sampled != 0, sampled, moved)

    def _to_indices_of(self, other: "Grid") -> NDArray[np.floating]:
        return np.linalg.solve(other._to_world_in(self.unit), self._to_world_in(self.unit))

    def _to_world_in(self, unit: pint.Unit) -> NDArray[np.float64]:
        """`to_world` in `unit`. Axes that cannot be converted, such as plain pixels, stay as they are."""
        factors = [(1 * own).m_as(unit) if own.is_compatible_with(unit) else 1 for own in self.geometry["units"]]
        return self.to_world * np.array([*factors, 1], np.float64)[:, np.newaxis]
