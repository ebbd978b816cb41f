"""The project file: a ZIP archive of one JSON manifest and some label maps."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from pydantic import NonNegativeInt

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.picture import ImageSource
from napari_scribbleseg.io.records import Document, loading
from napari_scribbleseg.io.refusals import require_memory
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.io.statements import AnyStatement, LabelId, Statement
from napari_scribbleseg.solver.settings import Meaning, Settings

PROJECT_SUFFIX = ".scribbleseg"
_MANIFEST = "project.json"
_MEMBER = "labels/{}.runs"


@dataclass(frozen=True, kw_only=True)
class Project:
    """All of an annotator's work on one image. The image itself is only referred to."""

    geometry: Geometry
    scribbles: SparseLabels
    kept: SparseLabels | None = None
    kept_strokes: Mapping[int, SparseLabels] = field(default_factory=dict)
    """For a kept id, the strokes that made it. Ids may share one instance, which is then stored once."""
    kept_names: Mapping[int, str] = field(default_factory=dict)
    keeps_objects: bool = False
    """Whether the kept ids are objects, and not classes."""
    images: tuple[ImageSource, ...] = ()
    """For `read_again`."""
    background: int | None = 1
    names: Mapping[int, str] = field(default_factory=dict)
    meanings: Mapping[int, Meaning] = field(default_factory=dict)
    rules: tuple[Statement, ...] = ()
    """With distances in the geometry's unit."""
    settings: Settings = field(default_factory=Settings)


class _Reference(ImageSource):
    """Also finds an image that has moved together with the project."""

    relative_path: str | None = None

    @classmethod
    def to(cls, source: ImageSource, folder: Path) -> Self:
        if source.path is None or source.path.anchor != folder.anchor:
            return cls(**dict(source))
        return cls(**dict(source), relative_path=Path(os.path.relpath(source.path, folder)).as_posix())

    def seen_from(self, folder: Path) -> ImageSource:
        is_beside = self.relative_path and (folder / self.relative_path).exists()
        path = (folder / str(self.relative_path)).resolve() if is_beside else self.path
        return ImageSource(path=path, series=self.series, fingerprint=self.fingerprint)


class _Manifest(Document):
    """A project, with the number of a member of the archive in the place of each label map."""

    FORMAT = "scribbleseg project"
    VERSION = 1

    geometry: Geometry
    scribbles: NonNegativeInt
    kept: NonNegativeInt | None = None
    kept_strokes: dict[int, NonNegativeInt]
    kept_names: dict[int, str]
    keeps_objects: bool
    images: tuple[_Reference, ...]
    background: LabelId | None = None
    names: dict[int, str]
    meanings: dict[int, Meaning]
    rules: tuple[AnyStatement, ...]
    settings: Settings


def save_project(path: str | PathLike[str], project: Project) -> None:
    """Write a project. If that fails, or the process is killed, the last one stays whole."""
    target = Path(path)
    maps = dict.fromkeys(filter(None, [project.scribbles, project.kept, *project.kept_strokes.values()]))
    numbers = {labels: number for number, labels in enumerate(maps)}
    for labels in numbers:
        project.geometry.require_shape(labels, "labels")
    manifest = _Manifest.model_validate(
        vars(project)
        | {
            "scribbles": numbers[project.scribbles],
            "kept": project.kept and numbers[project.kept],
            "kept_strokes": {int(label): numbers[strokes] for label, strokes in project.kept_strokes.items()},
            "images": [_Reference.to(source, target.absolute().parent) for source in project.images],
        }
    )
    with replacing(target) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, manifest.text)
        for labels, number in numbers.items():
            archive.writestr(_MEMBER.format(number), labels.to_bytes())


def load_project(path: str | PathLike[str]) -> Project:
    """Read a project, whether or not its image is still there.

    Raises
    ------
    ValueError
        If the file is damaged or comes from a newer release. The message names the cause.
    """
    source = Path(path)
    with source.open("rb") as file, loading(source):
        manifest, maps = _unpacked(file)
    fields: dict[str, Any] = dict(manifest) | {
        "scribbles": maps[manifest.scribbles],
        "kept": None if manifest.kept is None else maps[manifest.kept],
        "kept_strokes": {label: maps[number] for label, number in manifest.kept_strokes.items()},
        "images": tuple(reference.seen_from(source.parent) for reference in manifest.images),
    }
    return Project(**fields)


def _unpacked(file: BinaryIO) -> tuple[_Manifest, dict[int, SparseLabels]]:
    try:
        with zipfile.ZipFile(file) as archive:
            require_memory([sum(member.file_size for member in archive.infolist())], np.uint8)
            manifest = _Manifest.parse(archive.read(_MANIFEST))
            shape = manifest.geometry.shape
            require_memory(shape, np.uint8)
            numbers = {manifest.scribbles, manifest.kept, *manifest.kept_strokes.values()}
            return manifest, {
                number: SparseLabels.from_bytes(shape, archive.read(_MEMBER.format(number)))
                for number in numbers
                if number is not None
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError) as error:
        raise ValueError(f"It is cut short, damaged or no project ({error}). Use another copy.") from error
