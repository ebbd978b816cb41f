"""NRRD, with the segment fields of 3D Slicer."""

import colorsys
import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.axes import kept_axes
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.geometry import Geometry, Placement
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_memory, require_series
from napari_scribbleseg.io.stored import RawPixels, StoredArray, held
from napari_scribbleseg.io.units import known_unit

_EXTRAS_FIELD = "scribbleseg"
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")
_SIGNS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}


def read(path: Path, series: int) -> Picture:
    """An axis that is neither space nor time holds channels, or the layers of a Slicer segmentation."""
    require_series(series, [path.name])
    with path.open("rb") as file:
        # As text, since pynrrd would drop the letters of a segment's name that are not ASCII.
        header = nrrd.read_header(line.decode(errors="replace") for line in iter(file.readline, b""))
        axes = _axes(header)
        channels, kept = _pixels(path, file, header, axes[::-1]), kept_axes(axes)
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


def _pixels(path: Path, file: BinaryIO, header: Mapping[str, Any], axes: str) -> Any:
    """`axes` are in C order, and `file` stands at the header's end."""
    shape = tuple(map(int, header["sizes"][::-1]))
    one_pixel = {"dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    dtype = nrrd.read_data(
        {key: header[key] for key in header.keys() & {"type", "endian"}} | one_pixel, BytesIO(bytes(8))
    ).dtype
    if header["encoding"] == "raw" and not any(header.get(key) for key in _SKIPS):
        detached = header.get("data file", header.get("datafile"))
        holder, offset = (path.parent / detached, 0) if detached else (path, file.tell())
        return StoredArray(path, RawPixels(holder, offset, shape, dtype), axes, shape, dtype)
    require_memory(shape, dtype)
    return held(nrrd.read_data(header, file, str(path), index_order="C"), axes)


def _axes(header: Mapping[str, Any]) -> str:
    """A letter for each axis, in the file's order."""
    spatial = iter("XYZ")
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    steps = header.get("space directions", np.ones((len(kinds), 1)))
    return "".join(
        "T" if kind == "time" else next(spatial, "C") if kind in _SPATIAL_KINDS and np.isfinite(step).all() else "C"
        for kind, step in zip(kinds, steps, strict=True)
    )


def _geometry(header: Mapping[str, Any], axes: str, kept: str, shape: tuple[int, ...]) -> Geometry:
    def by_axis(field: str) -> dict[str, Any]:
        return dict(zip(axes, header.get(field, []), strict=False))

    vectors = {axis: step for axis, step in by_axis("space directions").items() if np.isfinite(step).all()}
    steps = {axis: abs(step) for axis, step in by_axis("spacings").items() if np.isfinite(step)}
    steps |= {axis: float(f"{np.linalg.norm(vector):.14g}") for axis, vector in vectors.items()}
    words = header.get("space", "").lower().split("-")
    space = "".join(word[:1] for word in words[:3]) if len(words) > 2 else words[0][:3]
    unit = known_unit(header.get("space units", [by_axis("units").get("X")])[0], "meter")
    placement = None
    if vectors:
        matrix, origin = np.eye(3), np.zeros(3)
        given = np.array([vectors[axis][:3] for axis in "XYZ" if axis in vectors])
        matrix[: len(given), : given.shape[1]] = given
        origin[: given.shape[1]] = header.get("space origin", origin)[: given.shape[1]]
        signs = _SIGNS.get(space, _SIGNS["lps"])
        placement = Placement.of(origin * signs, matrix * signs)
    geometry = {
        "axes": kept,
        "shape": shape,
        "spacing": [steps.get(axis) or 1 for axis in kept],
        "unit": unit or ("millimeter" if space in _SIGNS else None),
        "time_unit": known_unit(by_axis("units").get("T"), "second"),
        "placement": placement,
    }
    return Geometry.model_validate(geometry)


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
