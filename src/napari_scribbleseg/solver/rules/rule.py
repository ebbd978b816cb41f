"""A rule on which labels may lie near which."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = int | Iterable[int]

MOST_OFFSETS = 2**22


@dataclass(frozen=True)
class Rule:
    """Forbids `avoid` at p + z wherever `label` is at p, for every offset z in a set.

    By default the set is the 8 or 26 touching pixels.

    Parameters
    ----------
    label, avoid
        A label id, or a group of them. No id may be on both sides.
    within
        The set is the ball of this radius, in the units of `spacing`, with its rim.
    direction
        The set is the line this way, a vector in array axes: ``(-1, 0)`` forbids `avoid` above `label`. It is one
        pixel long unless `within` gives a length, which may be infinite.
    footprint
        Any other set: an array of odd sides, true at the offsets from its centre.
    sample
        Use only so many offsets of the set, drawn at random with a fixed seed.
    penalty
        The price of each pixel of `avoid` that breaks the rule, or infinity for a rule that must hold.
    """

    label: Labels
    avoid: Labels
    _: KW_ONLY
    within: float | None = None
    direction: Sequence[float] | None = None
    footprint: ArrayLike | None = None
    sample: int | None = None
    penalty: float = math.inf

    def __post_init__(self) -> None:
        plain = {
            "label": _checked_labels("label", self.label),
            "avoid": _checked_labels("avoid", self.avoid),
            "direction": None if self.direction is None else _checked_direction(self.direction),
            "footprint": None if self.footprint is None else _checked_footprint(self.footprint),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if shared := set(self.sources) & set(self.targets):
            raise ValueError(f"The label {min(shared)} cannot avoid itself. Put it on one side of the rule only.")
        if not (isinstance(self.penalty, Real) and self.penalty >= 0):
            raise ValueError(f"The penalty is {self.penalty!r}. Give a number from 0 up, or infinity for a hard rule.")
        if self.within is not None and not (isinstance(self.within, Real) and self.within > 0):
            raise ValueError(f"`within` is {self.within!r}, which holds no neighbour. Give a distance above 0.")
        if self.sample is not None and not (isinstance(self.sample, Integral) and self.sample > 0):
            raise ValueError(f"`sample` is {self.sample!r}, which holds no neighbour. Give a whole number from 1 up.")
        if self.footprint is not None and (self.within is not None or self.direction is not None):
            raise ValueError("A footprint is the whole set. Leave out `within` and `direction`, or the footprint.")

    @property
    def sources(self) -> tuple[int, ...]:
        """The ids in `label`."""
        return as_group(self.label)

    @property
    def targets(self) -> tuple[int, ...]:
        """The ids in `avoid`."""
        return as_group(self.avoid)

    @property
    def is_hard(self) -> bool:
        """Whether the rule must hold."""
        return math.isinf(self.penalty)


class Violation(NamedTuple):
    """Where a result breaks a rule."""

    rule: Rule
    pixels: int
    """How many pixels of `avoid` lie too near `label`."""
    where: tuple[NDArray[np.intp], ...]
    """Their coordinates, as `numpy.nonzero` gives them."""


def as_group(labels: Labels) -> tuple[int, ...]:
    """One id or several, as a tuple."""
    return tuple(labels) if isinstance(labels, Iterable) else (labels,)


def _checked_labels(name: str, labels: Labels) -> Labels:
    group = as_group(labels)
    if not group or not all(isinstance(label, Integral) and label > 0 for label in group):
        raise ValueError(f"`{name}` is {labels!r}. Give a label's number from 1 up, or a list of them.")
    ids = tuple(sorted(set(map(int, group))))
    return ids if len(ids) > 1 else ids[0]


def _checked_direction(direction: Sequence[float]) -> tuple[float, ...]:
    vector = np.asarray(direction)
    if vector.ndim != 1 or vector.dtype.kind not in "iuf" or not np.isfinite(vector).all() or not vector.any():
        raise ValueError(f"The direction {direction!r} leads to no neighbour. Give a vector, such as (-1, 0) for up.")
    return tuple(vector.tolist())


def _checked_footprint(footprint: ArrayLike) -> tuple[Any, ...]:
    """As nested tuples, so that rules compare and hash by value."""
    array = np.asarray(footprint, bool)
    if array.ndim == 0 or not all(side % 2 for side in array.shape):
        raise ValueError(f"The footprint has the shape {array.shape}, and so no centre. Give it odd sides.")
    if array.size > MOST_OFFSETS:
        raise ValueError(f"The footprint has {array.size:,} pixels, and the limit is {MOST_OFFSETS:,}. Crop it.")
    if array.sum() == array.flat[array.size // 2]:
        raise ValueError("The footprint holds no neighbour. Set a pixel other than its centre.")
    return _nested(array)


def _nested(array: NDArray[Any]) -> tuple[Any, ...]:
    return tuple(array.tolist()) if array.ndim == 1 else tuple(map(_nested, array))
