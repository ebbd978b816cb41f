"""The slices that DICOM files hold, known from their headers alone."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pydicom
from pydicom.misc import is_dicom
from pydicom.uid import DeflatedExplicitVRLittleEndian

from napari_scribbleseg.io.refusals import require_plausible

_IDENTIFIERS = ("PatientID", "OtherPatientIDs", "AccessionNumber", "PatientBirthDate")
_SHORTEST_PART = 3
_MOST_FRAMES = 50_000
_MOST_GLANCES = 2000


@dataclass(frozen=True)
class Layout:
    """What the slices of one volume share."""

    series_number: int
    series_uid: str
    modality: str
    shape: tuple[int, int, int]
    """Rows, columns and samples."""
    pixel_spacing: tuple[float, ...] | None
    """Between rows, then between columns."""


@dataclass(frozen=True)
class Slice:
    """One frame of one file."""

    path: Path
    frame: int
    uid: str
    number: int
    layout: Layout
    orientation: tuple[float, ...] | None
    position: tuple[float, ...] | None
    thickness: float
    slope: float
    intercept: float
    time_point: float | None
    """Orders the slices at one position, if the file says that they follow each other in time."""
    frame_milliseconds: float | None
    path_names_patient: bool


def holds_dicom(folder: Path) -> bool:
    """A quick look, even into a folder of a million other files."""
    return any(map(is_dicom_file, islice(folder.rglob("*"), _MOST_GLANCES)))


def read_slices(paths: Iterable[Path]) -> tuple[list[Slice], int]:
    """The slices in those of `paths` that are DICOM, and the number of files whose header is damaged.

    A copy of a file counts once.
    """
    slices: dict[tuple[Any, ...], Slice] = {}
    damaged = 0
    for path in filter(is_dicom_file, paths):
        try:
            slices |= {(each.uid, each.layout, each.position, each.frame): each for each in _slices_of(path)}
        except Exception:  # damaged bytes provoke every kind, and one such file must not bar the other series
            damaged += 1
    return list(slices.values()), damaged


def is_dicom_file(path: Path) -> bool:
    """By its preamble, whatever its name."""
    return path.is_file() and is_dicom(path)


def _slices_of(path: Path) -> list[Slice]:
    """No slices for a report or an index, which has no pixels."""
    size = path.stat().st_size
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote names
        header = pydicom.dcmread(file, stop_before_pixels=True)
        if file.tell() >= size and _promises_pixels(header.file_meta):
            raise EOFError
        frames = int(header.get("NumberOfFrames") or 1) if "Rows" in header else 0
        require_plausible(frames and frames * header.Rows * header.Columns, size)
        if frames > min(size, _MOST_FRAMES):
            raise EOFError
        is_private = _names_patient(path, header)
        return [_slice(path, header, frame, is_private) for frame in range(frames)]


def _promises_pixels(meta: pydicom.Dataset) -> bool:
    """Whether reading should have stopped before the file's end. A deflated file is always read whole."""
    kind, syntax = meta.get("MediaStorageSOPClassUID"), meta.get("TransferSyntaxUID")
    return not (kind and syntax) or ("Image Storage" in kind.name and syntax != DeflatedExplicitVRLittleEndian)


def _slice(path: Path, header: pydicom.Dataset, frame: int, path_names_patient: bool) -> Slice:
    # An enhanced file keeps its fields in groups, for one frame or for all.
    groups = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]
    places = [*(item for group in groups for field in group if field.VR == "SQ" for item in field.value), header]

    def first(*keywords: str) -> Any:
        values = (place.get(keyword) for keyword in keywords for place in places)
        return next((value for value in values if value not in (None, "")), None)

    def numbers(*keywords: str) -> tuple[float, ...] | None:
        return tuple(map(float, values)) if (values := first(*keywords)) else None

    layout = Layout(
        int(header.get("SeriesNumber") or 0),
        str(header.get("SeriesInstanceUID")),
        str(header.get("Modality") or "DICOM"),
        (header.Rows, header.Columns, header.get("SamplesPerPixel", 1)),
        numbers("PixelSpacing", "ImagerPixelSpacing"),
    )
    is_stacked_by_fields = groups or int(header.get("NumberOfFrames") or 1) == 1
    return Slice(
        path=path,
        frame=frame,
        uid=str(header.get("SOPInstanceUID", path)),
        number=int(header.get("InstanceNumber") or 0),
        layout=layout,
        orientation=numbers("ImageOrientationPatient"),
        position=numbers("ImagePositionPatient") if is_stacked_by_fields else None,
        thickness=abs(float(first("SpacingBetweenSlices", "SliceThickness") or 1)),
        slope=float(first("RescaleSlope") or 1),
        intercept=float(first("RescaleIntercept") or 0),
        time_point=first("TriggerTime", "TemporalPositionIndex", "TemporalPositionIdentifier"),
        frame_milliseconds=first("FrameTime"),
        path_names_patient=path_names_patient,
    )


def _names_patient(path: Path, header: pydicom.Dataset) -> bool:
    """Whatever the accents, case and punctuation. A name of two letters counts only as a word by itself."""
    words = _words(path)
    names = _words(header.get("PatientName") or "")
    numbers = ["".join(_words(header.get(keyword) or "")) for keyword in _IDENTIFIERS]
    parts = [*names, "".join(names), "".join(names[::-1]), *numbers]
    return any(part in ("".join(words) if len(part) >= _SHORTEST_PART else words) for part in parts if len(part) > 1)


def _words(text: object) -> list[str]:
    letters = (letter for letter in unicodedata.normalize("NFKD", str(text)) if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", "".join(letters).casefold())
