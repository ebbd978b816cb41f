"""Shortest paths on a grid, by sweeps along lines that do not depend on each other."""

import math

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import LANES, STRIDE, Floats, Ints, Pack, load_some, minimum, store_some

FAR = 1e9
"""The distance of a cell that nothing has reached."""
ROUNDS = 3
_LINES = 256  # In an item.


def sweep(device: Device, distances: Floats, steps: Floats, metrics: Ints, rounds: int = ROUNDS) -> None:
    """Lower each volume of `distances` to the shortest path from any cell, its starting value included.

    ``steps[axis, metrics[volume]]`` holds the length of the step from each cell to the next along the axis. A round
    lets a path run once along each axis, so one that winds more than the rounds allow comes out too long.
    """
    volumes, *shape = distances.shape
    for _ in range(rounds):
        for axis in 1, 2, 0:
            outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
            if length > 1:
                kernel, lines = (_across, inner) if inner > 1 else (_along, outer)
                items = volumes * outer * inner // lines * -(-lines // _LINES)
                device.run(kernel, items, distances, steps[axis], metrics, outer, length, inner)


def _across(
    item: int, lane: int, distances: Floats, steps: Floats, metrics: Ints, outer: int, length: int, inner: int
) -> None:
    bundles = (inner + _LINES - 1) // _LINES
    slab, first = item // bundles, item % bundles * _LINES
    start, to_steps = slab * length * inner, (metrics[slab // outer] - slab // outer) * outer * length * inner
    for move in range(2 * (length - 1)):
        forward = move < length - 1
        lower = start + (move if forward else 2 * length - 3 - move) * inner
        source, target = (lower if forward else lower + inner), (lower + inner if forward else lower)
        for i in range(first + lane, min(first + _LINES, inner), STRIDE):
            left = inner - i
            through = load_some(distances, source + i, left) + load_some(steps, to_steps + lower + i, left)
            store_some(distances, target + i, left, minimum(load_some(distances, target + i, left), through))


def _along(
    item: int, lane: int, distances: Floats, steps: Floats, metrics: Ints, outer: int, length: int, inner: int
) -> None:
    """Four rows at a time, as each step along one has to wait for the step before."""
    bundles = (outer + _LINES - 1) // _LINES
    volume, first = item // bundles, item % bundles * _LINES
    to_steps, last = (metrics[volume] - volume) * outer * length, ((volume + 1) * outer - 1) * length
    for row in range(first + 4 * lane, min(first + _LINES, outer), 4 * LANES):
        a = (volume * outer + row) * length
        b, c, d = min(a + length, last), min(a + 2 * length, last), min(a + 3 * length, last)
        best_a, best_b, best_c, best_d = distances[a], distances[b], distances[c], distances[d]
        for move in range(1, 2 * length - 1):
            x = move if move < length else 2 * length - 2 - move
            step = to_steps + (x - 1 if move < length else x)
            best_a = _relax(distances, a + x, best_a + steps[a + step])
            best_b = _relax(distances, b + x, best_b + steps[b + step])
            best_c = _relax(distances, c + x, best_c + steps[c + step])
            best_d = _relax(distances, d + x, best_d + steps[d + step])


def _relax(distances: Floats, at: int, through: Pack) -> Pack:
    best = min(distances[at], through)
    distances[at] = best
    return best
