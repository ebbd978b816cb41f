"""ImageJ, OME and plain TIFF."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_scribbleseg.io.formats import tiff_scale
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.picture import Picture, UnreadableError, channels_first, require_memory, require_series

_EXTRAS_TAG = 65111  # from the range that TIFF leaves to private use
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)
_CHANNEL_AXES = "CSEH"  # tifffile's letters for channels, samples, wavelengths and lifetimes


def read(path: Path, series: int) -> Picture:
    """One series at full resolution."""
    with _opened(path) as file:
        names = [f"{each.name or 'Image'} {each.shape}" for each in file.series]
        require_series(series, names)
        chosen = file.series[series]
        require_memory(chosen.shape, chosen.dtype)
        _require_whole(file, chosen)
        channels, axes = channels_first(chosen.asarray(), _plain_axes(chosen.axes))
        scale = tiff_scale.read(file, series)
        extras = Extras.parse(str(chosen.keyframe.tags.valueof(_EXTRAS_TAG)))
        return Picture(
            channels,
            scale.geometry(axes, channels.shape[1:]).changed(placement=extras.placement),
            channel_names=scale.channel_names,
            is_rgb="S" in chosen.axes
            and "C" not in chosen.axes
            and channels.dtype == np.uint8
            and len(channels) in (3, 4),
            label_names=extras.label_names,
            notes=scale.notes(axes),
            series_names=tuple(names),
        )


def write(path: Path, picture: Picture) -> None:
    """For ImageJ, unless the name says OME or ImageJ has no such pixel type."""
    geometry = picture.geometry
    is_ome = ".ome." in path.name.lower() or picture.channels.dtype not in _IMAGEJ_TYPES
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


def _plain_axes(axes: str) -> str:
    """In the letters CTZYX. The last axis without a known meaning is depth, and any before it are channels."""
    letters = ["C" if letter in _CHANNEL_AXES else letter for letter in axes]
    for place in reversed(range(len(letters))):
        if letters[place] not in "CTZYX":
            letters[place] = "C" if "Z" in letters else "Z"
    return "".join(letters)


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
