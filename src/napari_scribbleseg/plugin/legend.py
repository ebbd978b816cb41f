"""What the user has said about the labels of a scribbles layer. It lives in that layer's metadata."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from napari.layers import Labels

from napari_scribbleseg.io.statements import Statement
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.settings import Meaning, Settings

_KEY = "scribbleseg_legend"


@dataclass(frozen=True)
class Legend:
    """Names, meanings and rules, by label id. They outlast the strokes, which every Keep clears."""

    background: int | None = 1
    """The label that Keep leaves out, or None if every label is kept."""
    names: Mapping[int, str] = field(default_factory=dict)
    meanings: Mapping[int, Meaning] = field(default_factory=dict)
    """Only those that the user has chosen."""
    statements: tuple[Statement, ...] = ()

    @classmethod
    def of(cls, scribbles: Labels | None) -> Self:
        """The legend that `scribbles` has now."""
        return cls() if scribbles is None else scribbles.metadata.get(_KEY, cls())

    @property
    def metadata(self) -> dict[str, Self]:
        """The metadata that gives a layer this legend."""
        return {_KEY: self}

    @property
    def labels(self) -> set[int]:
        """The labels that it speaks of."""
        background = set() if self.background is None else {self.background}
        return background.union(self.names, self.meanings, *(statement.mentions for statement in self.statements))

    def name(self, label: int) -> str:
        """What to call `label` in a sentence."""
        return self.names.get(label, f"label {label}")

    def named(self, label: int, name: str) -> Self:
        """With a new name for `label`, or with none if `name` is blank."""
        name = " ".join(name.split())
        others = {other: taken for other, taken in self.names.items() if other != label}
        for other, taken in others.items():
            if taken.casefold() == name.casefold():
                raise ValueError(f"'{name}' cannot name label {label}, since it names label {other}. Rename that one.")
        return replace(self, names=others | {label: name} if name else others)

    def settings(self, settings: Settings, painted: Collection[int]) -> Settings:
        """`settings` with the meanings of these labels, where it has none of its own."""
        meanings = {label: meaning for label, meaning in self.meanings.items() if label in painted}
        return replace(settings, meanings={**meanings, **settings.meanings})

    def rules(self, painted: Collection[int]) -> tuple[Rule, ...]:
        """What the statements ask of a solve with these labels."""
        labels = set(painted)
        return tuple(rule for statement in self.statements for rule in statement.rules(labels))
