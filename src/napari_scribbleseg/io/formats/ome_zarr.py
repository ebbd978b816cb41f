"""OME-Zarr up to version 0.5, and plain Zarr arrays."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from napari_scribbleseg.io.axes import kept_axes, plain_axes
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.formats.scale import Scale
from napari_scribbleseg.io.geometry import Geometry, Placement
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_series
from napari_scribbleseg.io.stored import StoredArray

UNFINISHED_KEY = "scribbleseg_unfinished"
_EXTRAS_KEY = "scribbleseg"
_LETTERS = {"t": "T", "time": "T", "c": "C", "channel": "C", "z": "Z", "y": "Y", "x": "X"}
_MOST_TRAILING_CHANNELS = 4


def read(path: Path, series: int) -> Picture:
    """One image of a group, of a plate or of a converted file, or an array by itself."""
    root = zarr.open(LocalStore(path, read_only=True), mode="r")
    _require_finished(root.attrs if isinstance(root, zarr.Group) else _attributes_at(path.parent))
    names = list(_images(root)) if isinstance(root, zarr.Group) else [""]
    if not names:
        raise UnreadableError("It holds no image. Choose the folder of an OME-Zarr image or of a Zarr array.")
    require_series(series, names)
    node = root[names[series]] if isinstance(root, zarr.Group) and names[series] else root
    fields = _multiscale(path, node) if isinstance(node, zarr.Group) else _plain(path, node)
    return Picture(**fields, series_names=tuple(names))


def label_attributes(
    geometry: Geometry, factors: Sequence[Sequence[int]], names: Mapping[int, str] | None = None
) -> dict[str, Any]:
    """The attributes of a Zarr 3 group that make it an OME-Zarr 0.5 label image.

    Parameters
    ----------
    geometry
        That of the array "0". Every array needs ``dimension_names=list(geometry.axes.lower())``.
    factors
        For each of the arrays "0", "1" and so on, its stride along each axis. As every level starts with the first
        pixel, all have the same translation.
    names
        A name for any of the labels.
    """
    named = {int(label): name for label, name in sorted((names or {}).items())}
    placement = geometry.placement or Placement()
    # The format has no rotation, and the origin of a turned grid would mislead without it.
    is_upright = np.allclose(placement.directions, np.eye(3))
    origin = dict(zip("XYZ", placement.origin, strict=True)) if is_upright else {}
    axes = []
    for axis in geometry.axes:
        kind, unit = ("time", geometry.time_unit) if axis == "T" else ("space", geometry.unit)
        axes.append({"name": axis.lower(), "type": kind} | ({"unit": unit} if unit else {}))
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": np.multiply(geometry.spacing, strides).tolist()},
                {"type": "translation", "translation": [float(origin.get(axis, 0)) for axis in geometry.axes]},
            ],
        }
        for level, strides in enumerate(factors)
    ]
    properties = [{"label-value": label, "name": name} for label, name in named.items()]
    return {
        "ome": {
            "version": "0.5",
            "multiscales": [{"name": "labels", "type": "nearest", "axes": axes, "datasets": datasets}],
            "image-label": {"properties": properties} if properties else {},
        },
        _EXTRAS_KEY: Extras(placement=geometry.placement).model_dump(mode="json", exclude_none=True),
    }


def _attributes_at(folder: Path) -> Mapping[str, Any]:
    try:
        return zarr.open_group(LocalStore(folder, read_only=True), mode="r").attrs
    except FileNotFoundError:
        return {}


def _require_finished(attributes: Mapping[str, Any]) -> None:
    if UNFINISHED_KEY in attributes:
        raise UnreadableError("These labels are unfinished. Run the same command again to finish them.")


def _ome(group: zarr.Group) -> Any:
    """Version 0.5 keeps under one key what earlier ones have at the top."""
    return group.attrs.get("ome", group.attrs)


def _images(group: zarr.Group) -> Iterator[str]:
    """The path of each image inside the group."""
    ome = _ome(group)
    if "multiscales" in ome:
        yield ""
    elif "plate" in ome:
        for well in ome["plate"]["wells"]:
            yield from (f"{well['path']}/{field}" for field in _images(group.require_group(well["path"])))
    elif "well" in ome:
        yield from (image["path"] for image in ome["well"]["images"])
    elif "labels" in ome:
        yield from ome["labels"]
    elif "bioformats2raw.layout" in ome:
        listed = _ome(group.require_group("OME")).get("series") if "OME" in group else None
        yield from listed or takewhile(group.__contains__, map(str, count()))
    else:
        members = sorted(group.members(), key=lambda member: member[0])
        yield from (name for name, each in members if isinstance(each, zarr.Array) or "multiscales" in _ome(each))


def _multiscale(path: Path, group: zarr.Group) -> dict[str, Any]:
    _require_finished(group.attrs)
    ome = _ome(group)
    multiscale = ome["multiscales"][0]
    # Before version 0.4 an axis was only a name, and before 0.3 there were always five.
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]
    arrays: list[Any] = [group[dataset["path"]] for dataset in multiscale["datasets"]]
    stated = _letters(described)
    axes = "".join("C" if n == 1 and axis in "TZ" else axis for axis, n in zip(stated, arrays[0].shape, strict=True))
    channels, *coarser = (_stored(path, array, axes) for array in arrays)
    steps, shifts = _transformed(len(axes), multiscale["datasets"][0], multiscale)
    scale = Scale({axis: (step, each.get("unit")) for axis, step, each in zip(axes, steps, described, strict=True)})
    origin = [scale.in_unit_of_x(shifts[axes.index(axis)], axis) if axis in axes else 0 for axis in "XYZ"]
    placement = Extras.model_validate(group.attrs.get(_EXTRAS_KEY, {})).placement
    labels = _ome(group.require_group("labels")).get("labels", []) if "labels" in group else []
    return {
        "channels": channels,
        "coarser": tuple(coarser),
        "geometry": scale.geometry(kept_axes(axes), channels.shape[1:]).changed(
            placement=placement or (Placement.of(origin, np.eye(3)) if any(origin) else None)
        ),
        "channel_names": tuple(str(each.get("label", "")) for each in ome.get("omero", {}).get("channels", [])),
        "label_names": _label_names(ome["image-label"]) if "image-label" in ome else None,
        "label_images": tuple(path / group[f"labels/{name}"].path for name in labels if f"labels/{name}" in group),
    }


def _plain(path: Path, array: Any) -> dict[str, Any]:
    """Without names for its axes, a short last one holds channels."""
    if array.ndim < 2:
        raise UnreadableError(f"Its array has the shape {array.shape}. Choose one with two axes or more.")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or []
    axes = "".join(_LETTERS.get(str(name).lower(), "?") for name in names)
    is_named = {*"YX"} <= {*axes}
    if not is_named:
        has_trailing = array.ndim > 2 and array.shape[-1] <= _MOST_TRAILING_CHANNELS
        axes = ("YXC" if has_trailing else "YX").rjust(array.ndim, "?")
    channels = _stored(path, array, axes := plain_axes(axes))
    guess = f"The array, of shape {array.shape}, does not name its axes. They are taken as {', '.join(axes.lower())}."
    return {
        "channels": channels,
        "geometry": Scale().geometry(kept_axes(axes), channels.shape[1:]),
        "notes": () if is_named or axes in ("YX", "ZYX") else (guess,),
    }


def _stored(path: Path, array: Any, axes: str) -> StoredArray:
    return StoredArray(path, array.__getitem__, axes, array.shape, array.dtype, array.chunks)


def _letters(axes: Sequence[Mapping[str, Any]]) -> str:
    """Axes of space that are not called z, y and x are taken in that order. An axis of another type holds channels."""
    letters = [_LETTERS.get(axis.get("type", ""), _LETTERS.get(axis["name"].lower(), "C")) for axis in axes]
    spatial = [place for place, axis in enumerate(axes) if axis.get("type") == "space"]
    if any(letters[place] not in "ZYX" for place in spatial):
        for place, letter in zip(reversed(spatial), "XYZ", strict=False):
            letters[place] = letter
    return "".join(letters)


def _transformed(ndim: int, *owners: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    """The step and the first pixel's place along each axis, after each owner's transformations in turn."""
    steps, shifts = np.ones(ndim), np.zeros(ndim)
    for owner in owners:
        for each in owner.get("coordinateTransformations") or []:
            if each["type"] not in ("scale", "translation", "identity") or "path" in each:
                raise UnreadableError("It has other transformations than OME-Zarr 0.5 lists. Save it in that version.")
            factors = each.get("scale", 1)
            steps, shifts = steps * factors, shifts * factors + each.get("translation", 0)
    return steps.tolist(), shifts.tolist()


def _label_names(description: Mapping[str, Any]) -> dict[int, str]:
    properties = description.get("properties") or []
    return {int(each["label-value"]): str(each["name"]) for each in properties if "name" in each}
