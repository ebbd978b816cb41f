"""DICOM series. Nothing from the headers leaves this package but geometry, the modality and the series number."""

import warnings
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.misc import is_dicom

from napari_scribbleseg.io.formats.dicom_pixels import stored_pixels
from napari_scribbleseg.io.formats.dicom_slices import Slice, read_slices
from napari_scribbleseg.io.formats.dicom_stack import Stack, stacked
from napari_scribbleseg.io.picture import ImageSource, Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_memory, require_series

_SAME_ORIENTATION = 1e-3


def read(path: Path, series: int) -> Picture:
    """Series are counted from the largest. Given a file, its own comes first, and then the others in its folder."""
    if not (path.is_dir() or is_dicom(path)):
        raise UnreadableError("Its format is unknown. Choose a TIFF, OME-Zarr, NIfTI, NRRD, DICOM, PNG or JPEG file.")
    # Of two copies the later one is kept, so the chosen file comes last.
    paths = path.rglob("*") if path.is_dir() else sorted(path.parent.iterdir(), key=lambda other: other == path)
    found, damaged = read_slices(paths)
    volumes = sorted(_volumes(found), key=lambda volume: all(each.path != path for each in volume))
    if not (volumes and (path.is_dir() or any(each.path == path for each in volumes[0]))):
        raise UnreadableError(
            "It is cut short or damaged. Use another copy."
            if damaged
            else "It holds no DICOM image. Choose the folder of a series, or an image file."
        )
    warning = f"Left out {damaged} of the folder's DICOM files as cut short or damaged, so slices may be missing."
    names = [f"{_title(volume[0])} ({len(volume)} {'slices' if volume[1:] else 'slice'})" for volume in volumes]
    require_series(series, names)
    slices = volumes[series]
    stack = stacked(slices)
    channels = _channels(stack)
    return Picture(
        channels,
        stack.geometry,
        name=_title(slices[0]),
        channel_names=(slices[0].layout.modality,),
        is_rgb=len(channels) == slices[0].layout.shape[2] == 3,
        notes=(warning, *stack.notes) if damaged else stack.notes,
        series_names=tuple(names),
        files=frozenset(each.path for each in slices),
        source=ImageSource(path=None if any(each.path_names_patient for each in slices) else path),
    )


def _title(first: Slice) -> str:
    return f"{first.layout.modality} series {first.layout.series_number}"


def _volumes(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Slices that share a series, a size and an orientation."""
    volumes: list[list[Slice]] = []
    for each in slices:
        if fellows := next((volume for volume in volumes if _belong_together(volume[0], each)), None):
            fellows.append(each)
        else:
            volumes.append([each])
    return sorted(
        volumes, key=lambda volume: (-len(volume), volume[0].layout.series_number, min(s.uid for s in volume))
    )


def _belong_together(one: Slice, other: Slice) -> bool:
    return one.layout == other.layout and np.allclose(
        one.orientation or 0, other.orientation or 0, atol=_SAME_ORIENTATION
    )


def _channels(stack: Stack) -> NDArray[Any]:
    """In the modality's own unit, such as Hounsfield's. Planes without a slice get the lowest value."""
    samples = next(iter(stack.planes.values())).layout.shape[2]
    shape = (1 + max(index[0] for index in stack.planes), *stack.geometry.shape, samples)
    require_memory(shape, np.float64)
    planes: dict[tuple[int, ...], NDArray[Any]] = {}
    for path, group in groupby(sorted(stack.planes.items(), key=_path_of), _path_of):
        with warnings.catch_warnings(action="ignore"):  # they quote the header's values
            stored = stored_pixels(path)
        planes |= {index: _rescaled(stored[each.frame], each) for index, each in group}
    dtype = np.result_type(*{plane.dtype for plane in planes.values()}).newbyteorder("=")
    pixels = np.full(shape, min(plane.min() for plane in planes.values()), dtype)
    for index, plane in planes.items():
        pixels[index] = plane
    return np.moveaxis(pixels, -1, 1).reshape(-1, *stack.geometry.shape)


def _path_of(plane: tuple[tuple[int, ...], Slice]) -> Path:
    return plane[1].path


def _rescaled(stored: NDArray[Any], source: Slice) -> NDArray[Any]:
    if (source.slope, source.intercept) == (1, 0):
        return stored
    values: NDArray[Any] = stored * np.float32(source.slope) + np.float32(source.intercept)
    fits = source.slope.is_integer() and source.intercept.is_integer() and np.abs(values).max() < 2**15
    return values.astype(np.int16 if fits else np.float32)
