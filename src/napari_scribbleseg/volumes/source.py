"""An image of any size, read a box at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.images import open_image
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.image import channel_axis_of, checked_image, read_channels, spatial_shape
from napari_scribbleseg.solver.region import Region, shape_of
from napari_scribbleseg.volumes.paths import check_present, paths_of

MOST_PIXELS = 2**43


@dataclass(frozen=True, eq=False)
class Source:
    """One frame of it at a time is seen as a volume (z, y, x)."""

    array: Any
    channel_axis: int | None
    region: Region
    """A frame's."""
    geometry: Geometry
    """Of all frames, as their labels get it."""
    time: int = 0

    @classmethod
    def of(
        cls, image: Any, spacing: Sequence[float] | None, channel_axis: int | None, scribbles: Any = None
    ) -> "Source":
        """From a path, a `Picture`, an array or its levels. No pixel is read."""
        image = open_image(image) if isinstance(image, str | PathLike) else finest(image)
        if isinstance(image, Picture):
            if spacing is not None or channel_axis is not None:
                raise ValueError("A file or a `Picture` has its own `spacing` and `channel_axis`. Leave them out.")
            frame, array = image.geometry.frame, _pixels_of(image)
            most = MOST_PIXELS // (image.geometry.shape[0] if image.geometry.has_time else 1)
            return cls(checked_image(array), 0, Region.of(frame.shape, frame.spacing, None, most), image.geometry)
        array = checked_image(image)
        scribbles = finest(scribbles)
        channel_axis = channel_axis_of(array, channel_axis, scribbles if hasattr(scribbles, "shape") else array)
        region = Region.of(spatial_shape(array, channel_axis), spacing, None, MOST_PIXELS)
        return cls(array, channel_axis, region, _geometry_of(region))

    @property
    def whole(self) -> Box:
        """A frame."""
        return Box.whole(self.region.shape)

    @property
    def channels(self) -> int:
        """How many there are."""
        return 1 if self.channel_axis is None else shape_of(self.array)[self.channel_axis]

    @property
    def kind(self) -> str:
        """See `kind_of`."""
        return kind_of(len(self.region.axes), self.channels)

    @property
    def frame_count(self) -> int:
        """1 without a time axis."""
        return self.geometry.shape[0] if self.geometry.has_time else 1

    @property
    def label_shape(self) -> tuple[int, ...]:
        """The shape of the user's scribbles."""
        return self.geometry.shape if self.geometry.has_time else self.region.full_shape

    def frame(self, time: int) -> "Source":
        """One time point."""
        return replace(self, time=time)

    def require_one_frame(self) -> None:
        """Refuse a time series."""
        if self.frame_count > 1:
            raise ValueError(
                f"The image has {self.frame_count} frames. Give one, or use `segment_volume` or `apply_to_volume`."
            )

    def read(self, box: Box, steps: Sequence[int] = (1, 1, 1)) -> NDArray[Any]:
        """Every so many pixels of a box of this frame, by channel, z, y and x."""
        index = self.region.index(list(map(slice, *box, steps)))
        if self.geometry.has_time:
            index = (slice(self.time, self.time + 1), *index)
        check_present(paths_of(self.array))
        pixels = read_channels(_Here(self.array), self.channel_axis, index)
        return pixels.reshape(self.channels, *map(len, map(range, *box, steps)))


@dataclass(frozen=True)
class _Here:
    """Computes a dask array on the calling thread, as a task must not wait for others on its own cluster."""

    array: Any

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        part = self.array[index]
        return part.compute(scheduler="synchronous") if hasattr(part, "compute") else part


def kind_of(dimensions: int, channels: int) -> str:
    """In words, what images must share for one model to serve them."""
    return f"{dimensions}D with {channels} channel{'s' * (channels > 1)}"


def finest(levels: Any) -> Any:
    """The full resolution of a multiscale layer's data. Anything else stays as it is."""
    is_pyramid = isinstance(levels, Sequence) and len(levels) > 0 and np.ndim(levels[0]) > 1
    if is_pyramid and (len(levels) == 1 or shape_of(levels[0]) != shape_of(levels[1])):
        return levels[0]
    return levels


def _pixels_of(picture: Picture) -> Any:
    """What is stored reads faster, but it is stale once the channels were sliced, computed on or replaced."""
    is_as_opened = picture.stored is not None and getattr(picture.channels, "name", "").startswith("array-")
    return picture.stored if is_as_opened else picture.channels


def _geometry_of(region: Region) -> Geometry:
    count = len(region.full_shape)
    if not 2 <= count <= 3:
        count = max(len(region.axes), 2)
        steps = (1.0, 1.0, *(region.steps[axis] for axis in region.axes))
        return Geometry.plain(region.shape[-count:]).changed(spacing=steps[-count:])
    return Geometry.plain(region.full_shape).changed(spacing=region.steps)
