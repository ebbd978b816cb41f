"""The user's image as channels on a common scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.region import Region, shape_of

MOST_CHANNELS = 1024
_MOST_GUESSED_CHANNELS = 4
SAMPLE_SIZE = 2**15
# Steps of the golden ratio spread a sample evenly, whatever the length of a row.
_GOLDEN_STEPS = np.arange(SAMPLE_SIZE) * (5**0.5 - 1) / 2 % 1
_OUTLIERS = 0.001


class Level(NamedTuple):
    """The range of one of the user's channels, without its outliers."""

    channel: int
    low: float
    span: float


@dataclass(frozen=True, eq=False)
class Image:
    """Channels on a device. Constant and repeated ones are gone, so long as one is left."""

    device: Device
    channels: Floats
    """By channel, z, y and x. All but the outliers lie from 0 to 1, and missing values are NaN."""
    spans: tuple[float, ...]
    """For each channel, how many of the user's intensity units became 1."""
    spacing: tuple[float, ...]

    @property
    def proportions(self) -> tuple[float, ...]:
        """The factors that give the channels their true proportions again, the largest being 1."""
        return tuple(span / max(self.spans) for span in self.spans)

    @classmethod
    def read(cls, device: Device, array: Any, channel_axis: int | None, region: Region) -> "Image":
        """Read and scale the region."""
        volumes = read_channels(array, channel_axis, region.box).reshape(-1, *region.shape)
        return cls.scaled(device, volumes, levels_of(volumes, _sample_places(region)), region.spacing)

    @classmethod
    def scaled(
        cls, device: Device, volumes: NDArray[Any], levels: Sequence[Level], spacing: tuple[float, ...]
    ) -> "Image":
        """From the user's values by channel, z, y and x."""
        xp, channels = device.xp, device.empty(len(levels), *volumes.shape[1:])
        for channel, (index, low, span) in zip(channels, levels, strict=True):
            volume = volumes[index]
            # Wide types are shifted before they are narrowed, so that a large offset costs no precision.
            exact = np.float32 if np.can_cast(volume.dtype, np.float32) and span < 1e38 else np.float64
            plain = np.dtype(np.float64) if volume.dtype.itemsize > 8 else volume.dtype.newbyteorder("=")
            values = xp.asarray(volume.astype(plain, copy=False))
            with np.errstate(over="ignore"):
                xp.divide(xp.subtract(values, exact(low), dtype=exact), exact(span), out=channel)
            if volume.dtype.kind == "f":
                xp.copyto(channel, np.nan, where=xp.isinf(channel))
        return cls(device, channels, tuple(level.span for level in levels), spacing)


def read_channels(array: Any, channel_axis: int | None, box: tuple[slice, ...]) -> NDArray[Any]:
    """A box of the user's array, with the channels as its first axis."""
    if channel_axis is None:
        return np.asarray(array[box])[np.newaxis]
    return np.moveaxis(np.asarray(array[(*box[:channel_axis], slice(None), *box[channel_axis:])]), channel_axis, 0)


def checked_image(image: Any) -> Any:
    """The image as an array of real numbers, still unread if it is lazy. Masked values become missing ones."""
    array = image if hasattr(image, "dtype") else np.asarray(image)
    if np.dtype(array.dtype).kind not in "buif":
        raise TypeError(f"The image has the dtype {array.dtype}. Give an array of real numbers.")
    return np.ma.filled(array.astype(np.float64), np.nan) if isinstance(array, np.ma.MaskedArray) else array


def checked_channel_axis(shape: tuple[int, ...], channel_axis: int) -> int:
    """The axis as a number from 0."""
    if not isinstance(channel_axis, int | np.integer) or not -len(shape) <= channel_axis < len(shape):
        raise ValueError(
            f"`channel_axis` is {channel_axis!r}, but the image has the shape {shape}. Name one of its axes."
        )
    if not 0 < shape[channel_axis] <= MOST_CHANNELS:
        raise ValueError(
            f"The image of shape {shape} has {shape[channel_axis]:,} channels, and the limit is 1 to "
            f"{MOST_CHANNELS:,}. Check `channel_axis`, or choose among the channels."
        )
    return int(channel_axis) % len(shape)


def channel_axis_of(image: Any, channel_axis: int | None, scribbles: Any) -> int | None:
    """The axis that was given, or else that which the scribbles suggest."""
    shape = shape_of(image)
    return guess_channel_axis(shape, scribbles) if channel_axis is None else checked_channel_axis(shape, channel_axis)


def spatial_shape(image: Any, channel_axis: int | None) -> tuple[int, ...]:
    """The image's shape without its channels."""
    return tuple(length for axis, length in enumerate(shape_of(image)) if axis != channel_axis)


def guess_channel_axis(shape: tuple[int, ...], scribbles: Any) -> int | None:
    """The one short axis that the scribbles lack, if they lack any."""
    wanted = shape_of(scribbles)
    axes = [axis for axis in range(len(shape)) if shape[:axis] + shape[axis + 1 :] == wanted]
    if not axes:
        return None
    if shape[axes[0]] > 1 and (len(axes) > 1 or shape[axes[0]] > _MOST_GUESSED_CHANNELS):
        raise ValueError(
            f"The channel axis is ambiguous: the image has the shape {shape}, and the scribbles {wanted}. "
            f"Pass {' or '.join(f'`channel_axis={axis}`' for axis in axes)} if that axis holds channels, "
            "or else give scribbles of the image's shape."
        )
    return axes[0]


def even_sample(count: int, size: int = SAMPLE_SIZE) -> NDArray[np.intp]:
    """At most `size` indices below `count`, spread evenly and ascending."""
    return np.arange(count) if count <= size else np.sort((_GOLDEN_STEPS[:size] * count).astype(np.intp))


def _sample_places(region: Region) -> tuple[NDArray[np.intp], ...]:
    inside = None if region.mask is None else np.flatnonzero(region.mask)
    count = int(np.prod(region.shape)) if inside is None else len(inside)
    chosen = even_sample(count)
    return np.unravel_index(chosen if inside is None else inside[chosen], region.shape)


def levels_of(volumes: NDArray[Any], places: tuple[NDArray[np.intp], ...]) -> tuple[Level, ...]:
    """The ranges, in a sample, of the channels that vary and are no copies, or else of the first."""
    kept: list[Level] = []
    for channel, volume in enumerate(volumes):
        low, span = robust_range(volume[places])
        if span == 0:
            low, span = robust_range(volume, 0)
        alike = (volumes[other] for other, *extent in kept if extent == [low, span])
        if span > 0 and not any(np.array_equal(volume, other, equal_nan=True) for other in alike):
            kept.append(Level(channel, low, span))
    return tuple(kept) or (Level(0, 0.0, 1.0),)


def robust_range(values: NDArray[Any], outliers: float = _OUTLIERS) -> tuple[float, float]:
    """The start and the length of the finite values' range, without a share of them at each end."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 0.0
    cut = int(outliers * finite.size)
    low, high = map(
        float, np.partition(finite, [cut, -1 - cut])[[cut, -1 - cut]] if cut else (finite.min(), finite.max())
    )
    return low, high - low
