"""Why a file cannot be read, in words for its user."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike
from pydantic import ValidationError

from napari_scribbleseg.io.records import explain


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
    except PermissionError:
        raise
    except ValidationError as error:
        raise ValueError(f"Cannot open {subject}, whose header is unsound. {explain(error)}") from error
    except Exception as error:  # each library has its own kinds, and damaged bytes provoke all the built-in ones
        cause = " ".join(str(error).replace(str(path), "it").split()) or type(error).__name__
        raise ValueError(f"Cannot open {subject}: it is cut short or damaged ({cause}). Use another copy.") from error


def size_of(shape: Sequence[int], dtype: DTypeLike) -> int:
    """In bytes, without overflow."""
    return math.prod(map(int, shape)) * np.dtype(dtype).itemsize


def require_memory(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse, before it is read, an array that could not be held in memory."""
    if (needed := size_of(shape, dtype)) > psutil.virtual_memory().available:
        raise UnreadableError(
            f"It declares an array of shape {tuple(map(int, shape))}, which takes {needed / 2**30:,.1f} GiB, more "
            "memory than is free. If that size is right, use open_image or `scribbleseg run`, which read OME-Zarr, "
            "tiled TIFF and uncompressed files in parts."
        )


def require_series(series: int, names: Sequence[str]) -> None:
    """Refuse the index of a series that is not there."""
    if not 0 <= series < len(names):
        raise UnreadableError(f"It has no series {series}. Choose one from 0 to {len(names) - 1}.")
