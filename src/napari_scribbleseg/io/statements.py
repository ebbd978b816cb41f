"""What an annotator states about labels. Each statement turns into `Rule`s once the labels in play are known."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Set
from dataclasses import asdict, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, StrictFloat, StrictInt, model_validator

from napari_scribbleseg.io.records import Record
from napari_scribbleseg.solver.rules.recipes import enclosed_by, in_order
from napari_scribbleseg.solver.rules.rule import Rule, as_group

LARGEST_LABEL = 2**63 - 1
LabelId = Annotated[StrictInt, Field(gt=0, le=LARGEST_LABEL)]
_Group = Annotated[
    tuple[LabelId, ...], BeforeValidator(as_group), PlainSerializer(lambda ids: ids if len(ids) > 1 else ids[0])
]
_Positive = Annotated[StrictFloat, Field(gt=0, allow_inf_nan=False)]
# JSON has no number for infinity, so it is written as a word.
_MaybeInfinite = Annotated[
    StrictFloat, BeforeValidator(lambda value: math.inf if str(value).lower() in ("infinity", "inf") else value)
]


class Strength(StrEnum):
    """Whether a statement must hold, has a price, or is set aside."""

    HARD = "hard"
    SOFT = "soft"
    OFF = "off"


class Statement(Record):
    """One row of the table of rules. While it is soft, `weight` multiplies the price of breaking it."""

    kind: str
    strength: Strength = Strength.HARD
    weight: _Positive = 3.0

    @property
    @abstractmethod
    def mentions(self) -> set[int]:
        """The labels that it speaks of."""

    @abstractmethod
    def _rules(self, painted: Set[int]) -> list[Rule]:
        """Its rules, whatever its strength."""

    def rules(self, painted: Set[int]) -> list[Rule]:
        """What it asks of the `painted` labels. Whatever it says of others waits for their strokes."""
        if self.strength is Strength.OFF:
            return []
        factor = math.inf if self.strength is Strength.HARD else self.weight
        return [
            replace(rule, penalty=factor if rule.is_hard else factor * rule.penalty)
            for rule in self._rules(painted)
            if rule.penalty > 0
        ]

    def scaled(self, factor: float) -> Self:
        """With every distance multiplied by `factor`."""
        return self


class Pair(Statement):
    """A statement on two labels."""

    label: LabelId
    other: LabelId

    @property
    def mentions(self) -> set[int]:
        """Both labels."""
        return {self.label, self.other}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.label == self.other:
            raise ValueError(f"Label {self.label} stands on both sides. Choose two different labels.")
        return self


class NeverTouches(Pair):
    """No pixel of `label` is next to one of `other`, not even at a corner."""

    kind: Literal["never touches"] = "never touches"

    def _rules(self, painted: Set[int]) -> list[Rule]:
        return [Rule(self.label, self.other)] if self.mentions <= painted else []


class StaysAway(Pair):
    """No pixel of `other` lies within `distance` of `label`."""

    kind: Literal["stays away from"] = "stays away from"
    distance: _Positive

    def scaled(self, factor: float) -> Self:
        """With its distance multiplied by `factor`."""
        return self.changed(distance=_product(self.distance, factor))

    def _rules(self, painted: Set[int]) -> list[Rule]:
        return [Rule(self.label, self.other, within=self.distance)] if self.mentions <= painted else []


class EnclosedBy(Pair):
    """`label` touches no label but `other`."""

    kind: Literal["is enclosed by"] = "is enclosed by"

    def _rules(self, painted: Set[int]) -> list[Rule]:
        return enclosed_by(self.label, self.other, painted) if self.mentions <= painted else []


class InOrder(Statement):
    """Going in `direction`, a vector in array axes, the `labels` come in this order.

    With a `thickness`, each is at least that thick between those before and after it.
    """

    kind: Literal["in order"] = "in order"
    labels: tuple[LabelId, ...]
    direction: tuple[StrictFloat, ...]
    thickness: _Positive | None = None

    @property
    def mentions(self) -> set[int]:
        """The labels in the order."""
        return set(self.labels)

    def scaled(self, factor: float) -> Self:
        """With its thickness multiplied by `factor`."""
        return self if self.thickness is None else self.changed(thickness=_product(self.thickness, factor))

    def _rules(self, painted: Set[int]) -> list[Rule]:
        return in_order([label for label in self.labels if label in painted], self.direction, thickness=self.thickness)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.mentions) < max(2, len(self.labels)):
            raise ValueError("An order takes two or more labels, each of them once.")
        in_order(self.labels[:2], self.direction)  # refuses a direction that leads nowhere
        return self


class Member(Record):
    """The fields of a `Rule`."""

    label: _Group
    avoid: _Group
    within: _MaybeInfinite | None = None
    direction: tuple[StrictFloat, ...] | None = None
    footprint: tuple[tuple[bool, ...], ...] | tuple[tuple[tuple[bool, ...], ...], ...] | None = None
    sample: int | None = None
    penalty: _MaybeInfinite = math.inf

    def among(self, painted: Set[int]) -> list[Rule]:
        """The rule with only the `painted` labels of its groups, unless that empties one."""
        label, avoid = painted & set(self.label), painted & set(self.avoid)
        return [Rule(label, avoid, **self.model_dump(exclude={"label", "avoid"}))] if label and avoid else []

    @model_validator(mode="after")
    def _check(self) -> Self:
        Rule(**dict(self))
        return self


class Bundle(Statement):
    """Any number of `Rule`s as one row, such as a learned matrix."""

    kind: Literal["bundle"] = "bundle"
    weight: _Positive = 1.0
    title: str
    members: tuple[Member, ...] = Field(min_length=1)

    @classmethod
    def of(cls, title: str, rules: Iterable[Rule]) -> Self:
        """Bundle rules that are all hard or all soft."""
        members = tuple(Member(**asdict(rule)) for rule in rules)
        strength = Strength.HARD if all(math.isinf(member.penalty) for member in members) else Strength.SOFT
        return cls(title=title, members=members, strength=strength)

    @property
    def mentions(self) -> set[int]:
        """The labels of all its members."""
        return {label for member in self.members for label in (*member.label, *member.avoid)}

    @property
    def is_price_list(self) -> bool:
        """Whether its members have prices of their own. These say what is rare, so paying one is no fault."""
        return any(math.isfinite(member.penalty) for member in self.members)

    def scaled(self, factor: float) -> Self:
        """With each member's reach multiplied by `factor`."""
        return self.changed(
            members=[
                member if member.within is None else member.changed(within=_product(member.within, factor))
                for member in self.members
            ]
        )

    def _rules(self, painted: Set[int]) -> list[Rule]:
        return [rule for member in self.members for rule in member.among(painted)]


def _product(distance: float, factor: float) -> float:
    """Without the rounding error that would move a whole number of pixels off the rim."""
    return float(f"{distance * factor:.12g}")


def _lower_case_choices(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    return fields | {name: str(fields[name]).strip().lower() for name in ("kind", "strength") if name in fields}


AnyStatement = Annotated[
    NeverTouches | StaysAway | EnclosedBy | InOrder | Bundle,
    Field(discriminator="kind"),
    BeforeValidator(_lower_case_choices),
]
