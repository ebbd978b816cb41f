"""NRRD, with the segment fields of 3D Slicer."""

import bz2
import colorsys
import gzip
import re
from collections.abc import Mapping
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.axes import kept_axes
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.formats.scale import Scale
from napari_scribbleseg.io.geometry import Geometry, Placement
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_series, size_of
from napari_scribbleseg.io.stored import RawPixels, StoredArray, held, unpacked
from napari_scribbleseg.io.units import known_unit

_EXTRAS_FIELD = "scribbleseg"
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_PLACE_FIELDS = ("data file", "line skip", "byte skip")
_TEXT_ENCODINGS = ("ascii", "text", "txt")
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_SIGNS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}


def read(path: Path, series: int) -> Picture:
    """An axis that is neither space nor time holds channels, or the layers of a Slicer segmentation."""
    require_series(series, [path.name])
    with path.open("rb") as file:
        # As text, since pynrrd would drop the letters of a segment's name that are not ASCII.
        header = nrrd.read_header(line.decode(errors="replace") for line in iter(file.readline, b""))
        axes = _axes(header)
        channels, kept = _pixels(path, header, file.tell(), axes[::-1]), kept_axes(axes)
    names = _label_names(header)
    if names is not None and channels.shape[0] > 1:
        raise UnreadableError("Its segments lie in several layers, as they may overlap. Export a labelmap from Slicer.")
    is_rgb = any(kind.lower() in ("rgb-color", "rgba-color") for kind in header.get("kinds", []))
    return Picture(channels, _geometry(header, axes, kept, channels.shape[1:]), is_rgb=is_rgb, label_names=names)


def write(path: Path, picture: Picture) -> None:
    """Compressed, in one file."""
    geometry = picture.geometry
    count = len(geometry.frame.axes)
    axes = "C" * (len(picture.channels) > 1) + geometry.axes[::-1]
    steps = dict(zip("XYZ", geometry.affine[:count, :count].T, strict=False))
    header: dict[str, Any] = {
        **({"space": "left-posterior-superior"} if count == 3 and geometry.unit else {"space dimension": count}),
        "kinds": [{"C": "list", "T": "time"}.get(axis, "domain") for axis in axes],
        "space directions": np.array([steps.get(axis, np.full(count, np.nan)) for axis in axes]),
        "space origin": geometry.affine[:count, 3],
    }
    if geometry.unit:
        header["space units"] = ["mm" if geometry.unit == "millimeter" else geometry.unit] * count
    if geometry.time_unit:
        header["spacings"] = [geometry.step("T") if axis == "T" else np.nan for axis in axes]
        header["units"] = [geometry.time_unit if axis == "T" else "" for axis in axes]
    if picture.label_names is not None:
        header |= _segment_fields(picture.channels[0], picture.label_names)
    pixels = np.moveaxis(picture.channels.T, -1, 0) if "C" in axes else picture.channels[0].T
    nrrd.write(str(path), pixels, header, compression_level=1)


def _pixels(path: Path, header: Mapping[str, Any], header_length: int, axes: str) -> Any:
    """`axes` are in C order. pynrrd's own reading would unpack without a bound, and hold three copies."""
    shape = tuple(map(int, header["sizes"][::-1]))
    one_pixel = {"dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    typed = {"type": header["type"], "endian": header.get("endian", "little")}
    dtype = nrrd.read_data(typed | one_pixel, BytesIO(bytes(8))).dtype  # pynrrd has no public table of the types
    name, lines, skip = (header.get(key, header.get(key.replace(" ", ""), 0)) for key in _PLACE_FIELDS)
    holder, encoding = path.parent / name if name else path, header["encoding"].lower()
    if not holder.is_file():
        raise UnreadableError("The one file that holds its pixels is missing. Keep it beside the header.")
    with holder.open("rb") as file:
        file.seek(0 if name else header_length)
        for _ in islice(file, lines):
            pass
        if encoding == "raw":
            offset = max(0, holder.stat().st_size - size_of(shape, dtype)) if skip == -1 else file.tell() + skip
            return StoredArray(path, RawPixels(holder, offset, shape, dtype), axes, shape, dtype)
        if encoding in _TEXT_ENCODINGS:
            return held(np.array(file.read()[skip:].split(), float).astype(dtype).reshape(shape), axes)
        if encoding not in _UNPACKERS:
            raise UnreadableError(f"Its encoding is '{encoding}'. Save it as raw, gzip, bzip2 or text.")
        with _UNPACKERS[encoding](file) as stream:
            stream.seek(skip)
            return held(unpacked(stream, shape, dtype), axes)


def _axes(header: Mapping[str, Any]) -> str:
    """A letter for each axis, in the file's order."""
    spatial = iter("XYZ")
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    steps = header.get("space directions", np.ones((len(kinds), 1)))
    return "".join(
        "T" if kind == "time" else next(spatial, "C") if kind in _SPATIAL_KINDS and np.isfinite(step).all() else "C"
        for kind, step in zip(map(str.lower, kinds), steps, strict=True)
    )


def _geometry(header: Mapping[str, Any], axes: str, kept: str, shape: tuple[int, ...]) -> Geometry:
    def by_axis(field: str) -> dict[str, Any]:
        return dict(zip(axes, header.get(field, []), strict=False))

    vectors = {axis: step for axis, step in by_axis("space directions").items() if np.isfinite(step).all()}
    steps = {axis: abs(step) for axis, step in by_axis("spacings").items() if np.isfinite(step)}
    steps |= {axis: float(f"{np.linalg.norm(vector):.14g}") for axis, vector in vectors.items()}
    words = header.get("space", "").lower().split("-")
    space = "".join(word[:1] for word in words[:3]) if len(words) > 2 else words[0][:3]
    units = by_axis("units") | dict(zip("XYZ", header.get("space units", []), strict=False))
    if space in _SIGNS and not known_unit(units.get("X"), "meter"):
        units |= dict.fromkeys("XYZ", "mm")
    scale = Scale({axis: (steps.get(axis) or 1, units.get(axis)) for axis in kept})
    placement = None
    if vectors:
        matrix, origin = np.eye(3), np.zeros(3)
        given = np.array([vectors[axis][:3] for axis in "XYZ" if axis in vectors])
        matrix[: len(given), : given.shape[1]] = given
        matrix[2] = matrix[2] if len(given) == 3 else np.cross(matrix[0], matrix[1])
        origin[: given.shape[1]] = header.get("space origin", origin)[: given.shape[1]]
        signs = _SIGNS.get(space, _SIGNS["lps"])
        placement = Placement.of(origin * signs, matrix * signs)
    return scale.geometry(kept, shape).changed(placement=placement)


def _label_names(header: Mapping[str, Any]) -> Mapping[int, str] | None:
    segments = [match[1] for field in header if (match := re.fullmatch(r"Segment(\d+)_Name", field))]
    ours = Extras.parse(header.get(_EXTRAS_FIELD, "").replace("\\\\", "\\")).label_names
    if ours is not None or not segments:
        return ours
    return {int(header.get(f"Segment{index}_LabelValue", 1)): header[f"Segment{index}_Name"] for index in segments}


def _segment_fields(labels: NDArray[Any], names: Mapping[int, str]) -> dict[str, str]:
    """Slicer shows only the segments that are listed, so if any label has a name, all are."""
    fields = {_EXTRAS_FIELD: Extras(label_names=names).line.replace("\\", "\\\\")}
    listed = sorted({*names, *np.unique(labels[labels != 0]).tolist()} - {0}) if names else []
    extent = " ".join(f"0 {length - 1}" for length in (*labels.shape[::-1], 1)[:3])
    for index, label in enumerate(listed):
        segment = {
            "ID": f"Segment_{label}",
            "Name": re.sub(r"[^ -~]|\\", "_", names.get(label, f"label {label}")),
            "LabelValue": str(label),
            "Layer": "0",
            "Extent": extent,
            "Color": " ".join(f"{part:.3f}" for part in colorsys.hsv_to_rgb(label * 0.618 % 1, 0.6, 0.9)),
        }
        fields |= {f"Segment{index}_{key}": value for key, value in segment.items()}
    return fields
