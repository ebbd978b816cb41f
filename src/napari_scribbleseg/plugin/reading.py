"""napari's reader for the formats of `read_image`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_warning

from napari_scribbleseg.io.formats.dicom_slices import holds_dicom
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
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Declines a stack of files and a folder without Zarr or DICOM, which napari's own reader takes."""
    if not isinstance(path, str) or "://" in path:
        return None
    is_other_folder = Path(path).is_dir() and format_of(Path(path))[0] == "dicom" and not holds_dicom(Path(path))
    return None if is_other_folder else read_layers


def read_layers(path: str) -> list[LayerData]:
    """Open an image with any labels inside it, and show what the user should know about it."""
    picture = view_image(path)
    for note in picture.notes:
        show_warning(note)
    return [layer for each in (picture, *map(view_image, picture.label_images)) for layer in layers_of(each)]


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


def _levels(picture: Picture, part: Callable[[Any], Any]) -> Any:
    return list(map(part, (picture.channels, *picture.coarser))) if picture.coarser else part(picture.channels)


def _keywords(picture: Picture) -> dict[str, Any]:
    metadata = {GEOMETRY_KEY: picture.geometry, SOURCE_KEY: picture.source, NOTES_KEY: picture.notes}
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
