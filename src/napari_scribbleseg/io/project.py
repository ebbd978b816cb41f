"""The project file: a ZIP archive of one JSON manifest and some label maps."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt

from napari_scribbleseg.io.archive import reading_archive, write_archive
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.picture import ImageSource
from napari_scribbleseg.io.records import MOST_BYTES_OF_TEXT, Document
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.io.statements import AnyStatement, LabelId, Statement
from napari_scribbleseg.solver.settings import Meaning, Settings

PROJECT_SUFFIX = ".scribbleseg"
_MANIFEST = "project.json"
_MEMBER = "labels/{}.runs"
_MOST_BYTES = 2**31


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
    colors: Mapping[int, str] = field(default_factory=dict)
    """As "#rrggbb", for any of the labels."""
    meanings: Mapping[int, Meaning] = field(default_factory=dict)
    rules: tuple[Statement, ...] = ()
    """With distances in the geometry's unit."""
    settings: Settings = field(default_factory=Settings)


class _Reference(ImageSource):
    """Also finds an image that has moved together with the project."""

    relative_path: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None = None

    @classmethod
    def to(cls, source: ImageSource, folder: Path) -> Self:
        if source.path is None or source.path.anchor != folder.anchor:
            return cls(**dict(source))
        return cls(**dict(source), relative_path=Path(os.path.relpath(source.path, folder)).as_posix())

    def seen_from(self, folder: Path) -> ImageSource:
        is_beside = self.relative_path and os.access(folder / self.relative_path, os.F_OK)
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
    colors: dict[int, Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]] = Field(default_factory=dict)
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
    members = {_MEMBER.format(number): labels.to_bytes() for labels, number in numbers.items()}
    if sum(map(len, members.values())) > _MOST_BYTES - MOST_BYTES_OF_TEXT:
        raise ValueError("The kept labels are too many or too ragged for a project. Export them, and remove the layer.")
    write_archive(target, {_MANIFEST: manifest.text, **members})


def load_project(path: str | PathLike[str]) -> Project:
    """Read a project, whether or not its image is still there.

    Raises
    ------
    ValueError
        If the file is damaged or comes from a newer release. The message names the cause.
    """
    source = Path(path)
    with reading_archive(source, "project", most_bytes=_MOST_BYTES) as read:
        manifest = _Manifest.parse(read(_MANIFEST))
        maps = {
            number: SparseLabels.from_bytes(manifest.geometry.shape, read(_MEMBER.format(number)))
            for number in {manifest.scribbles, manifest.kept, *manifest.kept_strokes.values()}
            if number is not None
        }
    fields: dict[str, Any] = dict(manifest) | {
        "scribbles": maps[manifest.scribbles],
        "kept": None if manifest.kept is None else maps[manifest.kept],
        "kept_strokes": {label: maps[number] for label, number in manifest.kept_strokes.items()},
        "images": tuple(reference.seen_from(source.parent) for reference in manifest.images),
    }
    return Project(**fields)
