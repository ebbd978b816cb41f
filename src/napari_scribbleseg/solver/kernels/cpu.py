"""Runs kernels under Numba, on all cores.

Threads share a launch through a few atomic counters, so a phase ends in under a microsecond, where a thread pool
alone takes a hundred. The caller works too and never waits for a helper to start. Any number of threads may launch at
once, which Numba's own fallback threading layer does not survive.
"""

import hashlib
import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels import packs
from napari_scribbleseg.solver.kernels.binding import (
    Binder,
    Kernel,
    checked,
    fingerprint,
    is_phased,
    parameters,
    rebound,
)
from napari_scribbleseg.solver.kernels.lanes import ROW, Floats, Ints

_CHUNKS_PER_THREAD = 8
_LINE = 8  # Counters lie a cache line apart: first the finished chunks, then the phase of each chunk.
_PATIENCE = 200_000  # Polls, some 50 microseconds, before a waiting thread gives up its core.

_body: Any = None
_PHASED = False


@intrinsic
def as_pointers(_context: Any, arguments: Any) -> Any:
    """The tuple with each array replaced by a pointer, which has no reference count and no negative indices."""
    bare = types.Tuple([types.CPointer(a.dtype) if isinstance(a, types.Array) else a for a in arguments])

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pairs = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
        parts = [context.make_array(a)(context, builder, v).data if isinstance(a, types.Array) else v for a, v in pairs]
        return context.make_tuple(builder, bare, parts)

    return bare(arguments), lower


@intrinsic
def _peek(_context: Any, counters: Any, _index: Any) -> Any:
    def lower(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.gep(values[0], [values[1]]), "acquire", 8)

    return types.int64(counters, types.int64), lower


@intrinsic
def _advance(_context: Any, counters: Any, _index: Any, _expected: Any) -> Any:
    """Add one to a counter if it has the expected value, and say whether it had."""

    def lower(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address, expected = builder.gep(values[0], [values[1]]), values[2]
        exchange = builder.cmpxchg(address, expected, builder.add(expected, expected.type(1)), "acq_rel", "acquire")
        return builder.extract_value(exchange, 1)

    return types.boolean(counters, types.int64, types.int64), lower


def _work(board: Ints, home: int, chunks: int, phases: int, items: int, arguments: tuple[Any, ...]) -> bool:
    """Take chunks of items, from `home` on, until the launch is finished (True) or others keep us waiting (False)."""
    counters, pointers = as_pointers((board,))[0], as_pointers(arguments)
    for phase in range(_peek(counters, 0) // chunks, phases):
        for turn in range(chunks):
            chunk = (home + turn) % chunks
            if _peek(counters, (chunk + 1) * _LINE) == phase and _advance(counters, (chunk + 1) * _LINE, phase):
                for item in range(chunk * items // chunks, (chunk + 1) * items // chunks):
                    if _PHASED:
                        _body(phase, item, 0, *pointers)
                    else:
                        _body(item, 0, *pointers)
                while not _advance(counters, 0, _peek(counters, 0)):
                    pass
        polls = 0
        while _peek(counters, 0) < (phase + 1) * chunks:
            polls += 1
            if polls > _PATIENCE:
                return False
    return True


def _finish(work: Any, *arguments: Any) -> None:
    while not work(*arguments):
        time.sleep(1e-5)


def argument_types(kernel: Kernel) -> Any:
    """Numba's type for the tuple of a kernel's arguments."""
    elements = [(numba.from_dtype(p.dtype), p.is_array) for p in parameters(kernel)]
    return types.Tuple([element[::1] if is_array else element for element, is_array in elements])


def flattened(kernel: Kernel, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments as `argument_types` describes them."""
    return tuple(a.ravel() if a.ndim else a for a in checked(kernel, arguments))


_bind = Binder(
    packs.VOCABULARY, numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
)
_compiling = threading.Lock()


@cache
def _compiled(kernel: Kernel) -> Any:
    with _compiling:
        work = rebound(_work, {"_body": _bind(kernel), "_PHASED": is_phased(kernel)})
        # Numba's disk cache watches only this file, so the cached name carries all else that the code depends on.
        sources = f"{fingerprint(kernel)}{parameters(kernel)}".encode() + Path(packs.__file__).read_bytes()
        work.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(sources).hexdigest()[:12]}"
        dispatcher = numba.njit(work, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
        with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
            dispatcher.enable_caching()
        return dispatcher.compile((types.int64[::1], *[types.int64] * 4, argument_types(kernel)))


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """One pool a process, as threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "scribbleseg")


def _take_part(thread: int, threads: int, work: Any, board: Ints, chunks: int, phases: int, *rest: Any) -> None:
    """Each thread wakes two more while work is left, so that a short launch does not pay for waking them all."""
    if board[0] < chunks * phases:
        for other in range(max(2 * thread, 1), min(2 * thread + 2, threads)):
            _helpers(os.getpid()).submit(_take_part, other, threads, work, board, chunks, phases, *rest)
        _finish(work, board, thread * chunks // threads, chunks, phases, *rest)


class Cpu:
    """The processor. The variable ``NUMBA_NUM_THREADS`` limits how many cores it uses."""

    name = "cpu"
    xp: Any = np
    width = 8

    def run(self, kernel: Kernel, items: int, *arguments: Any, phases: int = 1) -> None:
        """See `Device.run`."""
        if items == 0:
            return
        work = _compiled(kernel)
        threads = min(numba.config.NUMBA_NUM_THREADS, items)
        chunks = min(threads * _CHUNKS_PER_THREAD, items)
        board = np.zeros((chunks + 1) * _LINE, np.int64)
        launch = chunks, phases, items, flattened(kernel, arguments)
        _take_part(0, threads, work, board, *launch)

    def empty(self, *shape: int) -> Floats:
        """See `Device.empty`."""
        size = math.prod(shape)
        padded = np.empty(size + ROW, np.float32)
        start = -padded.ctypes.data // padded.itemsize % ROW
        return padded[start : start + size].reshape(shape)

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """See `Device.to_host`."""
        return array
