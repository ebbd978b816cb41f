"""napari's reader for the formats of `read_image`."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.notifications import show_warning

from napari_scribbleseg.io.formats.dicom_slices import holds_dicom, is_dicom_file
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.images import format_of, view_image
from napari_scribbleseg.io.labels import as_labels, as_lazy_labels
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.regridding import regridded
from napari_scribbleseg.plugin.placing import (
    GEOMETRY_KEY,
    NAMES_KEY,
    NOTES_KEY,
    SOURCE_KEY,
    layer_keywords,
    open_images,
)

LayerData = tuple[Any, dict[str, Any], str]
_FILES_KEY = "scribbleseg_files"
_NO_LAYERS = [(None,)]
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    """Leaves to napari's own reader a stack of other files than DICOM, and a folder without Zarr or DICOM."""
    if not isinstance(path, str):
        return _read_stack if all(is_dicom_file(Path(each)) for each in path) else None
    is_other_folder = Path(path).is_dir() and format_of(Path(path))[0] == "dicom" and not holds_dicom(Path(path))
    return None if is_other_folder or "://" in path else _read_unless_open


def read_layers(path: str) -> list[LayerData]:
    """Open an image with any labels inside it, and show what the user should know about it."""
    picture = view_image(path)
    for note in picture.notes:
        show_warning(note)
    layers = layers_of(picture)
    for inner in picture.label_images:
        try:
            layers += [_shifted_onto(layer, picture.geometry) for layer in layers_of(view_image(inner))]
        except ValueError as refusal:  # such as unfinished labels, which must not bar the image
            show_warning(str(refusal))
    return layers


def layers_of(picture: Picture) -> list[LayerData]:
    """One Labels layer, one RGB layer, or one Image layer for each channel. Coarser levels make them multiscale."""
    if picture.label_names is not None:
        return [_labels_layer(picture)]
    if picture.is_rgb:
        data = _levels(picture, lambda level: np.moveaxis(level, 0, -1))
        return [(data, _keywords(picture) | {"rgb": True}, "image")]
    if len(picture.channels) == 1:
        return [(_levels(picture, itemgetter(0)), _keywords(picture) | {"rgb": False}, "image")]
    return [
        (_levels(picture, itemgetter(index)), _keywords(picture) | _channel_look(picture, index), "image")
        for index in range(len(picture.channels))
    ]


def _read_unless_open(path: str) -> list[Any]:
    """Dropped files come one by one, and the first slice has already opened its whole series."""
    viewer = napari.current_viewer()
    return (
        _NO_LAYERS if _shows(path, (layer.metadata for layer in viewer.layers) if viewer else ()) else read_layers(path)
    )


def _read_stack(paths: list[str]) -> list[LayerData]:
    layers: list[LayerData] = []
    for path in paths:
        if not _shows(path, (keywords["metadata"] for _, keywords, _ in layers)):
            layers += read_layers(path)
    return layers


def _shows(path: str, metadata: Iterable[Mapping[str, Any]]) -> bool:
    return any(Path(path).absolute() in each.get(_FILES_KEY, ()) for each in metadata)


def _shifted_onto(layer: LayerData, image: Geometry) -> LayerData:
    """An image is shown with its origin at 0, so labels of a part of it must move by the difference."""
    data, keywords, kind = layer
    own: Geometry = keywords["metadata"][GEOMETRY_KEY]
    shift = dict(zip("XYZ", (own.affine - (image.in_unit(own.unit) if own.unit else image).affine)[:, 3], strict=False))
    return data, keywords | {"translate": [shift.get(axis, 0) for axis in own.axes]}, kind


def _levels(picture: Picture, part: Callable[[Any], Any]) -> Any:
    return list(map(part, (picture.channels, *picture.coarser))) if picture.coarser else part(picture.channels)


def _keywords(picture: Picture) -> dict[str, Any]:
    metadata = {GEOMETRY_KEY: picture.geometry, SOURCE_KEY: picture.source, NOTES_KEY: picture.notes}
    metadata[_FILES_KEY] = picture.files
    look = {"name": picture.name, "multiscale": bool(picture.coarser), "metadata": metadata}
    return look | layer_keywords(picture.geometry)


def _channel_look(picture: Picture, index: int) -> dict[str, Any]:
    name = f"{picture.name} {picture.channel_names[index]}"
    return {"name": name, "rgb": False, "colormap": _COLOURS[index % len(_COLOURS)], "blending": "additive"}


def _labels_layer(picture: Picture) -> LayerData:
    """In memory, with room for new ids. A crop or a flip of an open image's grid is put on that."""
    if picture.stored is None:
        labels = as_labels(picture.channels[0], at_least=np.uint32)
    else:
        labels = _levels(picture, lambda level: as_lazy_labels(level[0]))
    for geometry in open_images() if picture.geometry.placement and not picture.coarser else ():
        with suppress(ValueError):
            labels, picture = regridded(labels, picture.geometry, geometry), replace(picture, geometry=geometry)
            break
    keywords = _keywords(picture)
    keywords["metadata"][NAMES_KEY] = dict(picture.label_names or {})
    return labels, keywords, "labels"
