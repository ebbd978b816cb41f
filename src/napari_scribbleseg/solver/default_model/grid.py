"""The grid of cells on which the model does most of its work."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats

_SHORTEST_HALVED = 24
_THICKEST_HALVED = 1.9


@dataclass(frozen=True)
class Grid:
    """A cell on every second pixel, but on every pixel along short or coarsely sampled axes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """For each axis, the pixels from one cell to the next."""
    pixel_spacing: tuple[float, ...]

    @classmethod
    def of(cls, image: Image) -> "Grid":
        """The grid that suits the image."""
        return cls.over(image, strides_for(image.channels.shape[1:], image.spacing))

    @classmethod
    def over(cls, image: Image, strides: tuple[int, ...]) -> "Grid":
        """The grid that leaves no pixel beyond its last cell."""
        return cls(tuple(map(cell_count, image.channels.shape[1:], strides)), strides, image.spacing)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distances between cells."""
        return tuple(step * stride for step, stride in zip(self.pixel_spacing, self.strides, strict=True))

    def thinned(self, device: Device, volumes: Floats) -> Floats:
        """The pixels under the cells."""
        for axis, stride in zip((-3, -2, -1), self.strides, strict=True):
            volumes = thin(device, volumes, axis, stride)
        return volumes

    def cells_around(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """Two rows of flat cell indices. Each pixel, a column of z, y and x, lies midway between its two cells."""
        strides = np.array(self.strides)[:, None]
        return np.array(
            [np.ravel_multi_index(tuple((positions + ahead) // strides), self.shape) for ahead in (0, strides - 1)]
        )


def strides_for(shape: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[int, ...]:
    """The pixels from one cell to the next, in a volume of this shape."""
    axes = zip(shape, spacing, strict=True)
    return tuple(2 if length >= _SHORTEST_HALVED and step < _THICKEST_HALVED else 1 for length, step in axes)


def cell_count(length: int, stride: int) -> int:
    """The cells along an axis of so many pixels."""
    return length // stride + stride - 1


def thin(device: Device, volumes: Floats, axis: int, stride: int) -> Floats:
    """Along one axis, the pixels under the cells. The last cell takes the last pixel."""
    if stride == 1:
        return volumes
    shape = list(volumes.shape)
    shape[axis] = cell_count(shape[axis], stride)
    thinned = device.empty(*shape)
    pixels, cells = volumes.swapaxes(0, axis), thinned.swapaxes(0, axis)
    cells[:-1], cells[-1] = pixels[:-1:stride], pixels[-1]
    return thinned
