"""An image and its strokes, from files and options."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from napari_scribbleseg.cli.options import numbers
from napari_scribbleseg.cli.reporting import say
from napari_scribbleseg.io.images import open_image, open_labels
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.project import PROJECT_SUFFIX, load_project
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.volumes.orders import DEFAULTS, AnyRules


@dataclass(frozen=True, eq=False)
class Painted:
    """A project brings all of these but the picture. A label file brings only the strokes and the names."""

    picture: Picture
    scribbles: Any
    names: dict[int, str]
    background: int | None = None
    settings: Settings = DEFAULTS
    rules: AnyRules = ()

    @classmethod
    def open(cls, image: Path, scribbles: Path, series: int | None, spacing: str | None) -> "Painted":
        """No pixel is read that can stay in its file."""
        project = load_project(scribbles) if scribbles.name.lower().endswith(PROJECT_SUFFIX) else None
        if series is None:
            series = project.images[0].series if project and project.images else 0
        picture = open_image(image, series=series)
        for note in picture.notes:
            say(note)
        if project is not None:
            picture.geometry.require_shape(project.scribbles, "project's strokes")
            painted = set(project.scribbles.labels.tolist())
            found = cls(
                replace(picture, geometry=project.geometry),
                project.scribbles,
                dict(project.names),
                project.background if project.background in painted else None,
                replace(project.settings, meanings=project.meanings),
                project.rules,
            )
        else:
            found = cls(picture, *open_labels(scribbles, onto=picture.geometry))
        return found if spacing is None else found._spaced(numbers(spacing, float, "--spacing"))

    def keywords(
        self,
        background: int | None,
        rules: Path | None,
        alike: list[int] | None,
        single: list[int] | None,
        **settings: float | None,
    ) -> dict[str, Any]:
        """For `segment_volume` or `teach`. Options that are given take the place of the project's."""
        if both := set(alike or ()) & set(single or ()):
            raise typer.BadParameter(f"The label {min(both)} is also given as --alike.", param_hint="--object")
        meanings = {
            **self.settings.meanings,
            **dict.fromkeys(alike or (), "alike"),
            **dict.fromkeys(single or (), "object"),
        }
        changes: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
        changes["meanings"] = meanings
        return {
            "names": self.names,
            "background": self.background if background is None else background,
            "settings": replace(self.settings, **changes),
            "rules": rules or self.rules,
        }

    def _spaced(self, spacing: list[float]) -> "Painted":
        geometry = self.picture.geometry
        if len(spacing) != len(axes := geometry.frame.axes) or not all(0 < step < float("inf") for step in spacing):
            raise typer.BadParameter(f"Give a positive number for each of {', '.join(axes)}.", param_hint="--spacing")
        steps = (*geometry.spacing[: geometry.has_time], *spacing)
        placement = geometry.placement and geometry.placement.scaled(1)
        return replace(
            self, picture=replace(self.picture, geometry=geometry.changed(spacing=steps, placement=placement))
        )
