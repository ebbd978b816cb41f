"""What makes an array, or a file, a label map."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.io.refusals import in_memory

_LABEL_WORD = re.compile(r"(?<![a-z])(d?seg|segmentations?|labels?|labelmap|masks?)(?![a-z])", re.IGNORECASE)
_LABEL_FOLDERS = {"labels", "labelstr", "labelsts", "masks"}


def is_named_as_labels(path: Path) -> bool:
    """Whether the name of the file, or of its folder, says that it holds labels."""
    return bool(_LABEL_WORD.search(path.name)) or path.parent.name.lower() in _LABEL_FOLDERS


def could_be_labels(values: NDArray[Any]) -> bool:
    """Whether all values are whole numbers from 0 up, in whatever dtype."""
    if values.dtype.kind == "f":
        return bool(values.min() >= 0 and values.max() < 2**63 and np.array_equal(values, np.rint(values)))
    return values.dtype.kind in "bu" or (values.dtype.kind == "i" and bool(values.min() >= 0))


def as_labels(labels: ArrayLike, *, at_least: type[np.unsignedinteger] = np.uint8) -> NDArray[Any]:
    """The same numbers in the smallest unsigned type that holds them."""
    values = in_memory(labels)
    if not could_be_labels(values):
        raise ValueError("Labels are whole numbers from 0 up, but these hold others. Choose a label map, not an image.")
    return values.astype(np.promote_types(np.min_scalar_type(int(values.max())), at_least), order="C", copy=False)


def as_lazy_labels(labels: Any) -> Any:
    """A dask array in the unsigned type of its width. A block that holds other numbers raises as it is read."""
    if labels.dtype.kind == "u":
        return labels
    dtype = np.dtype(f"u{labels.dtype.itemsize}")
    return labels.map_blocks(_as_type, dtype, meta=np.empty((0,) * labels.ndim, dtype))


def _as_type(block: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return as_labels(block).astype(dtype, casting="safe") if block.size else block.astype(dtype)
