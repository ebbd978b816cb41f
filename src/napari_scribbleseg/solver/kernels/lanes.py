"""The vocabulary of kernels.

A kernel is a plain function ``kernel(item, lane, *arguments)``. A device calls it for every item, in any order and
in parallel, and the lanes of an item share its elements::

    for i in range(lane, count, STRIDE):  # a pack at a time, through `load` and `store`
    for i in range(lane, count, LANES):   # an element at a time, through `array[i]`

A *pack* is one float32 on a GPU and sixteen consecutive ones on the CPU. Packs and numbers mix in arithmetic.
Comparing packs gives a *mask*, which takes ``&``, ``|``, `where` and `anywhere`, but not ``if``.

Arrays are flat and unchecked. A kernel's annotations are its signature. It may call other plain functions, which may
return tuples but take only positional numbers, packs and arrays. No variable may be named like a C++ keyword.
Within a phase, a lane must not read what another writes.

The definitions here are the meaning for one lane. `packs` widens them for the CPU.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Shorts: TypeAlias = NDArray[np.uint16]
Bytes: TypeAlias = NDArray[np.uint8]
Pack: TypeAlias = Any
Mask: TypeAlias = Any

ROW = 16
"""The elements in a pack on the CPU. Arrays that are read in whole packs hold a multiple of this."""
LANES = 256
"""The lanes that share an item: a block of threads on a GPU, and 1 on the CPU."""
STRIDE = LANES
"""The elements that an item's lanes cover with one pack each."""


def load(array: NDArray[Any], index: int) -> Pack:
    """The elements from `index` on, of any number type."""
    return np.float32(array[index])


def store(array: NDArray[Any], index: int, values: Pack) -> None:
    """Write the elements from `index` on. An integer array takes whole numbers only."""
    array[index] = values


def load_some(array: NDArray[Any], index: int, count: int) -> Pack:
    """Like `load`, but only `count` elements exist. The rest of the pack is 0."""
    return np.float32(array[index]) if count > 0 else np.float32(0)


def load_between(array: Floats, index: int, first: int, end: int) -> Pack:
    """Like `load`, but only the elements from `index + first` to before `index + end` exist. The rest are 0."""
    return array[index] if first <= 0 and end > 0 else np.float32(0)


def store_some(array: NDArray[Any], index: int, count: int, values: Pack) -> None:
    """Like `store`, but only `count` elements exist."""
    if count > 0:
        array[index] = values


def load_bit(array: Bytes, index: int, bit: int) -> Mask:
    """Which of the elements from `index` on have a bit of the value `bit` set."""
    return (array[index] & bit) != 0


def load_next(array: Floats, index: int, next_row: int) -> Pack:
    """Each element's successor, where the aligned row of `ROW` elements goes on at `next_row`."""
    return array[next_row if (index & (ROW - 1)) == ROW - 1 else index + 1]


def load_previous(array: Floats, index: int, previous_row: int) -> Pack:
    """Each element's predecessor, where the aligned row of `ROW` elements follows the one at `previous_row`."""
    return array[previous_row + ROW - 1 if (index & (ROW - 1)) == 0 else index - 1]


def load_doubled(array: Floats, start: int, column: int) -> Pack:
    """From `column` on, the row made by repeating each of the half row of elements at `start`."""
    return array[start + (column >> 1)]


def load_pair_sums(array: Floats, first_row: int, second_row: int, column: int) -> Pack:
    """From `column` on, the row made by adding neighbours in two rows laid end to end."""
    index = first_row + 2 * column if 2 * column < ROW else second_row + 2 * column - ROW
    return array[index] + array[index + 1]


def counting(start: int) -> Pack:
    """The numbers from `start` on."""
    return np.float32(start)


def where(mask: Mask, chosen: Pack, other: Pack) -> Pack:
    """Choose lane by lane. Both sides are evaluated."""
    return np.float32(chosen) if mask else np.float32(other)


def anywhere(mask: Mask) -> bool:
    """Whether the mask holds somewhere in the pack. Results must not depend on the pack's width."""
    return bool(mask)


def accumulate(sums: Doubles, index: int, values: Pack) -> None:
    """Add the values of all lanes to one sum. Every lane must reach the call, with the same `index`."""
    sums[index] += values


def minimum(first: Pack, second: Pack) -> Pack:
    """The smaller. Neither may be NaN."""
    return np.float32(min(first, second))


def maximum(first: Pack, second: Pack) -> Pack:
    """The larger. Neither may be NaN."""
    return np.float32(max(first, second))


def floor(values: Pack) -> Pack:
    """Round down."""
    return np.float32(np.floor(values))


def sqrt(values: Pack) -> Pack:
    """The square root."""
    return np.float32(math.sqrt(values))


def exp(values: Pack) -> Pack:
    """The exponential, of values up to 88. Results below 1e-37 may be 0."""
    return np.float32(math.exp(values))


def log(values: Pack) -> Pack:
    """The natural logarithm, of values from 1e-37 up."""
    return np.float32(math.log(values))
