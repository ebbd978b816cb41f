"""Writing label maps and images with their source's geometry."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.images import format_of
from napari_scribbleseg.io.labels import as_labels
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import in_memory

WRITABLE_SUFFIXES = (".tif", ".tiff", ".nii.gz", ".nii", ".nrrd")


def write_labels(
    path: str | PathLike[str],
    labels: ArrayLike,
    geometry: Geometry | None = None,
    *,
    names: Mapping[int, str] | None = None,
) -> None:
    """Write labels as TIFF, NIfTI or NRRD. Every pixel keeps its number. A failed write leaves the old file.

    Parameters
    ----------
    path
        Its suffix chooses the format: ``.tif``, ``.ome.tif``, ``.nii``, ``.nii.gz`` or ``.nrrd``.
    labels
        Whole numbers from 0 up.
    geometry
        That of the image, from `read_image`. By default, square pixels without a unit.
    names
        A name for any of the numbers.
    """
    values = as_labels(labels)
    named = {int(label): name for label, name in (names or {}).items()}
    write_image(path, Picture(values[np.newaxis], geometry or Geometry.plain(values.shape), label_names=named))


def write_image(path: str | PathLike[str], picture: Picture) -> None:
    """Write a picture in any format of `write_labels`, with the very geometry that its labels get."""
    target = Path(path)
    if not target.name.lower().endswith(WRITABLE_SUFFIXES) or target.is_dir():
        raise ValueError(f"Cannot write '{target.name}'. Name a file that ends in {', '.join(WRITABLE_SUFFIXES)}.")
    picture.geometry.require_shape(picture.channels[0], "pixels" if picture.label_names is None else "labels")
    channels = in_memory(picture.channels)
    picture = replace(picture, channels=channels.astype(np.uint8) if channels.dtype == bool else channels)
    writer = import_module(f"napari_scribbleseg.io.formats.{format_of(target)[0]}")
    with replacing(target) as draft:
        writer.write(draft, picture)
