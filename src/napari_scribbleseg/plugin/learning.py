"""Rules from an example segmentation in a Labels layer."""

from dataclasses import dataclass

import numpy as np
import pint
from napari.layers import Labels

from napari_scribbleseg.io.statements import Bundle
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.inputs import full_resolution
from napari_scribbleseg.plugin.numbering import stroke_numbers
from napari_scribbleseg.solver import learn_rules


@dataclass(frozen=True)
class Lesson:
    """A layer to learn from, and what counts as near. `within` and `direction` are those of a `Rule`."""

    example: Labels
    is_numbered_as_kept: bool = False
    """Whether 0 is the background and the classes follow from 1. Otherwise ids are the strokes', and 0 is unknown."""
    within: float | None = None
    direction: tuple[float, ...] | None = None

    def learn(self, background: int | None, unit: pint.Unit) -> Bundle:
        """Prices for the labels that seldom lie near each other, in the ids of strokes with this `background`."""
        name, grid = self.example.name, Grid.of(self.example)
        labels = np.asarray(full_resolution(self.example))
        if self.is_numbered_as_kept:
            labels = stroke_numbers(labels, background)
        if self.within is not None and not grid.unit.is_compatible_with(unit):
            raise ValueError(
                f"'{name}' is measured in '{grid.unit}', and the image in '{unit}'. Give it its scale and units."
            )
        rules = learn_rules(labels, within=self.within, direction=self.direction, spacing=grid.spacing_in(unit))
        if not rules:
            raise ValueError(
                f"'{name}' teaches no rule, since no pair of its labels lies near each other less often than the rest. "
                "Learning takes three or more labels, and may need a shorter distance."
            )
        return Bundle.of(f"Learned from {name}", rules)
