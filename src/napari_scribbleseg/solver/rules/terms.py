"""Rules in the solver's terms: label indices, offsets and tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Doubles, Floats, Ints
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.dilation import dilated
from napari_scribbleseg.solver.rules.neighbourhood import Neighbourhood
from napari_scribbleseg.solver.rules.rule import MOST_OFFSETS, Rule

MOST_RULES = 10_000


@dataclass(frozen=True, eq=False)
class Terms:
    """The rules, as arrays with one entry a rule.

    A *field* is a group of labels, whose u are summed. Hard and soft rules share no field, because pixels can be
    exempt from the hard ones.
    """

    rules: tuple[Rule, ...]
    members: NDArray[np.bool_]
    """By field and label."""
    sources: Ints
    """The field of each rule's `label`."""
    targets: Ints
    """The field of each rule's `avoid`."""
    penalties: Doubles
    kinds: Ints
    """Each rule's place in `neighbourhoods`."""
    neighbourhoods: tuple[Neighbourhood, ...]

    @classmethod
    def of(cls, rules: Iterable[Rule], ids: Sequence[int], region: Region) -> "Terms | None":
        """Check the rules against the labels and the geometry. None stands for no rules."""
        if not (rules := checked_rules(rules)):
            return None
        fields: dict[tuple[tuple[int, ...], bool], int] = {}
        kinds: dict[object, int] = {}
        neighbourhoods: list[Neighbourhood] = []
        rows = []
        for rule in rules:
            if unknown := set(rule.sources + rule.targets).difference(ids):
                raise ValueError(
                    f"A rule names the label {min(unknown)}, but the labels are {', '.join(map(str, sorted(ids)))}. "
                    "Paint a stroke of it, or leave the rule out."
                )
            kind = kinds.setdefault((rule.within, rule.direction, rule.footprint, rule.sample), len(kinds))
            if kind == len(neighbourhoods):
                try:
                    neighbourhoods.append(Neighbourhood.of(rule, region))
                except ValueError as error:
                    raise ValueError(f"In the rule between {rule.label} and {rule.avoid}: {error}") from None
                if sum(len(reach.offsets) for reach in neighbourhoods) > MOST_OFFSETS:
                    raise ValueError(
                        f"The rules' sets hold over {MOST_OFFSETS:,} offsets in all, which is the limit. "
                        "Give shorter distances, or the same one to several rules."
                    )
            sides = [fields.setdefault((group, rule.is_hard), len(fields)) for group in (rule.sources, rule.targets)]
            rows.append([*sides, kind])
        members = np.array([np.isin(ids, group) for group, _ in fields])
        sources, targets, kind_column = np.array(rows, np.int64).T
        penalties = np.array([rule.penalty for rule in rules], float)
        return cls(rules, members, sources, targets, penalties, kind_column, tuple(neighbourhoods))

    @cached_property
    def hard(self) -> Ints:
        """The numbers of the hard rules."""
        return np.flatnonzero(np.isinf(self.penalties))

    @cached_property
    def hard_fields(self) -> NDArray[np.bool_]:
        """Whether each field belongs to hard rules."""
        return np.isin(np.arange(len(self.members)), [self.sources[self.hard], self.targets[self.hard]])

    def coarsened(self, factors: Ints) -> "Terms":
        """For pixels that are larger by these factors. Rules of short reach do nothing there."""
        return replace(self, neighbourhoods=tuple(reach.divided(factors) for reach in self.neighbourhoods))

    def reached(
        self, device: Device, volume_of: Callable[[int], NDArray[Any]], rules: Ints, *, backwards: bool = False
    ) -> Iterator[tuple[Ints, Floats]]:
        """Dilate each source field of some rules once, or `backwards` each target field.

        `volume_of` gives a field's volume. Yields the rules that share a dilation, and the dilation.
        """
        keys = (self.targets if backwards else self.sources)[rules] * len(self.neighbourhoods) + self.kinds[rules]
        for key in np.unique(keys).tolist():
            field, kind = divmod(key, len(self.neighbourhoods))
            reach = self.neighbourhoods[kind]
            yield rules[keys == key], dilated(device, volume_of(field), reach.mirrored if backwards else reach)


def checked_rules(rules: Any) -> tuple[Rule, ...]:
    """The rules that have an effect."""
    listed = (rules,) if isinstance(rules, Rule) else tuple(rules)
    for rule in listed:
        if not isinstance(rule, Rule):
            raise TypeError(f"`rules` holds {rule!r}. Give one flat list of `Rule` objects.")
    if len(listed) > MOST_RULES:
        raise ValueError(f"There are {len(listed):,} rules, and the limit is {MOST_RULES:,}. Use groups of labels.")
    return tuple(rule for rule in listed if rule.penalty > 0)
