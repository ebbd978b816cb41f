"""Why a file cannot be read, in words for its user."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray
from pydantic import ValidationError

from napari_scribbleseg.io.records import explain

_LONGEST_CAUSE = 200
_MOST_PIXELS_A_BYTE = 1100  # beyond what Deflate reaches
_PIXELS_OF_A_BLANK = 2**26
_IN_PARTS = "`open_image` and `scribbleseg run` read OME-Zarr, tiled TIFF and uncompressed files in parts."


class UnreadableError(ValueError):
    """A reader's own refusal, whose message already names the cause and the way out."""


@contextmanager
def opening(path: Path, *, is_private: bool = False) -> Iterator[None]:
    """Turn whatever a library raises into a ValueError. A private path, which may name a patient, stays out of it."""
    subject = "this path" if is_private else f"'{path.name}'"
    try:
        yield
    except UnreadableError as error:
        raise ValueError(f"Cannot open {subject}. {error}") from error
    except PermissionError as error:
        raise PermissionError(error.errno, f"Cannot open {subject}. Ask its owner for permission to read it.") from None
    except MemoryError as error:
        raise ValueError(f"Cannot open {subject}. It takes more memory than is free. {_IN_PARTS}") from error
    except ValidationError as error:
        raise ValueError(f"Cannot open {subject}, whose header is unsound. {explain(error)}") from error
    except Exception as error:  # each library has its own kinds, and damaged bytes provoke all the built-in ones
        told = error.strerror if is_private and isinstance(error, OSError) else str(error).replace(str(path), "it")
        cause = shorten(told or type(error).__name__, _LONGEST_CAUSE)
        raise ValueError(f"Cannot open {subject}: it is cut short or damaged ({cause}). Use another copy.") from error


def size_of(shape: Sequence[int], dtype: DTypeLike) -> int:
    """In bytes, without overflow."""
    return math.prod(map(int, shape)) * np.dtype(dtype).itemsize


def require_memory(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse, before it is read, an array that could not be held in memory."""
    if (needed := size_of(shape, dtype)) > psutil.virtual_memory().available:
        raise UnreadableError(
            f"An array of shape {tuple(map(int, shape))} takes {needed / 2**30:,.1f} GiB, more memory than is free. "
            f"{_IN_PARTS}"
        )


def in_memory(array: Any) -> NDArray[Any]:
    """As `numpy.asarray`, but a lazy array that could not be held is refused before it is read."""
    if hasattr(array, "shape") and not isinstance(array, np.ndarray):
        require_memory(array.shape, array.dtype)
    return np.asarray(array)


def require_plausible(pixels: int, file_size: int) -> None:
    """Refuse more pixels in one piece than a file could hold. A decoder takes their memory before it misses them."""
    if pixels > _PIXELS_OF_A_BLANK + file_size * _MOST_PIXELS_A_BYTE:
        raise EOFError(f"it declares {pixels:,} pixels in {file_size:,} bytes")


def require_series(series: int, names: Sequence[str]) -> None:
    """Refuse the index of a series that is not there."""
    if not 0 <= series < len(names):
        raise UnreadableError(f"It has no series {series}. Choose one from 0 to {len(names) - 1}.")
