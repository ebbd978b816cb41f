"""Statements as sentences, in the user's names and the image's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_scribbleseg.io.statements import Bundle, InOrder, Pair, Statement, StaysAway
from napari_scribbleseg.io.units import symbol
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.legend import Legend

_MOST_NAMES = 3


def counted(count: int, one: str, many: str = "") -> str:
    """A number with its noun, such as "1 rule" or "1,200 pixels"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@dataclass(frozen=True)
class Wording:
    """The words for one image and legend."""

    legend: Legend
    grid: Grid

    @property
    def unit(self) -> str:
        """The symbol for distances. napari says "pixel" even of a scaled layer, if it was given no unit."""
        if str(self.grid.unit) != "pixel":
            return symbol(str(self.grid.unit))
        return "px" if np.allclose(self.grid.spacing, 1) else "scale units"

    @property
    def axes(self) -> dict[tuple[float, ...], str]:
        """The name of each direction along an axis of the image."""
        count = len(self.grid.shape)
        names = {}
        for axis, name in enumerate(self.grid.geometry["axis_labels"]):
            if self.grid.shape[axis] > 1:
                is_unnamed = name.lstrip("-").isdigit() and count - axis <= 3
                names[tuple(np.eye(count)[axis].tolist())] = "zyx"[axis - count] if is_unnamed else name
        return names

    def names(self, labels: Sequence[int]) -> str:
        """The names of a few labels, or the number of many."""
        return ", ".join(map(self.legend.name, labels)) if len(labels) <= _MOST_NAMES else counted(len(labels), "label")

    def parts(self, statement: Statement) -> list[str | int]:
        """The sentence as pieces of text, and label ids where names belong."""
        match statement:
            case StaysAway():
                return [statement.label, f" stays at least {statement.distance:g} {self.unit} from ", statement.other]
            case Pair():
                return [statement.label, f" {statement.kind} ", statement.other]
            case InOrder():
                first, *rest = statement.labels
                axis = self.axes.get(statement.direction, statement.direction)
                thick = f", each at least {statement.thickness:g} {self.unit} thick" if statement.thickness else ""
                return [
                    f"In this order along {axis}{thick}: ",
                    first,
                    *(part for label in rest for part in (", ", label)),
                ]
            case Bundle():
                return [f"{statement.title} ({counted(len(statement.members), 'rule')})"]
        raise NotImplementedError(statement.kind)

    def sentence(self, statement: Statement) -> str:
        """The sentence as plain text."""
        return "".join(self.legend.name(part) if isinstance(part, int) else part for part in self.parts(statement))
