"""napari's reader for the formats of `read_image`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_warning

from napari_scribbleseg.io.formats.dicom_slices import holds_dicom
from napari_scribbleseg.io.images import read_image
from napari_scribbleseg.io.labels import as_labels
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
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Declines a stack of files and a folder without DICOM, which napari's own reader takes."""
    if not isinstance(path, str) or "://" in path or (Path(path).is_dir() and not holds_dicom(Path(path))):
        return None
    return read_layers


def read_layers(path: str) -> list[LayerData]:
    """Read a file or a DICOM folder, and show what the user should know about it."""
    picture = read_image(path)
    for note in picture.notes:
        show_warning(note)
    return layers_of(picture)


def layers_of(picture: Picture) -> list[LayerData]:
    """One Labels layer, one RGB layer, or one Image layer for each channel."""
    if picture.label_names is not None:
        return [_labels_layer(picture)]
    if picture.is_rgb:
        return [(np.moveaxis(picture.channels, 0, -1), _keywords(picture) | {"rgb": True}, "image")]
    if len(picture.channels) == 1:
        return [(picture.channels[0], _keywords(picture) | {"rgb": False}, "image")]
    return [
        (channel, _keywords(picture) | _channel_look(picture, index), "image")
        for index, channel in enumerate(picture.channels)
    ]


def _keywords(picture: Picture) -> dict[str, Any]:
    metadata = {GEOMETRY_KEY: picture.geometry, SOURCE_KEY: picture.source, NOTES_KEY: picture.notes}
    return {"name": picture.name, "metadata": metadata, **layer_keywords(picture.geometry)}


def _channel_look(picture: Picture, index: int) -> dict[str, Any]:
    name = f"{picture.name} {picture.channel_names[index]}"
    return {"name": name, "rgb": False, "colormap": _COLOURS[index % len(_COLOURS)], "blending": "additive"}


def _labels_layer(picture: Picture) -> LayerData:
    """With room for new ids. If the labels are a crop or a flip of an open image's grid, they are put on that."""
    labels = as_labels(picture.channels[0], at_least=np.uint32)
    for geometry in open_images() if picture.geometry.placement else ():
        with suppress(ValueError):
            labels, picture = regridded(labels, picture.geometry, geometry), replace(picture, geometry=geometry)
            break
    keywords = _keywords(picture)
    keywords["metadata"][NAMES_KEY] = dict(picture.label_names or {})
    return labels, keywords, "labels"
