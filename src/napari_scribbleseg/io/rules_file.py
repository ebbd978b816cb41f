"""The rules file, which the dock and scripts both save and load."""

import math
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Self

import pint
from pydantic import Field, field_validator

from napari_scribbleseg.io.records import Document
from napari_scribbleseg.io.statements import LARGEST_LABEL, AnyStatement, Bundle, NeverTouches, Statement, StaysAway
from napari_scribbleseg.io.units import known_unit
from napari_scribbleseg.solver.rules.rule import Rule

_MOST_ROWS = 1000
_MOST_SENTENCES = 12


class RulesFile(Document):
    """Statements, the names of their labels, and the unit of their distances."""

    FORMAT = "scribbleseg rules"
    VERSION = 1

    unit: Annotated[str, Field(pattern=r"^\p{L}[\p{L}_]{0,39}$")] | None = None
    labels: dict[Annotated[int, Field(gt=0, le=LARGEST_LABEL)], str] = Field(default_factory=dict)
    rules: tuple[AnyStatement, ...] = Field(max_length=_MOST_ROWS)

    @field_validator("unit")
    @classmethod
    def _in_any_case(cls, unit: str | None) -> str | None:
        if unit is None:
            return None
        as_given, in_lower_case = known_unit(unit, "meter"), known_unit(unit.lower(), "meter")
        if in_lower_case not in (None, as_given):
            raise ValueError(f"'{unit}' could be the {as_given} or the {in_lower_case}. Write it out.")
        return unit if as_given and not in_lower_case else unit.lower()

    def in_unit(self, unit: str | None) -> Self:
        """With distances converted to `unit`. If either unit is not stated, they stay as they are."""
        has_distances = any(statement.scaled(2) != statement for statement in self.rules)
        if unit is None or self.unit is None or not has_distances:
            return self
        try:
            factor = pint.Quantity(1.0, self.unit).m_as(unit)
        except pint.PintError as error:
            raise ValueError(
                f"The rules give distances in '{self.unit}', which cannot be converted to '{unit}'. "
                'Set the image\'s scale and units, or change "unit" and the distances in the file.'
            ) from error
        return self.changed(unit=unit, rules=[statement.scaled(factor) for statement in self.rules])


def load_rules(
    path: str | PathLike[str], *, labels: Iterable[int] | None = None, unit: str | None = None
) -> list[Rule]:
    """Read a rules file, for the `rules` of `segment`, `solve` or `segment_layer`.

    Parameters
    ----------
    path
        A file from the dock or from `save_rules`. Rules that are off in it are left out.
    labels
        The labels that have strokes, such as ``numpy.unique(scribbles)``; by default, all that the file knows.
        "Is enclosed by" keeps its label away from the rest of these, and rules on any others are left out.
    unit
        The unit of your `spacing`, such as "um". Distances are converted to it from the unit that the file states.

    Raises
    ------
    ValueError
        If the file is damaged or comes from a newer release. The message names the place and the cause.
    """
    file = RulesFile.read(Path(path)).in_unit(unit)
    if labels is None:
        labels = set(file.labels).union(*(statement.mentions for statement in file.rules))
    painted = {int(label) for label in labels} - {0}
    return [rule for statement in file.rules for rule in statement.rules(painted)]


def save_rules(
    path: str | PathLike[str], rules: Iterable[Rule], *, names: Mapping[int, str] | None = None, unit: str | None = None
) -> None:
    """Write rules to a file that `load_rules` and the dock read. A failed write leaves the old file as it was.

    Parameters
    ----------
    path
        The file, by custom with the suffix ``.json``.
    rules
        Any rules, such as those from `learn_rules`.
    names
        Names for label ids, which the dock shows.
    unit
        The unit of the rules' distances, such as "um". The dock converts them to the image's unit.
    """
    given = list(rules)
    sentences = [rule for rule in given if _is_sentence(rule)]
    if len(sentences) > _MOST_SENTENCES:
        sentences = []
    hard = [rule for rule in given if rule.is_hard and rule not in sentences]
    soft = [rule for rule in given if not rule.is_hard]
    bundles = [Bundle.of("Rules from a script", alike) for alike in (hard, soft) if alike]
    statements = [*map(_as_sentence, sentences), *bundles]
    RulesFile.model_validate({"unit": unit, "labels": names or {}, "rules": statements}).write(Path(path))


def _is_sentence(rule: Rule) -> bool:
    """Whether it is a hard rule on two labels with a reach that is the same all round."""
    return rule == Rule(rule.sources[0], rule.targets[0], within=rule.within) and rule.within != math.inf


def _as_sentence(rule: Rule) -> Statement:
    label, other = rule.sources[0], rule.targets[0]
    if rule.within is None:
        return NeverTouches(label=label, other=other)
    return StaysAway(label=label, other=other, distance=rule.within)
