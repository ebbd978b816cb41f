"""What a solve is asked."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np

from napari_scribbleseg.plugin.changes import Reopened
from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import MOST_CLASSES, KeepAs, Numbering, stroke_numbers
from napari_scribbleseg.plugin.snapshot import Snapshot, are_same
from napari_scribbleseg.solver import Rule, Settings
from napari_scribbleseg.solver.one_object import Box

Device = Literal["auto", "cpu", "cuda"]


class Scope(StrEnum):
    """How much of the image is segmented."""

    IMAGE = "Whole image"
    OBJECT = "One object"
    REGION = "Drawn region"
    VIEW = "In view"


_BOXED = (Scope.REGION, Scope.VIEW)


@dataclass(frozen=True)
class Request:
    """Everything that decides a result."""

    snapshot: Snapshot
    settings: Settings
    rules: tuple[Rule, ...]
    device: Device
    scope: Scope
    background: int | None
    """Only where it matters, which is around one object."""
    region: Box | None
    """The box that is drawn, or in view."""
    reopened: Reopened | None
    legend: Legend = field(compare=False)
    numbering: Numbering | None = field(compare=False)
    rules_with_kept: tuple[Rule, ...]
    """What the statements ask of the painted labels and the kept classes together. The solver sees only the former."""

    @classmethod
    def read(
        cls,
        inputs: Inputs,
        legend: Legend,
        numbering: Numbering | None,
        settings: Settings,
        device: Device,
        scope: Scope,
        region: Box | None,
        reopened: Reopened | None,
    ) -> "Request":
        """Take a snapshot, and apply the legend to the labels that are painted in it."""
        snapshot = Snapshot.of(inputs)
        scope = Scope.OBJECT if reopened else scope
        classes: list[int] = []
        if snapshot.kept and numbering and numbering.keep_as is KeepAs.CLASSES and not reopened:
            classes = stroke_numbers(np.unique(snapshot.kept.labels), numbering.background).tolist()
        return cls(
            snapshot,
            legend.settings(settings, snapshot.painted),
            legend.rules(snapshot.painted),
            device,
            scope,
            legend.background if scope is Scope.OBJECT else None,
            region if scope in _BOXED else None,
            reopened,
            legend,
            numbering,
            legend.rules({*snapshot.painted, *classes}) if classes else (),
        )

    @property
    def untouched(self) -> Reopened | None:
        """The reopened object, for as long as it keeps its old shape."""
        snapshot = self.snapshot
        if self.reopened and (len(snapshot.painted) < 2 or are_same(snapshot.strokes, self.reopened.strokes)):
            return self.reopened
        return None

    @property
    def looks_finished(self) -> bool:
        """Whether the scribbles have more labels than anyone paints."""
        return len(self.snapshot.painted) > MOST_CLASSES

    @property
    def is_ready(self) -> bool:
        """Whether it is worth solving without being asked."""
        has_strokes = len(self.snapshot.painted) > 1 and not (self.snapshot.is_on_kept or self.looks_finished)
        return self.reopened is not None or (has_strokes and (self.scope not in _BOXED or bool(self.region)))
