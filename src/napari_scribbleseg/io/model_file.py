"""The model file: one JSON document of names and numbers."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt, model_validator

from napari_scribbleseg.io.records import Document, Record
from napari_scribbleseg.io.statements import LabelId, Member
from napari_scribbleseg.io.units import known_unit
from napari_scribbleseg.solver.blockwise.portable import Portable
from napari_scribbleseg.solver.blockwise.taught import MOST_TAUGHT_LABELS, TaughtModel
from napari_scribbleseg.solver.default_model.appearance import UNITS, Appearance, Classifier
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.features import GRAIN, MOST_COLOURS, SIGMAS
from napari_scribbleseg.solver.default_model.stroke_colours import StrokeColours
from napari_scribbleseg.solver.image import Level
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.settings import Settings

MODEL_SUFFIX = ".scribblemodel"

# The bounds keep every product of these finite in 32 bits.
_Number = Annotated[float, Field(ge=-1e15, le=1e15)]
_Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
_Table = list[list[_Number]]


class _Classifier(Record):
    layer: _Table
    direct: _Table
    further: _Table


class _ModelFile(Document):
    FORMAT = "scribbleseg model"
    VERSION = 1

    order: tuple[LabelId, ...] = Field(min_length=2, max_length=MOST_TAUGHT_LABELS)
    names: dict[int, str]
    background: LabelId | None = None
    positional: tuple[LabelId, ...]
    settings: Settings
    rules: tuple[Member, ...]
    unit: str | None = None
    dimensions: Literal[1, 2, 3]
    channels: PositiveInt
    levels: tuple[tuple[NonNegativeInt, FiniteFloat, Annotated[FiniteFloat, Field(gt=0)]], ...] = Field(min_length=1)
    channel_means: list[_Number]
    mixing: _Table
    strengths: tuple[_Positive, ...] = Field(min_length=1)
    edge_scale: _Positive
    look: _Classifier
    context: _Classifier
    colour_means: _Table
    colour_variances: list[list[_Positive]]
    colour_trust: Annotated[float, Field(ge=0, le=2)]
    colour_totals: _Table
    label_terms: _Table

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Kernels trust these shapes with bare pointers."""
        labels, colours = len(self.order), len(self.strengths)
        row, few = len(SIGMAS) * (colours - GRAIN) + 1, min(colours, MOST_COLOURS)
        shapes = [
            ([self.channel_means], 1, len(self.levels)),
            (self.mixing, colours, len(self.levels)),
            (self.look.layer, UNITS, row),
            (self.look.direct, labels, row),
            (self.look.further, labels, UNITS),
            (self.context.layer, 0, row),
            (self.context.direct, labels, row),
            (self.context.further, labels, labels),
            (self.colour_means, few, labels),
            (self.colour_variances, few, labels),
            (self.colour_totals, 1 + 2 * few, labels),
            (self.label_terms, labels, 2),
        ]
        named = {*self.positional, *(label for rule in self.rules for label in (*rule.label, *rule.avoid))}
        if (
            any([len(line) for line in table] != [columns] * rows for table, rows, columns in shapes)
            or len(set(self.order)) < labels
            or not named <= set(self.order)
            or max(self.levels)[0] >= self.channels
            or min(self.colour_totals[0]) <= 0
            or (self.unit is not None and known_unit(self.unit, "meter") is None)
        ):
            raise ValueError("It is damaged: its parts do not fit together. Use another copy, or teach it again.")
        return self


def save_model(path: str | PathLike[str], model: TaughtModel) -> None:
    """Write a model from `teach`, by custom with the suffix ``.scribblemodel``. A failed write leaves the old file."""
    _document(model).write(Path(path))


def model_text(model: TaughtModel) -> str:
    """What `save_model` would write."""
    return _document(model).text


def load_model(path: str | PathLike[str]) -> TaughtModel:
    """Read a model, for `apply_model` or `apply_to_volume`.

    Raises
    ------
    ValueError
        If the file is damaged or comes from a newer release. The message names the cause.
    """
    file = _ModelFile.read(Path(path))
    look, context = (
        Classifier(_floats(own.layer).reshape(-1, len(own.direct[0])), _floats(own.direct), _floats(own.further))
        for own in (file.look, file.context)
    )
    colours = StrokeColours(_floats(file.colour_means), _floats(file.colour_variances), file.colour_trust)
    return TaughtModel(
        **{name: getattr(file, name) for name in _PLAIN},
        rules=tuple(Rule(**dict(member)) for member in file.rules),
        levels=tuple(Level(*level) for level in file.levels),
        portable=Portable(
            Palette(_floats(file.channel_means), _floats(file.mixing), file.strengths),
            file.edge_scale,
            Appearance(look, context, colours),
            np.array(file.label_terms),
            _floats(file.colour_totals),
        ),
    )


_PLAIN = "order", "names", "background", "positional", "settings", "unit", "dimensions", "channels"


def _document(model: TaughtModel) -> _ModelFile:
    portable, palette, appearance = model.portable, model.portable.palette, model.portable.appearance
    look, context = (
        {name: table.tolist() for name, table in vars(own).items()} for own in (appearance.look, appearance.context)
    )
    return _ModelFile(
        **{name: getattr(model, name) for name in _PLAIN},
        rules=tuple(Member(**asdict(rule)) for rule in model.rules),
        levels=model.levels,
        channel_means=palette.means.tolist(),
        mixing=palette.mixing.tolist(),
        strengths=palette.strengths,
        edge_scale=portable.edge_scale,
        look=_Classifier(**look),
        context=_Classifier(**context),
        colour_means=appearance.colours.means.tolist(),
        colour_variances=appearance.colours.variances.tolist(),
        colour_trust=appearance.colours.trust,
        colour_totals=portable.colour_totals.tolist(),
        label_terms=portable.label_terms.tolist(),
    )


def _floats(table: Any) -> NDArray[np.float32]:
    return np.array(table, np.float32)
