"""How much of the user's limit on memory is left for the work."""

import psutil
from dask.utils import parse_bytes

ENOUGH = 2 * 2**30
"""More than this lets more blocks run at once, but changes neither them nor the fit."""
_RESERVE = 500 * 2**20  # For Python, the libraries, the compiler and the overview.


def checked_memory(memory: int | str | None) -> int:
    """In bytes. By default, half of what is free."""
    if memory is None:
        return max(int(psutil.virtual_memory().available) // 2, ENOUGH // 2)
    try:
        parsed: int = parse_bytes(memory)
    except (ValueError, AttributeError, OverflowError):
        parsed = 0
    if parsed <= 0:
        raise ValueError(f"`memory` is {memory!r}. Give a size, such as '2GiB' or '500MB'.")
    return parsed


def for_arrays(memory: int) -> int:
    """What is left of a limit on the process. A limit that Python alone would break is shared evenly."""
    return max(memory - _RESERVE, memory // 2)


def for_fitting(memory: int) -> int:
    """Never less than Python itself takes, since too few windows would cost accuracy."""
    return max(for_arrays(min(memory, ENOUGH)), _RESERVE)
