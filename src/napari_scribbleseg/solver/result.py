"""What a segmentation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.posterior import Posterior
from napari_scribbleseg.solver.potts.descent import Check
from napari_scribbleseg.solver.potts.state import State
from napari_scribbleseg.solver.rules.rule import Violation
from napari_scribbleseg.solver.settings import Meaning


@dataclass(frozen=True, eq=False)
class Result:
    """Labels, and how good they are.

    `gap` and `bound` are fractions of the energy that is left once each pixel's least allowed cost is subtracted.
    """

    labels: NDArray[Any] = field(repr=False)
    """The user's own ids in the scribbles' dtype, and 0 outside the mask."""
    label_ids: tuple[int, ...]
    energy: float
    """The energy of `labels`."""
    gap: float
    """The primal-dual gap of the relaxed problem."""
    bound: float
    """No labelling has an energy lower than `energy` by more than this."""
    converged: bool
    """Whether the gap reached the tolerance, and hard rules hold wherever the strokes let them."""
    violations: tuple[Violation, ...] = field(repr=False)
    """One for each broken rule. A hard rule is broken only where strokes or other rules leave no choice."""
    device: str
    device_reason: str
    meanings: Mapping[int, Meaning]
    """What each label's strokes were taken to mean. Only the default model makes this choice."""
    history: tuple[Check, ...] = field(repr=False)
    """The relaxed primal and dual energies each time that they were measured at full resolution."""
    _posterior: Posterior = field(repr=False)
    _state: State | None = field(repr=False)

    @property
    def iterations(self) -> int:
        """The iterations at full resolution."""
        return self.history[-1].iterations

    @cached_property
    def probabilities(self) -> Floats:
        """For each of `label_ids`, its probability at each pixel. The pixel's label has the highest."""
        return self._posterior.probabilities()

    @cached_property
    def confidence(self) -> Floats:
        """From 0 to 1 at each pixel. Errors are likeliest where it is low."""
        return self._posterior.confidence()
