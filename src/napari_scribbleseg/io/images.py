"""Reading images and label maps, in whichever format."""

import errno
import os
from dataclasses import replace
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import psutil
from numpy.typing import NDArray

from napari_scribbleseg.io.fingerprint import fingerprint
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.labels import as_labels, as_lazy_labels, could_be_labels, is_named_as_labels
from napari_scribbleseg.io.picture import ImageSource, Picture
from napari_scribbleseg.io.refusals import opening, size_of
from napari_scribbleseg.io.regridding import regridded
from napari_scribbleseg.io.stored import StoredArray

_FORMATS = {
    "tiff": (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf", ".tf8"),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".nhdr"),
    "bitmap": (".png", ".jpg", ".jpeg"),
}
_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray", ".zattrs")
_MOST_LISTED_SERIES = 8
_SHARE_OF_MEMORY = 1 / 4


def read_image(path: str | PathLike[str], *, series: int = 0) -> Picture:
    """Read a TIFF, OME-Zarr, NIfTI, NRRD, PNG or JPEG file, or a DICOM series, with its geometry.

    Parameters
    ----------
    path
        A file, or a folder of Zarr or DICOM files. One DICOM file stands for its series.
    series
        Which of several images to read, as an index into the result's `series_names`.

    Returns
    -------
    Picture
        Show its `notes` to the user: they tell of missing slices, and of other series.

    Raises
    ------
    ValueError
        If the file is damaged, of another format, or too large for the free memory.
    """
    return _fingerprinted(_in_memory(_described(path, series)))


def open_image(path: str | PathLike[str], *, series: int = 0) -> Picture:
    """Like `read_image`, but `channels` and the `coarser` levels are dask arrays, which may exceed the memory.

    Zarr, TIFF, and uncompressed NIfTI and NRRD are read only where they are sliced, and other formats at once. The
    arrays can be sent to any dask worker that finds the file under the same path.
    """
    return _on_dask(_described(path, series))


def view_image(path: str | PathLike[str], *, series: int = 0) -> Picture:
    """As a viewer wants it: opened if it has coarser levels or would fill much of the free memory, and else read."""
    picture = _described(path, series)
    size = size_of(picture.channels.shape, picture.channels.dtype)
    is_large = picture.coarser or size > _SHARE_OF_MEMORY * psutil.virtual_memory().available
    if is_large and isinstance(picture.channels, StoredArray):
        return _on_dask(_fingerprinted(picture))
    return _fingerprinted(_in_memory(picture))


def read_labels(path: str | PathLike[str], *, onto: Geometry | None = None) -> tuple[NDArray[Any], dict[int, str]]:
    """Read a label map and the names of its labels, whatever the file's name and pixel type.

    Parameters
    ----------
    path
        Any file that `read_image` takes, with one channel of whole numbers.
    onto
        The geometry of the image that the labels belong to. A file that is cropped, flipped or transposed against it
        is put back on its grid. One with other pixels is refused, and never resampled.
    """
    picture = _in_memory(_described_labels(path))
    return regridded(as_labels(picture.channels[0]), picture.geometry, onto), dict(picture.label_names or {})


def open_labels(path: str | PathLike[str], *, onto: Geometry | None = None) -> tuple[Any, dict[int, str]]:
    """Like `read_labels`, but as a dask array. A value that is no label is refused only once it is read."""
    picture = _on_dask(_described_labels(path))
    return regridded(as_lazy_labels(picture.channels[0]), picture.geometry, onto), dict(picture.label_names or {})


def read_again(source: ImageSource, *, moved_to: str | PathLike[str] | None = None) -> Picture:
    """Read the image that a project refers to. One that is large, or has coarser levels, is only opened.

    Raises
    ------
    FileNotFoundError
        If it is not where it was. Ask the user for it, and pass the answer as `moved_to`.
    ValueError
        If the file holds another image.
    """
    path = moved_to or source.path
    if path is None or not Path(path).exists():
        where = f"is not at '{path}'" if path else "has a path that names the patient, which was not stored"
        raise FileNotFoundError(f"The project's image {where}. Locate it.")
    first = view_image(path, series=0 if moved_to else source.series)
    others = (view_image(path, series=n) for n in range(len(first.series_names)) if n != first.source.series)
    for picture in chain([first], others):
        if source.fingerprint in ("", picture.source.fingerprint):
            return picture
    raise ValueError(f"'{first.name}' is not the project's image: its pixels differ. Choose another file.")


def format_of(path: Path) -> tuple[str, str]:
    """The module in `formats` for a path, and its name without the suffix. DICOM files have no fixed suffix."""
    if path.is_dir():
        is_zarr = any((path / name).is_file() for name in _ZARR_FILES)
        return ("ome_zarr", path.name.removesuffix(".zarr").removesuffix(".ome")) if is_zarr else ("dicom", path.name)
    for kind, suffixes in _FORMATS.items():
        for suffix in suffixes:
            if path.name.lower().endswith(suffix):
                return kind, path.name[: -len(suffix)]
    return "dicom", path.name


def _described(path: str | PathLike[str], series: int) -> Picture:
    """With the pixels as the format's module gives them, which may be still in the file."""
    file = Path(path).absolute()
    if not file.exists():
        hint = "Only files on this machine can be read" if "://" in str(path) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, hint, str(path))
    file = file.parent if file.name in _ZARR_FILES else file  # a file dialog cannot choose a folder
    kind, stem = format_of(file)
    reader = import_module(f"napari_scribbleseg.io.formats.{kind}")
    with opening(file, is_private=kind == "dicom"):
        picture: Picture = reader.read(file, series)
    if kind != "dicom":
        picture = replace(picture, name=stem, source=ImageSource(path=file))
    is_labels = picture.label_names is not None or (kind != "dicom" and is_named_as_labels(file))
    return replace(
        picture,
        channel_names=_channel_names(picture),
        label_names=(picture.label_names or {}) if is_labels and picture.channels.shape[0] == 1 else None,
        notes=picture.notes + _series_notes(picture, series),
        source=picture.source.changed(series=series),
    )


def _described_labels(path: str | PathLike[str]) -> Picture:
    picture = _described(path, 0)
    if picture.label_images:
        listed = ", ".join(f"'{each}'" for each in picture.label_images)
        raise ValueError(f"'{picture.name}' is an image with labels inside it. Choose those: {listed}.")
    if (count := picture.channels.shape[0]) > 1:
        raise ValueError(f"'{picture.name}' has {count} channels. Choose a label map, which has one.")
    return picture


def _in_memory(picture: Picture) -> Picture:
    channels = picture.channels[()]
    is_labels = picture.label_names is not None and could_be_labels(channels)
    return replace(picture, channels=channels, coarser=(), label_names=picture.label_names if is_labels else None)


def _on_dask(picture: Picture) -> Picture:
    """Unread floats are taken for an image."""
    channels, *coarser = (
        da.from_array(each, getattr(each, "chunks", "auto"), name=False, fancy=False, meta=np.ndarray)
        for each in (picture.channels, *picture.coarser)
    )
    names = None if channels.dtype.kind == "f" else picture.label_names
    return replace(picture, channels=channels, coarser=tuple(coarser), stored=picture.channels, label_names=names)


def _fingerprinted(picture: Picture) -> Picture:
    return replace(picture, source=picture.source.changed(fingerprint=fingerprint(picture.channels)))


def _channel_names(picture: Picture) -> tuple[str, ...]:
    count, given = picture.channels.shape[0], picture.channel_names
    if picture.is_rgb:
        return ("red", "green", "blue", "alpha")[:count]
    return given if len({*given} - {""}) == len(given) == count else tuple(f"channel {n + 1}" for n in range(count))


def _series_notes(picture: Picture, series: int) -> tuple[str, ...]:
    names = picture.series_names
    others = [name for index, name in enumerate(names) if index != series]
    listed = ", ".join(others[:_MOST_LISTED_SERIES]) + ", …" * (len(others) > _MOST_LISTED_SERIES)
    return (f"Of {len(names)} series, {names[series]} was opened. The others are {listed}.",) if others else ()
