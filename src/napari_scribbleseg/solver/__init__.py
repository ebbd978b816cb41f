"""Arrays in, arrays out. Needs neither napari nor Qt."""

from napari_scribbleseg.solver.control import Cancelled
from napari_scribbleseg.solver.from_costs import solve
from napari_scribbleseg.solver.ingredients import costs_from_probabilities, gaussian_edge_weights
from napari_scribbleseg.solver.kernels.device import DeviceError
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.learning import learn_rules
from napari_scribbleseg.solver.rules.recipes import enclosed_by, in_order, rules_from_matrix
from napari_scribbleseg.solver.rules.rule import Rule, Violation
from napari_scribbleseg.solver.segmenter import Segmenter, segment
from napari_scribbleseg.solver.settings import Settings

__all__ = [
    "Cancelled",
    "DeviceError",
    "Result",
    "Rule",
    "Segmenter",
    "Settings",
    "Violation",
    "costs_from_probabilities",
    "enclosed_by",
    "gaussian_edge_weights",
    "in_order",
    "learn_rules",
    "rules_from_matrix",
    "segment",
    "solve",
]
