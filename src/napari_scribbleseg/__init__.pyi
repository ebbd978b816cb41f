from .io.exports import write_image, write_labels
from .io.geometry import Geometry
from .io.images import open_image, open_labels, read_again, read_image, read_labels
from .io.model_file import load_model, save_model
from .io.nnunet import write_nnunet_case
from .io.picture import Picture
from .io.project import Project, load_project, save_project
from .io.rules_file import load_rules, save_rules
from .io.sparse import SparseLabels
from .io.table import measure_labels, write_csv
from .plugin.scripting import segment_layer
from .solver import (
    Cancelled,
    DeviceError,
    Result,
    Rule,
    Segmenter,
    Settings,
    Violation,
    costs_from_probabilities,
    enclosed_by,
    gaussian_edge_weights,
    in_order,
    learn_rules,
    rules_from_matrix,
    segment,
    solve,
)
from .solver.blockwise.taught import TaughtModel
from .solver.objects.cleaning import drop_specks, fill_holes, speck_size
from .solver.objects.splitting import split_touching
from .solver.one_object import segment_object
from .solver.proofreading import split_object
from .solver.suggestions import suggest_strokes
from .volumes.applying import apply_model, apply_to_volume
from .volumes.batches import apply_to_files
from .volumes.previews import VolumeSegmenter
from .volumes.running import VolumeResult
from .volumes.teaching import teach
from .volumes.whole import segment_volume

__all__ = [
    "Cancelled",
    "DeviceError",
    "Geometry",
    "Picture",
    "Project",
    "Result",
    "Rule",
    "Segmenter",
    "Settings",
    "SparseLabels",
    "TaughtModel",
    "Violation",
    "VolumeResult",
    "VolumeSegmenter",
    "apply_model",
    "apply_to_files",
    "apply_to_volume",
    "costs_from_probabilities",
    "drop_specks",
    "enclosed_by",
    "fill_holes",
    "gaussian_edge_weights",
    "in_order",
    "learn_rules",
    "load_model",
    "load_project",
    "load_rules",
    "measure_labels",
    "open_image",
    "open_labels",
    "read_again",
    "read_image",
    "read_labels",
    "rules_from_matrix",
    "save_model",
    "save_project",
    "save_rules",
    "segment",
    "segment_layer",
    "segment_object",
    "segment_volume",
    "solve",
    "speck_size",
    "split_object",
    "split_touching",
    "suggest_strokes",
    "teach",
    "write_csv",
    "write_image",
    "write_labels",
    "write_nnunet_case",
]
