"""Pixels that stay in their file until a box of them is asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.axes import along, channels_first, kept_axes
from napari_scribbleseg.io.geometry import MOST_PIXELS
from napari_scribbleseg.io.refusals import UnreadableError, opening, require_memory, size_of

Box = tuple[slice, ...]

_MOST_CHANNELS = 10_000
_MOST_CHUNKS = 2**16
_STEP_BYTES = 2**22
_FREE_CHUNK = {"T": 1, "Z": 8, "Y": 256, "X": 256}


@dataclass(frozen=True, eq=False)
class StoredArray:
    """A file's array with its axes in our order and its bytes in the machine's. It can be pickled.

    All fields describe the array as the file has it.
    """

    path: Path
    read: Callable[[Box], Any]
    axes: str
    """One of CTZYX for each axis. C may stand for several, and for an axis of length one that is to be dropped."""
    file_shape: tuple[int, ...]
    file_dtype: np.dtype[Any]
    file_chunks: tuple[int, ...] | None = None
    """What must be decoded in one piece. None if any box can be read by itself."""

    def __post_init__(self) -> None:
        _require_image(self.axes, self.file_shape, self.file_dtype)
        require_memory(self.file_chunks or (), self.file_dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        """The channels, then the kept axes."""
        return math.prod(self._of_channels(self.file_shape)), *along(self.axes, self.file_shape)

    @property
    def ndim(self) -> int:
        """With the channels."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """In the machine's byte order."""
        return self.file_dtype.newbyteorder("=")

    @property
    def chunks(self) -> tuple[int, ...]:
        """The file's own. Where those are so many that dask would crawl, neighbours are joined."""
        if self.file_chunks is None:
            chunks = [self.shape[0], *(_FREE_CHUNK[axis] for axis in kept_axes(self.axes))]
        else:
            chunks = [math.prod(self._of_channels(self.file_chunks)), *along(self.axes, self.file_chunks)]
        while math.prod(counts := [-(-n // c) for n, c in zip(self.shape, chunks, strict=True)]) > _MOST_CHUNKS:
            chunks[counts.index(max(counts))] *= 2
        return tuple(chunks)

    def __getitem__(self, index: tuple[int | slice, ...]) -> NDArray[Any]:
        spans = [range(n)[part] for n, part in zip(self.shape, (*index, *[slice(None)] * self.ndim), strict=False)]
        ranges = [span if isinstance(span, range) else range(span, span + 1) for span in spans]
        if all(ranges):
            pixels = self._read([slice(min(each[0], each[-1]), max(each[0], each[-1]) + 1) for each in ranges])
            pixels = pixels[tuple(slice(None, None, each.step) for each in ranges)]
        else:
            pixels = np.empty([len(each) for each in ranges], self.dtype)
        return pixels[tuple(slice(None) if isinstance(span, range) else 0 for span in spans)]

    def _read(self, box: list[slice]) -> NDArray[Any]:
        """Channels that lie along several axes of the file are all read."""
        has_several = sum(length > 1 for length in self._of_channels(self.file_shape)) > 1
        parts = dict(zip(f"C{kept_axes(self.axes)}", box, strict=True))
        own = tuple(
            slice(0, length) if axis == "C" and (has_several or length == 1) else parts[axis]
            for axis, length in zip(self.axes, self.file_shape, strict=True)
        )
        with opening(self.path):
            require_memory([part.stop - part.start for part in own], self.dtype)
            pixels = channels_first(np.asarray(self.read(own), self.dtype), self.axes)
        return pixels[box[0]] if has_several else pixels

    def _of_channels(self, values: tuple[int, ...]) -> list[int]:
        return [value for axis, value in zip(self.axes, values, strict=True) if axis == "C"]


@dataclass(frozen=True)
class RawPixels:
    """Reads boxes of an uncompressed array in C order. It holds the file open only while it reads."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __post_init__(self) -> None:
        if self.offset + size_of(self.shape, self.dtype) > self.path.stat().st_size:
            raise _too_short(self.shape)

    def __call__(self, box: Box) -> NDArray[Any]:
        """A copy of the box."""
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[box])


def unpacked(stream: BufferedIOBase, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array with which a compressed stream ends. It takes only as much memory as the stream really fills."""
    require_memory(shape, dtype)
    content = np.empty(size_of(shape, dtype), np.uint8)
    for start in range(0, len(content), _STEP_BYTES):
        part = content[start : start + _STEP_BYTES]
        if stream.readinto(part.data) < len(part):
            raise _too_short(shape)
    stream.read(_STEP_BYTES)  # the checksum is tested only at the end
    return content.view(dtype).reshape(shape)


def held(pixels: NDArray[Any], axes: str) -> NDArray[Any]:
    """What a `StoredArray` would give of pixels that had to be read whole."""
    _require_image(axes, pixels.shape, pixels.dtype)
    return channels_first(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), axes)


def _require_image(axes: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise UnreadableError(f"Its pixels are of the type {dtype}. Convert them to real numbers.")
    is_grid = len(axes) == len(shape) and {*"YX"} <= {*axes} and all(axes.count(axis) < 2 for axis in "TZYX")
    channels = math.prod(length for axis, length in zip(axes, shape, strict=False) if axis == "C")
    if not is_grid or min(shape) < 1 or math.prod(shape) > MOST_PIXELS or channels > _MOST_CHANNELS:
        raise UnreadableError(
            f"It declares an array of shape {shape} with the axes {', '.join(axes.lower())}. An image has y and x, "
            f"up to {_MOST_CHANNELS:,} channels and up to {MOST_PIXELS:.0e} pixels. Choose another file."
        )


def _too_short(shape: tuple[int, ...]) -> EOFError:
    return EOFError(f"it ends before its array of shape {shape} does")
