"""What a model of the data gives to the Potts solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.settings import Meaning, Settings
from napari_scribbleseg.solver.strokes import Strokes


@dataclass(frozen=True, eq=False)
class DataTerm:
    """Contiguous volumes on a device, and their scales."""

    costs: Floats
    """By label, z, y and x."""
    edge_weights: Floats
    smoothness: float
    """The energy's factor on the perimeter that suits these costs."""
    sharpness: float = 1.0
    """The factor that makes costs negative log probabilities."""
    offset: float = 0.0
    """A constant in the energy."""
    meanings: Mapping[int, Meaning] = field(default_factory=dict)
    """By label id, what the model took the strokes to mean."""


class Learner(Protocol):
    """Made from an `Image`. Keeps what the image alone decides."""

    def data_term(self, strokes: Strokes, settings: Settings, control: Control) -> DataTerm:
        """Learn from the strokes, and give the costs of the whole image."""
