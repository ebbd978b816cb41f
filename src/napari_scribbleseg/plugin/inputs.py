"""Layers to arrays: the one place where the solver's inputs are read from napari."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import psutil
from napari.layers import Image, Labels
from numpy.typing import NDArray

from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.solver import Segmenter

_LEAST_BYTES_PER_PIXEL = 16


def require_room(layer: Image | Labels) -> None:
    """Refuse, before it is read, a layer that no solve could fit into this machine's memory."""
    shape = Grid.of(layer).shape
    needed = math.prod(shape) * _LEAST_BYTES_PER_PIXEL
    if needed > psutil.virtual_memory().total:
        raise ValueError(
            f"'{layer.name}' has shape {shape}: segmenting it takes over {needed / 2**30:,.0f} GiB, "
            "more memory than this machine has. Crop or downsample it first."
        )


def full_resolution(layer: Image | Labels) -> Any:
    """The layer's array, which may be lazy. `np.asarray` of a multiscale layer would give its coarsest level."""
    require_room(layer)
    return layer.data[0] if layer.multiscale else layer.data


def label_ids(labels: NDArray[Any]) -> list[int]:
    """The nonzero values of `labels`, ascending."""
    return [int(label) for label in np.unique(labels[labels != 0])]


@dataclass(frozen=True, eq=False)
class _ImageSource:
    """An Image layer's array, not yet read."""

    name: str
    grid: Grid
    data: Any

    @classmethod
    def of(cls, layer: Image) -> Self:
        if not isinstance(layer, Image):
            raise TypeError(f"The image must be an Image layer, not {type(layer).__name__}. Pass the image first.")
        return cls(layer.name, Grid.of(layer), full_resolution(layer))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ImageSource) and self.data is other.data and self.grid.matches(other.grid)

    def channels(self) -> NDArray[Any]:
        pixels = np.asarray(self.data)
        is_rgb = pixels.ndim > len(self.grid.shape)
        return np.moveaxis(pixels, -1, 0) if is_rgb else pixels[np.newaxis]


@dataclass(frozen=True, eq=False)
class _LabelsCopy:
    """A Labels layer's pixels, safe from further painting."""

    name: str
    grid: Grid
    data: NDArray[Any]

    @classmethod
    def of(cls, layer: Labels) -> Self:
        if isinstance(layer, Image):
            raise TypeError(
                f"'{layer.name}' is an Image layer of {layer.dtype}, but scribbles are whole numbers in a Labels "
                "layer. Right-click it in the layer list and choose Convert to Labels."
            )
        if not isinstance(layer, Labels):
            raise TypeError(f"Scribbles must be a Labels layer, not {type(layer).__name__}. Paint them into one.")
        return cls(layer.name, Grid.of(layer), np.array(full_resolution(layer)))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _LabelsCopy) and self.grid.matches(other.grid) and np.array_equal(self.data, other.data)
        )


@dataclass(frozen=True)
class Inputs:
    """What some layers held at one moment. Capture it on the interface thread, and read it on any."""

    images: tuple[_ImageSource, ...]
    scribbles: _LabelsCopy
    kept: _LabelsCopy | None

    @classmethod
    def capture(cls, images: Sequence[Image], scribbles: Labels, kept: Labels | None = None) -> Self:
        """Check that the layers belong together, and copy those that can be painted."""
        if not images:
            raise ValueError("There is no image to segment. Choose at least one Image layer.")
        inputs = cls(
            tuple(_ImageSource.of(image) for image in images),
            _LabelsCopy.of(scribbles),
            None if kept is None else _LabelsCopy.of(kept),
        )
        inputs._check_grids()
        return inputs

    @property
    def grid(self) -> Grid:
        """The image's grid, on which every array and every result lies."""
        return self.images[0].grid

    def new_segmenter(self, **overrides: Any) -> Segmenter:
        """Read the image, with every channel of every layer, and mask out the kept pixels."""
        channels = [image.channels() for image in self.images]
        image = channels[0] if len(channels) == 1 else np.concatenate(channels)
        keywords: dict[str, Any] = {"spacing": self.grid.spacing, "mask": self._free_pixels(), **overrides}
        return Segmenter(image, channel_axis=0, **keywords)

    def read_strokes(self) -> NDArray[Any]:
        """The scribbles on the image's grid, less those that lie on kept pixels."""
        strokes = self.scribbles.data
        if not self.scribbles.grid.matches(self.grid):
            strokes = self.scribbles.grid.resample(strokes, onto=self.grid)
            self._require_every_label(
                strokes,
                f"outside the image: '{self.scribbles.name}' has shape {self.scribbles.grid.shape} and "
                f"'{self.images[0].name}' has shape {self.grid.shape}, placed differently. "
                "Paint it on the image, or give both layers the same scale and translation.",
            )
        if (mask := self._free_pixels()) is not None:
            strokes = strokes * mask
            self._require_every_label(strokes, "on kept pixels, which no solve takes. Paint it elsewhere, or erase it.")
        return strokes

    def _free_pixels(self) -> NDArray[np.bool_] | None:
        return self.kept.data == 0 if self.kept is not None and self.kept.data.any() else None

    def _require_every_label(self, strokes: NDArray[Any], where_else: str) -> None:
        if lost := set(label_ids(self.scribbles.data)) - set(label_ids(strokes)):
            raise ValueError(f"Label {min(lost)} is painted only {where_else}")

    def _check_grids(self) -> None:
        image, *other_images = self.images

        def mismatch(other: _ImageSource | _LabelsCopy, advice: str) -> ValueError:
            return ValueError(
                f"'{image.name}' has shape {image.grid.shape} and '{other.name}' has shape {other.grid.shape}. {advice}"
            )

        if sum(length > 1 for length in self.grid.shape) > 3:
            raise ValueError(
                f"'{image.name}' has {len(self.grid.shape)} axes, but only 2D and 3D images can be segmented. "
                "To separate channels or time points, right-click it and choose Split Stack."
            )
        for other in (*other_images, self.kept):
            if other is not None and not other.grid.matches(self.grid):
                raise mismatch(other, "They need the same shape, scale and position: choose layers that have.")
        painted = self.scribbles.grid
        new_layer = "paint into a layer of the image's shape: New scribbles in the dock makes one."
        if len(self.grid.shape) == len(painted.shape) + 1:
            raise mismatch(
                self.scribbles,
                "The extra axis could hold channels or depth. For channels, right-click the image, choose Split Stack "
                f"and select all its layers, or pass channel_axis in a script. For depth, {new_layer}",
            )
        if len(self.grid.shape) != len(painted.shape) or (
            painted.is_aligned_with(self.grid) and np.less(painted.shape, self.grid.shape).any()
        ):
            raise mismatch(self.scribbles, f"These scribbles were made for another image, so {new_layer}")
