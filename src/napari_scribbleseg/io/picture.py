"""What an image file holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.records import Record


class UnreadableError(ValueError):
    """A reader's own refusal, whose message already names the cause and the way out."""


class ImageSource(Record):
    """What it takes to read an image again."""

    path: Path | None = None
    """None if the path holds the patient's name or id, and so must not be stored."""
    series: int = 0
    fingerprint: str = ""
    """A hash of the shape and of a sample of the pixels. If it is empty, any image passes."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An image or a label map, with what its file says about it. It holds nothing about a patient."""

    channels: NDArray[Any]
    """The pixels: one array of the geometry's shape for each channel."""
    geometry: Geometry
    name: str = ""
    channel_names: tuple[str, ...] = ()
    """One for each channel, once `read_image` has returned it."""
    is_rgb: bool = False
    label_names: Mapping[int, str] | None = None
    """None for an image. For a label map, the names that the file gives, if any."""
    notes: tuple[str, ...] = ()
    """What the user should be told: a gap between slices, or a choice that was made."""
    series_names: tuple[str, ...] = ()
    """All images that the file or folder holds, if there are several."""
    source: ImageSource = field(default_factory=ImageSource)


def require_memory(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse, before it is read, an array that could not be held in memory."""
    needed = math.prod(int(length) for length in shape) * np.dtype(dtype).itemsize
    if needed > psutil.virtual_memory().available:
        raise UnreadableError(
            f"It declares an array of shape {tuple(map(int, shape))}, which takes {needed / 2**30:,.1f} GiB, more "
            "memory than is free. If that size is right, crop or downsample the image first."
        )


def require_series(series: int, names: Sequence[str]) -> None:
    """Refuse the index of a series that is not there."""
    if not 0 <= series < len(names):
        raise UnreadableError(f"It has no series {series}. Choose one from 0 to {len(names) - 1}.")


def channels_first(pixels: NDArray[Any], axes: str) -> tuple[NDArray[Any], str]:
    """Order the axes as CTZYX, and return those after C. Every C in `axes` is merged into the one in front."""
    order = sorted(range(len(axes)), key=lambda axis: "CTZYX".index(axes[axis]))
    ordered = pixels.transpose(order)
    kept = "".join(axes[axis] for axis in order).lstrip("C")
    return ordered.reshape(-1, *ordered.shape[-len(kept) :]), kept
