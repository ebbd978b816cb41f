"""Reading images and label maps, in whichever format."""

import errno
import hashlib
import os
from dataclasses import replace
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydantic import ValidationError

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.labels import as_labels, could_be_labels, is_named_as_labels
from napari_scribbleseg.io.picture import ImageSource, Picture, UnreadableError
from napari_scribbleseg.io.records import explain
from napari_scribbleseg.io.regridding import regridded
from napari_scribbleseg.solver.image import even_sample

_FORMATS = {
    "tiff": (".ome.tif", ".ome.tiff", ".tif", ".tiff"),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".nhdr"),
    "bitmap": (".png", ".jpg", ".jpeg"),
}
_MOST_LISTED_SERIES = 8


def read_image(path: str | PathLike[str], *, series: int = 0) -> Picture:
    """Read a TIFF, NIfTI, NRRD, PNG or JPEG file, or a DICOM series, with its geometry.

    Parameters
    ----------
    path
        A file, or a folder of DICOM files. One DICOM file stands for its series.
    series
        Which of several images to read, as an index into the result's `series_names`.

    Returns
    -------
    Picture
        Show its `notes` to the user: they tell of missing slices, and of other series.

    Raises
    ------
    ValueError
        If the file is damaged, of another format, or too large for the free memory.
    """
    file = Path(path).absolute()
    if not file.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    kind, stem = format_of(file)
    picture = _read(kind, file, series)
    if kind != "dicom":
        picture = replace(picture, name=stem, source=ImageSource(path=file))
    is_labels = len(picture.channels) == 1 and (picture.label_names is not None or is_named_as_labels(file))
    is_labels = is_labels and kind != "dicom" and could_be_labels(picture.channels)
    return replace(
        picture,
        channel_names=_channel_names(picture),
        label_names=(picture.label_names or {}) if is_labels else None,
        notes=picture.notes + _series_notes(picture, series),
        source=picture.source.changed(series=series, fingerprint=_fingerprint(picture.channels)),
    )


def read_labels(path: str | PathLike[str], *, onto: Geometry | None = None) -> tuple[NDArray[Any], dict[int, str]]:
    """Read a label map and the names of its labels, whatever the file's name and pixel type.

    Parameters
    ----------
    path
        Any file that `read_image` takes, with one channel of whole numbers.
    onto
        The geometry of the image that the labels belong to. A file that is cropped, flipped or transposed against it
        is put back on its grid. One with other pixels is refused, and never resampled.
    """
    picture = read_image(path)
    if len(picture.channels) > 1:
        raise ValueError(f"'{picture.name}' has {len(picture.channels)} channels. Choose a label map, which has one.")
    labels = as_labels(picture.channels[0])
    return labels if onto is None else regridded(labels, picture.geometry, onto), dict(picture.label_names or {})


def read_again(source: ImageSource, *, moved_to: str | PathLike[str] | None = None) -> Picture:
    """Read the image that a project refers to.

    Raises
    ------
    FileNotFoundError
        If it is not where it was. Ask the user for it, and pass the answer as `moved_to`.
    ValueError
        If the file holds another image.
    """
    path = moved_to or source.path
    if path is None or not Path(path).exists():
        where = f"is not at '{path}'" if path else "has a path that names the patient, which was not stored"
        raise FileNotFoundError(f"The project's image {where}. Locate it.")
    first = read_image(path, series=0 if moved_to else source.series)
    others = (read_image(path, series=n) for n in range(len(first.series_names)) if n != first.source.series)
    for picture in chain([first], others):
        if source.fingerprint in ("", picture.source.fingerprint):
            return picture
    raise ValueError(f"'{first.name}' is not the project's image: its pixels differ. Choose another file.")


def format_of(path: Path) -> tuple[str, str]:
    """The module in `formats` for a file, and its name without the suffix. DICOM files have no fixed suffix."""
    for kind, suffixes in _FORMATS.items():
        for suffix in suffixes:
            if path.name.lower().endswith(suffix) and not path.is_dir():
                return kind, path.name[: -len(suffix)]
    return "dicom", path.name


def _read(kind: str, path: Path, series: int) -> Picture:
    reader = import_module(f"napari_scribbleseg.io.formats.{kind}")
    subject = "this path" if kind == "dicom" else f"'{path.name}'"  # a DICOM path may bear a patient's name
    try:
        picture: Picture = reader.read(path, series)
    except UnreadableError as error:
        raise ValueError(f"Cannot open {subject}. {error}") from error
    except PermissionError:
        raise
    except ValidationError as error:
        raise ValueError(f"Cannot open {subject}, whose geometry is unsound. {explain(error)}") from error
    except Exception as error:  # each library has its own kinds, and damaged bytes provoke all the built-in ones
        cause = " ".join(str(error).replace(str(path), "it").split()) or type(error).__name__
        raise ValueError(f"Cannot open {subject}: it is cut short or damaged ({cause}). Use another copy.") from error
    native = picture.channels.dtype.newbyteorder("=")
    return replace(picture, channels=picture.channels.astype(native, copy=False))


def _channel_names(picture: Picture) -> tuple[str, ...]:
    count, given = len(picture.channels), picture.channel_names
    if picture.is_rgb:
        return ("red", "green", "blue", "alpha")[:count]
    return given if len({*given} - {""}) == len(given) == count else tuple(f"channel {n + 1}" for n in range(count))


def _series_notes(picture: Picture, series: int) -> tuple[str, ...]:
    names = picture.series_names
    others = [name for index, name in enumerate(names) if index != series]
    listed = ", ".join(others[:_MOST_LISTED_SERIES]) + ", …" * (len(others) > _MOST_LISTED_SERIES)
    return (f"Of {len(names)} series, {names[series]} was opened. The others are {listed}.",) if others else ()


def _fingerprint(channels: NDArray[Any]) -> str:
    sample = channels.flat[even_sample(channels.size)].astype("<f8")
    return hashlib.sha256(repr(channels.shape).encode() + sample.tobytes()).hexdigest()[:16]
