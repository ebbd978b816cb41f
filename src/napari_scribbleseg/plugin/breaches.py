"""Which of the user's statements a result breaks, and where."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.statements import Bundle, Statement, Strength
from napari_scribbleseg.plugin.inputs import Indices
from napari_scribbleseg.plugin.numbering import stroke_numbers
from napari_scribbleseg.plugin.request import Request
from napari_scribbleseg.solver import Result, Rule
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.labelled import Labelled
from napari_scribbleseg.solver.rules.terms import Terms


class Breach(NamedTuple):
    """A broken statement."""

    statement: Statement
    row: int
    """Its place in the table, from 1."""
    where: Indices
    """The pixels that break it, each of them once."""
    is_with_kept: bool
    """Whether it holds within the result, and breaks only between that and the kept classes."""

    @property
    def is_hard(self) -> bool:
        """Whether the statement had to hold."""
        return self.statement.strength is Strength.HARD

    @property
    def pixels(self) -> int:
        """How many pixels break it."""
        return len(self.where[0])


def find_breaches(request: Request, result: Result, corner: Sequence[int]) -> list[Breach]:
    """Gather violations under the statements that their rules came from. `corner` is the result's on the grid."""
    shape, painted = result.labels.shape, set(result.label_ids)
    own = [(found.rule, np.ravel_multi_index(found.where, shape)) for found in result.violations]
    all_labels, with_kept = _violations_with_kept(request, result)
    breaches = []
    for row, statement in enumerate(request.legend.statements, start=1):
        if isinstance(statement, Bundle) and statement.is_price_list:
            continue
        inside = [places for rule, places in own if rule in set(statement.rules(painted))]
        outside = [places for rule, places in with_kept if rule in set(statement.rules(all_labels))]
        if inside or outside:
            where = np.unravel_index(np.unique(np.concatenate(inside + outside)), shape)
            on_grid = tuple(axis + start for axis, start in zip(where, corner, strict=True))
            breaches.append(Breach(statement, row, on_grid, is_with_kept=not inside))
    return breaches


def _violations_with_kept(request: Request, result: Result) -> tuple[set[int], list[tuple[Rule, NDArray[Any]]]]:
    """The labels of both, and the flat places that break each rule with the result but not in Kept alone."""
    snapshot, rules = request.snapshot, request.rules_with_kept
    if not rules or snapshot.kept is None or request.numbering is None or snapshot.kept.shape != result.labels.shape:
        return set(), []
    kept = snapshot.kept.dense()
    classes = np.where(kept == 0, 0, stroke_numbers(kept, request.numbering.background))
    ids = {*result.label_ids, *stroke_numbers(np.unique(snapshot.kept.labels), request.numbering.background).tolist()}
    region = Region.of(kept.shape, snapshot.inputs.grid.spacing, None)
    before = dict(_violations(classes, ids, rules, region))
    together = _violations(np.where(kept == 0, result.labels, classes), ids, rules, region)
    fresh = [(rule, np.setdiff1d(places, before.get(rule, []), assume_unique=True)) for rule, places in together]
    return ids, [(rule, places) for rule, places in fresh if places.size]


def _violations(
    labels: NDArray[Any], ids: Collection[int], rules: Sequence[Rule], region: Region
) -> Iterator[tuple[Rule, NDArray[Any]]]:
    terms, volume = Terms.of(rules, sorted(ids), region), labels.reshape(region.shape)
    assert terms is not None
    indices = np.searchsorted(sorted(ids), volume).astype(np.uint16)
    for number, places in Labelled(Cpu(), terms, indices, volume != 0).violations().items():
        yield rules[number], places
