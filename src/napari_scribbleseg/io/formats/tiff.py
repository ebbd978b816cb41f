"""ImageJ, OME and plain TIFF."""

import math
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr
from numpy.typing import NDArray

from napari_scribbleseg.io.axes import kept_axes, plain_axes
from napari_scribbleseg.io.formats import tiff_scale
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_plausible, require_series
from napari_scribbleseg.io.stored import Box, RawPixels, StoredArray

_EXTRAS_TAG = 65111  # from the range that TIFF leaves to private use
_UNCALIBRATED = "ImageJ's intensity calibration is not applied, so intensities are the stored numbers."
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)
_AS_CHANNELS = str.maketrans("SEH", "CCC")  # tifffile's letters for samples, wavelengths and lifetimes


def read(path: Path, series: int) -> Picture:
    """One series, with the levels of its pyramid."""
    with _opened(path) as file:
        names = [f"{each.name or 'Image'} {each.shape}" for each in file.series]
        require_series(series, names)
        chosen = file.series[series]
        channels, *coarser = (_stored(path, file, series, level) for level in range(len(chosen.levels)))
        axes = kept_axes(channels.axes)
        scale = tiff_scale.read(file, series)
        extras = Extras.parse(str(chosen.keyframe.tags.valueof(_EXTRAS_TAG)))
        return Picture(
            channels,
            scale.geometry(axes, channels.shape[1:]).changed(placement=extras.placement),
            channel_names=scale.channel_names,
            is_rgb="S" in chosen.axes
            and "C" not in chosen.axes
            and channels.dtype == np.uint8
            and channels.shape[0] in (3, 4),
            label_names=extras.label_names,
            notes=scale.notes(axes) + (_UNCALIBRATED,) * ("cf" in (file.imagej_metadata or {})),
            series_names=tuple(names),
            coarser=tuple(each for each in coarser if each.axes == channels.axes),
        )


def write(path: Path, picture: Picture) -> None:
    """For ImageJ, unless the name says OME or ImageJ cannot hold such pixels or such a spacing."""
    geometry = picture.geometry
    fits = picture.channels.dtype in _IMAGEJ_TYPES and all(1e-8 < geometry.step(axis) < 1e5 for axis in "YX")
    is_ome = ".ome." in path.name.lower() or not fits
    keywords = tiff_scale.for_ome(geometry) if is_ome else tiff_scale.for_imagej(geometry)
    keywords["metadata"]["axes"] = f"{geometry.axes[:-2]}CYX"
    extras = Extras(label_names=picture.label_names, placement=geometry.placement)
    tifffile.imwrite(
        path,
        np.moveaxis(picture.channels, 0, -3),
        photometric="minisblack",
        compression="zlib",
        extratags=[(_EXTRAS_TAG, "s", 0, extras.line, True)],
        **keywords,
    )


def _opened(path: Path) -> tifffile.TiffFile:
    """A stack that tifffile wrote plane by plane calls each plane a series. It is opened as plain pages."""
    with tifffile.TiffFile(path) as file:
        is_planewise = file.is_shaped and len(file.series) > 1 and all(each.ndim == 2 for each in file.series)
    return tifffile.TiffFile(path, is_shaped=False) if is_planewise else tifffile.TiffFile(path)


def _stored(path: Path, file: tifffile.TiffFile, series: int, level: int) -> StoredArray:
    chosen = file.series[series].levels[level]
    axes, shape = plain_axes(chosen.axes.translate(_AS_CHANNELS)), chosen.shape
    _require_whole(file, chosen)
    if chosen.dataoffset is not None and chosen.transform is None and not chosen.is_multifile:
        raw = RawPixels(path, chosen.dataoffset, shape, chosen.dtype.newbyteorder(file.byteorder))
        return StoredArray(path, raw, axes, shape, chosen.dtype)
    require_plausible(math.prod(chosen.keyframe.chunks), chosen.keyframe.parent.filehandle.size)
    chunks = zarr.open_array(chosen.aszarr(level=0), mode="r").chunks
    return StoredArray(path, partial(_decoded, path, series, level, shape), axes, shape, chosen.dtype, chunks)


def _decoded(path: Path, series: int, level: int, shape: tuple[int, ...], box: Box) -> NDArray[Any]:
    if box == tuple(slice(0, length) for length in shape):  # tifffile is quicker by itself
        with _opened(path) as file:
            return file.series[series].levels[level].asarray()
    return np.asarray(_as_zarr(path, series, level, path.stat().st_mtime_ns)[box])


@lru_cache(maxsize=16)
def _as_zarr(path: Path, series: int, level: int, _version: int) -> Any:
    """Remembered, since finding all pages takes longer than reading a box. It opens the file for each read."""
    with _opened(path) as file:
        return zarr.open_array(file.series[series].levels[level].aszarr(level=0), mode="r")


def _require_whole(file: tifffile.TiffFile, series: Any) -> None:
    """A file that is cut short makes tifffile log a line, and return fewer planes, blank ones, or no scale."""
    pages = list(series) if series.dataoffset is None else [series.keyframe]
    if None in pages:
        raise UnreadableError("Some of its planes are missing. Keep all files of an OME-TIFF set in one folder, whole.")
    if any(map(_overruns, pages)) or _lacks_pages(file, series) or _lacks_description(file):
        raise EOFError("it refers to data beyond its end")


def _overruns(page: Any) -> bool:
    return bool(np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size)


def _lacks_pages(file: tifffile.TiffFile, series: Any) -> bool:
    if series.kind not in ("generic", "uniform", "shaped"):  # the others fail by themselves
        return False
    described = (file.imagej_metadata or {}).get("images", 1)
    return described > len(file.pages) or _number_at(file, file.pages.next_page_offset, file.tiff.offsetsize) != 0


def _lacks_description(file: tifffile.TiffFile) -> bool:
    """OME's comes last in the file, and tifffile drops a tag that it cannot read."""
    first = file.pages.first
    return not first.description and _number_at(file, first.offset, file.tiff.tagnosize) != len(first.tags)


def _number_at(file: tifffile.TiffFile, offset: int | None, size: int) -> int:
    file.filehandle.seek(offset or 0)
    content = file.filehandle.read(size)
    if len(content) < size:
        raise EOFError("it ends inside a list of tags")
    return int.from_bytes(content, "little" if file.byteorder == "<" else "big")
