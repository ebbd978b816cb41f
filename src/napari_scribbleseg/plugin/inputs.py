"""The arrays behind the chosen layers, and whether they belong together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import psutil
from napari.layers import Image, Labels
from numpy.typing import NDArray

from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.tiled import MOST_DENSE_PIXELS, TiledArray, blank

Indices = tuple[NDArray[np.intp], ...]

_LEAST_BYTES_PER_PIXEL = 16


def shape_within(shape: Sequence[int], window: tuple[slice, ...]) -> tuple[int, ...]:
    """The shape of what `window` picks along the first axes."""
    return (*(len(range(length)[side]) for length, side in zip(shape, window, strict=False)), *shape[len(window) :])


def has_room(shape: Sequence[int]) -> bool:
    """Whether a solve of this shape could fit into this machine's memory."""
    return bool(math.prod(shape) * _LEAST_BYTES_PER_PIXEL <= psutil.virtual_memory().total)


def is_huge(shape: Sequence[int]) -> bool:
    """Whether it is too much to solve after each stroke, or to hold as labels."""
    return math.prod(shape) > MOST_DENSE_PIXELS or not has_room(shape)


def require_room(name: str, shape: Sequence[int]) -> None:
    """Refuse to read so much."""
    if not has_room(shape):
        raise ValueError(
            f"'{name}' has shape {tuple(shape)}: working on all of it at once takes over "
            f"{math.prod(shape) * _LEAST_BYTES_PER_PIXEL / 2**30:,.0f} GiB, more memory than this machine has. "
            "In the dock, paint into New scribbles and choose In view. In a script, use `segment_volume`."
        )


def full_resolution(layer: Image | Labels) -> Any:
    """The layer's array, which may be lazy, if there is room to read it."""
    source = Source.of(layer)
    require_room(source.name, source.grid.shape)
    return source.data


@dataclass(frozen=True, eq=False)
class Source:
    """A layer's array, not yet read."""

    name: str
    grid: Grid
    data: Any

    @classmethod
    def of(cls, layer: Image | Labels) -> Self:
        """The array and the grid that `layer` has now. `np.asarray` of a multiscale one gives its coarsest level."""
        return cls(layer.name, Grid.of(layer), layer.data[0] if layer.multiscale else layer.data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.data is other.data and self.grid.matches(other.grid)

    def read(self, window: tuple[slice, ...] = ()) -> NDArray[Any]:
        """A part, or else all."""
        require_room(self.name, shape_within(self.grid.shape, window))
        return np.asarray(self.data[window] if window else self.data)

    def sparse(self, window: tuple[slice, ...] = ()) -> SparseLabels:
        """The labelled pixels of some frames, or else of all."""
        return self.data.sparse(*window) if isinstance(self.data, TiledArray) else SparseLabels.of(self.read(window))

    def channels(self, window: tuple[slice, ...] = ()) -> NDArray[Any]:
        """Read a part of an image, with its channels first."""
        pixels = self.read(window)
        is_rgb = pixels.ndim > len(self.grid.shape)
        return np.moveaxis(pixels, -1, 0) if is_rgb else pixels[np.newaxis]


class Channels:
    """The channels of some images as one array, channels first. Only the slices that are asked for are read."""

    def __init__(self, images: Sequence[Source], window: tuple[slice, ...] = ()) -> None:
        self._images, self._grid_shape = images, images[0].grid.shape
        self._frames = range(self._grid_shape[0])[window[0] if window else slice(None)]
        count = sum(math.prod(image.data.shape[len(self._grid_shape) :]) for image in images)
        self.shape = (count, *shape_within(self._grid_shape, window))
        self.dtype, self.ndim = np.result_type(*(image.data.dtype for image in images)), len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        channels, first, *others = *key, *[slice(None)] * (self.ndim - len(key))
        frames = self._frames[first]
        parts = [image.channels((slice(frames.start, frames.stop, frames.step), *others)) for image in self._images]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[channels]


@dataclass(frozen=True, eq=False)
class Inputs:
    """Capture it on the interface thread, which reads no pixel, and use it on any."""

    images: tuple[Source, ...]
    scribbles: Source
    kept: Source | None
    frame: int | None
    """The one time point that is read, if the first axis is time."""

    @classmethod
    def capture(
        cls, images: Sequence[Image], scribbles: Labels, kept: Labels | None = None, frame: int | None = None
    ) -> Self:
        """Note the arrays of these layers."""
        if not images:
            raise ValueError("There is no image to segment. Choose at least one Image layer.")
        for image in images:
            if not isinstance(image, Image):
                raise TypeError(f"The image must be an Image layer, not {type(image).__name__}. Pass the image first.")
        if isinstance(scribbles, Image):
            raise TypeError(
                f"'{scribbles.name}' is an Image layer of {scribbles.dtype}, but scribbles are whole numbers in a "
                "Labels layer. Right-click it in the layer list and choose Convert to Labels."
            )
        if not isinstance(scribbles, Labels):
            raise TypeError(f"Scribbles must be a Labels layer, not {type(scribbles).__name__}. Paint them into one.")
        return cls(tuple(map(Source.of, images)), Source.of(scribbles), kept and Source.of(kept), frame)

    @property
    def grid(self) -> Grid:
        """The image's grid, on which every array and every result lies."""
        return self.images[0].grid

    @property
    def window(self) -> tuple[slice, ...]:
        """The index of the frame, which keeps its time axis, or of everything."""
        return () if self.frame is None else (slice(self.frame, self.frame + 1),)

    def read(self, labels: Source) -> NDArray[Any]:
        """A Labels layer's pixels in the frame."""
        return labels.read(self.window)

    @property
    def image(self) -> Channels:
        """Every channel of every layer in the frame, not yet read."""
        return Channels(self.images, self.window)

    def placed(self, values: NDArray[Any], box: tuple[slice, ...] = ()) -> Any:
        """An array of the frame's shape, or of a box's, on the whole grid. The rest is 0."""
        if values.shape == self.grid.shape:
            return values
        whole = blank(self.grid.shape, values.dtype)
        whole[box or self.window] = values
        return whole

    def on_grid(self, indices: Indices) -> Indices:
        """Indices into the frame, as indices into the whole grid."""
        return (indices[0] + self.frame, *indices[1:]) if self.frame else indices

    def require_room(self) -> None:
        """Refuse a frame that no solve could hold."""
        require_room(self.images[0].name, shape_within(self.grid.shape, self.window))

    def require_same_grid(self) -> None:
        """Refuse scribbles that would have to be mapped to the image."""
        if not self.scribbles.grid.matches(self.grid):
            raise ValueError(f"'{self.scribbles.name}' does not lie on the image's grid. Press New scribbles.")

    def check(self) -> None:
        """Raise ValueError, with the way out, unless the layers belong together."""
        image = self.images[0]
        if sum(length > 1 for length in self.grid.shape[self.frame is not None :]) > 3:
            raise ValueError(
                f"'{image.name}' has {len(self.grid.shape)} axes, but only 2D and 3D images can be segmented. "
                "If the first axis is time, say so in the dock. For channels, right-click it and choose Split Stack."
            )
        require_one_grid([*self.images, self.kept] if self.kept else self.images)
        painted = self.scribbles.grid
        new_layer = "paint into a layer of the image's shape: New scribbles in the dock makes one."
        if len(self.grid.shape) == len(painted.shape) + 1:
            raise _mismatch(
                image,
                self.scribbles,
                "The extra axis could hold channels or depth. For channels, right-click the image, choose Split Stack "
                f"and select all its layers, or pass channel_axis in a script. For depth, {new_layer}",
            )
        if (
            len(self.grid.shape) != len(painted.shape)
            or (painted.is_aligned_with(self.grid) and np.less(painted.shape, self.grid.shape).any())
            or (self.frame is not None and not painted.matches(self.grid))
        ):
            raise _mismatch(image, self.scribbles, f"These scribbles were made for another image, so {new_layer}")


def require_one_grid(sources: Sequence[Source]) -> None:
    """Refuse layers whose pixels lie in different places."""
    for other in sources[1:]:
        if not other.grid.matches(sources[0].grid):
            raise _mismatch(sources[0], other, "They need the same shape, scale and position: choose layers that have.")


def _mismatch(image: Source, other: Source, advice: str) -> ValueError:
    return ValueError(
        f"'{image.name}' has shape {image.grid.shape} and '{other.name}' has shape {other.grid.shape}. {advice}"
    )
