"""The part of the user's array that is solved, seen as a volume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_PIXELS = 2**30


def shape_of(array: Any) -> tuple[int, ...]:
    """The shape, without reading a lazy array."""
    return tuple(int(length) for length in np.shape(array))


def sliceable(array: Any) -> Any:
    """Nested lists as an array. A lazy array stays unread."""
    return array if hasattr(array, "shape") else np.asarray(array)


@dataclass(frozen=True, eq=False)
class Region:
    """The mask's bounding box as a volume (z, y, x): axes of length one are dropped, then added in front."""

    full_shape: tuple[int, ...]
    box: tuple[slice, ...]
    axes: tuple[int, ...]
    """The user's axes that are the volume's last."""
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    """In units of the smallest."""
    steps: tuple[float, ...]
    """The user's own spacing."""
    mask: NDArray[np.bool_] | None

    @classmethod
    def of(
        cls, shape: tuple[int, ...], spacing: Sequence[float] | None, mask: ArrayLike | None, most: int = MOST_PIXELS
    ) -> "Region":
        """Check the user's geometry, and that it has at most so many pixels."""
        _check_shape(shape, most)
        steps = _checked_spacing(shape, spacing)
        axes = tuple(axis for axis, length in enumerate(shape) if length > 1)
        box, inside = _bounding_box(shape, mask)
        unit = min((steps[axis] for axis in axes), default=1.0)
        missing = 3 - len(axes)
        lengths = (1,) * missing + tuple(box[axis].stop - box[axis].start for axis in axes)
        # Rounding makes the result the same in every unit of length.
        relative = (1.0,) * missing + tuple(float(f"{steps[axis] / unit:.7g}") for axis in axes)
        return cls(
            shape, box, axes, lengths, relative, tuple(steps), None if inside is None else inside.reshape(lengths)
        )

    def crop(self, array: Any, name: str) -> NDArray[Any]:
        """Read the volume from an array of the user's shape."""
        if shape_of(array) != self.full_shape:
            raise ValueError(
                f"The shape of the {name} is {shape_of(array)}, but the image's is {self.full_shape}. "
                f"Give {name} on the image's grid, one value a pixel."
            )
        return np.asarray(sliceable(array)[self.box]).reshape(self.shape)

    def index(self, slices: Sequence[slice]) -> tuple[slice, ...]:
        """Slices of the volume, as an index into the user's shape. Only for a region without a mask."""
        along = dict(zip(self.axes[::-1], slices[::-1], strict=False))
        return tuple(along.get(axis, slice(0, 1)) for axis in range(len(self.full_shape)))

    def part(self, shape: tuple[int, ...]) -> "Region":
        """A smaller volume with the same axes, even where it is one pixel thin. Only for a region without a mask."""
        box = self.index([slice(0, length) for length in shape])
        return replace(self, full_shape=tuple(side.stop for side in box), box=box, shape=shape)

    def coordinates(self, places: NDArray[Any]) -> tuple[NDArray[np.intp], ...]:
        """Flat places in the volume, as an index into the user's shape."""
        within = np.unravel_index(places, [piece.stop - piece.start for piece in self.box])
        return tuple(index + piece.start for index, piece in zip(within, self.box, strict=True))

    def expand(self, volumes: NDArray[Any]) -> NDArray[Any]:
        """Put volumes, after any leading axes, back in the user's shape. Outside the mask they are 0."""
        leading = volumes.shape[:-3]
        if self.mask is None:
            return volumes.reshape(*leading, *self.full_shape)
        full = np.zeros((*leading, *self.full_shape), volumes.dtype)
        target = full[(slice(None),) * len(leading) + self.box]
        target[...] = (volumes * self.mask).reshape(target.shape)
        return full


def _check_shape(shape: tuple[int, ...], most: int) -> None:
    if not shape or 0 in shape:
        raise ValueError(f"The image has the shape {shape}, and so no pixels. Give a 2D or 3D image.")
    if sum(length > 1 for length in shape) > 3:
        raise ValueError(
            f"The image has the shape {shape}, but at most three axes can be space. "
            "Name the axis of channels with `channel_axis`, and segment time points one at a time."
        )
    if math.prod(shape) > most:
        raise ValueError(
            f"The image of shape {shape} has {math.prod(shape):,} pixels, and the limit is {most:,}. "
            f"Crop it, or use a coarser level{'' if most > MOST_PIXELS else ', or `segment_volume`'}."
        )


def _checked_spacing(shape: tuple[int, ...], spacing: Sequence[float] | None) -> list[float]:
    steps = np.ones(len(shape)) if spacing is None else np.asarray(spacing, float)
    if steps.shape != (len(shape),) or not (np.isfinite(steps) & (steps > 0)).all():
        raise ValueError(f"`spacing` is {spacing}. Give one positive number for each axis of the shape {shape}.")
    return [float(step) for step in steps]


def _bounding_box(shape: tuple[int, ...], mask: ArrayLike | None) -> tuple[tuple[slice, ...], NDArray[np.bool_] | None]:
    if mask is None:
        return tuple(slice(0, length) for length in shape), None
    if shape_of(mask) != shape:
        raise ValueError(f"The mask has the shape {shape_of(mask)}, but the image has {shape}. Give one value a pixel.")
    inside = np.asarray(mask, bool)
    box: list[slice] = []
    for axis in range(len(shape)):
        used = np.flatnonzero(inside.any(axis=tuple(set(range(len(shape))) - {axis})))
        if not used.size:
            raise ValueError("The mask is empty. Set it where the image should be segmented, or leave it out.")
        box.append(slice(int(used[0]), int(used[-1]) + 1))
        inside = inside[(slice(None),) * axis + (box[-1],)]
    return tuple(box), inside.copy()
