"""Which of the user's statements a result breaks, and where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.statements import Bundle, Statement, Strength
from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.solver import Result


class Breach(NamedTuple):
    """A broken statement."""

    statement: Statement
    row: int
    """Its place in the table, from 1."""
    where: tuple[NDArray[np.intp], ...]
    """The pixels that break it, each of them once, as `numpy.nonzero` gives them."""

    @property
    def is_hard(self) -> bool:
        """Whether the statement had to hold."""
        return self.statement.strength is Strength.HARD

    @property
    def pixels(self) -> int:
        """How many pixels break it."""
        return len(self.where[0])


def find_breaches(statements: Sequence[Statement], result: Result, inputs: Inputs) -> list[Breach]:
    """Gather the result's violations under the statements that their rules came from."""
    shape, breaches = result.labels.shape, []
    for row, statement in enumerate(statements, start=1):
        if isinstance(statement, Bundle) and statement.is_price_list:
            continue
        rules = set(statement.rules(set(result.label_ids)))
        places = [np.ravel_multi_index(found.where, shape) for found in result.violations if found.rule in rules]
        if places:
            where = np.unravel_index(np.unique(np.concatenate(places)), shape)
            breaches.append(Breach(statement, row, inputs.on_grid(where)))
    return breaches
