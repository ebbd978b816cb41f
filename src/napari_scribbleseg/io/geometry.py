"""Where an image's pixels lie, in space and time."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from napari_scribbleseg.io.records import Record
from napari_scribbleseg.io.units import convert, known_unit

MOST_PIXELS = 2**50
_Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Step = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SecondForm(Record):
    """A NIfTI file's sform, which may lead into an atlas. It is only carried from the source to its exports."""

    code: Annotated[int, Field(ge=1, le=5)]
    rows: tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], ...] = Field(min_length=4, max_length=4)


class Placement(Record):
    """A grid's place in the scanner, in DICOM's coordinates: towards the left, the back and the head."""

    origin: _Vector = (0, 0, 0)
    """The centre of the first pixel."""
    directions: tuple[_Vector, _Vector, _Vector] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    """Unit vectors along the array's x, y and z."""
    sform: SecondForm | None = None

    @classmethod
    def of(cls, origin: ArrayLike, steps: ArrayLike) -> Self:
        """From one vector of any length for each of x, y and z."""
        directions = np.asarray(steps) / np.linalg.norm(steps, axis=1, keepdims=True)
        return cls(origin=np.asarray(origin).tolist(), directions=directions.tolist())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not np.allclose(np.linalg.norm(self.directions, axis=1), 1) or np.linalg.matrix_rank(self.directions) < 3:
            raise ValueError("The directions of x, y and z must be unit vectors that span a volume.")
        return self

    def scaled(self, factor: float) -> Self:
        """With the origin multiplied by `factor`, and without the sform, which holds the old spacing."""
        return self.changed(origin=[part * factor for part in self.origin], sform=None)


class Geometry(Record):
    """An image's axes, without its channels. `shape` and `spacing` have one entry for each letter of `axes`."""

    axes: Literal["YX", "ZYX", "TYX", "TZYX"]
    shape: tuple[PositiveInt, ...]
    spacing: tuple[_Step, ...]
    unit: str | None = None
    """Of all lengths, as pint spells it. None means pixels."""
    time_unit: str | None = None
    """None means frames."""
    placement: Placement | None = None

    @classmethod
    def plain(cls, shape: tuple[int, ...]) -> Self:
        """Square pixels without a unit. Of four axes, the first is time."""
        if not 2 <= len(shape) <= 4:
            raise ValueError(f"The shape {shape} has {len(shape)} axes. Give 2 to 4: time, z, y and x.")
        return cls.model_validate({"axes": "TZYX"[-len(shape) :], "shape": shape, "spacing": [1] * len(shape)})

    @property
    def has_time(self) -> bool:
        """Whether the first axis is time."""
        return self.axes.startswith("T")

    @property
    def frame(self) -> Self:
        """The geometry of one time point."""
        if not self.has_time:
            return self
        return self.changed(axes=self.axes[1:], shape=self.shape[1:], spacing=self.spacing[1:], time_unit=None)

    @property
    def affine(self) -> NDArray[np.float64]:
        """The 4x4 matrix from the indices (x, y, z) to the scanner's coordinates."""
        placement = self.placement or Placement()
        matrix = np.eye(4)
        matrix[:3, :3] = np.transpose(placement.directions) * [self.step(axis) for axis in "XYZ"]
        matrix[:3, 3] = placement.origin
        return matrix

    def step(self, axis: str) -> float:
        """The spacing along "T", "Z", "Y" or "X", which is 1 if there is no such axis."""
        return dict(zip(self.axes, self.spacing, strict=True)).get(axis, 1.0)

    def in_unit(self, unit: str) -> Self:
        """With all lengths converted. Pixels have no length, and stay as they are."""
        if self.unit in (None, unit):
            return self
        factor = convert(1, self.unit, unit)
        spacing = [self.step(axis) * (1 if axis == "T" else factor) for axis in self.axes]
        return self.changed(spacing=spacing, unit=unit, placement=self.placement and self.placement.scaled(factor))

    def placed_as(self, source: "Geometry") -> Self:
        """With the placement of `source`, if both have the same number of pixels along each axis of space."""
        if source.placement is None or self.frame.shape != source.frame.shape:
            return self
        if self.unit == source.unit and np.allclose(self.frame.spacing, source.frame.spacing, atol=0):
            return self.changed(placement=source.placement)
        factor = convert(1, source.unit, self.unit) if source.unit and self.unit else 1
        return self.changed(placement=source.placement.scaled(factor))

    def require_shape(self, array: Any, name: str) -> None:
        """Refuse an array that does not lie on this grid."""
        if tuple(array.shape) != self.shape:
            raise ValueError(
                f"The shape of the {name} is {tuple(array.shape)}, but the image's is {self.shape}. "
                f"Give {name} on the image's grid, one value a pixel."
            )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.axes) == len(self.shape) == len(self.spacing):
            raise ValueError(f"The axes {self.axes} need one length and one spacing each.")
        if math.prod(self.shape) > MOST_PIXELS:
            raise ValueError(f"The shape {self.shape} has over {MOST_PIXELS:.0e} pixels, more than any image.")
        for unit, like in (self.unit, "meter"), (self.time_unit, "second"):
            if unit is not None and known_unit(unit, like) is None:
                raise ValueError(f"'{unit}' is no unit like the {like}.")
        return self
