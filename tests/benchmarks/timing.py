"""Times, peak memory, and the tables that show them."""

import time
import tracemalloc


def best_of(work, runs=3, patience=3.0):
    """The least seconds of some runs, or of fewer once they have taken `patience` seconds, and the result."""
    seconds = []
    while len(seconds) < runs and sum(seconds) < patience:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def peak_bytes(work):
    """The most that the work holds at once. Kernels allocate nothing, so Python's tracer sees all of it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def heading(*names):
    """Start a Markdown table."""
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
