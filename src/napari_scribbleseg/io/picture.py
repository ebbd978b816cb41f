"""What an image file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.records import Record


class ImageSource(Record):
    """What it takes to read an image again."""

    path: Path | None = None
    """None if the path holds the patient's name or id, and so must not be stored."""
    series: int = 0
    fingerprint: str = ""
    """A hash of the shape and of a sample of the pixels. If it is empty, any image passes."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An image or a label map, with what its file says about it. It holds nothing from a patient's record."""

    channels: Any
    """An array of the geometry's shape for each channel: in NumPy from `read_image`, in dask from `open_image`."""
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
    coarser: tuple[Any, ...] = ()
    """From `open_image`, the file's downsampled levels, finest first, each with the axes of `channels`."""
    stored: Any = None
    """From `open_image`, what lies under `channels`. A slice of it reads just that, without a task graph."""
    files: frozenset[Path] = field(default=frozenset(), repr=False)
    """The files of a DICOM series. Their paths may name the patient, so store none."""
    label_images: tuple[Path, ...] = ()
    """The label maps that an OME-Zarr image holds."""
