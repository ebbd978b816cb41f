"""Coarser problems, whose answers start the finer ones. An iteration carries news only one pixel far."""

from dataclasses import replace

import numpy as np

from napari_scribbleseg.solver.kernels.lanes import (
    ROW,
    STRIDE,
    Bytes,
    Floats,
    Ints,
    Pack,
    anywhere,
    counting,
    load,
    load_bit,
    load_doubled,
    load_pair_sums,
    minimum,
    sqrt,
    store,
    where,
)
from napari_scribbleseg.solver.potts.problem import OPEN_X, OPEN_Y, OPEN_Z, Problem
from napari_scribbleseg.solver.potts.state import ABSENT, DUAL_X, DUAL_Y, DUAL_Z, FILLS, FIRST_OWN, State, U
from napari_scribbleseg.solver.tiles import (
    DEPTH,
    HEIGHT,
    PLANE_BITS,
    ROW_BITS,
    TILE,
    TILE_BITS,
    TILES_X,
    TILES_Y,
    WIDTH,
    tile_coordinates,
    tile_origin,
    within_tile,
)

# A pixel can save at most its own perimeter by changing label, so a greater cost must not sway its neighbours.
_COST_CAP = 8.0
# An absent label's dual variables are not worth a slot if they are short, or too short to make up for its cost.
_IDLE, _IDLE_PER_COST = 0.03, 0.6


def coarsened(fine: Problem) -> Problem:
    """The problem on larger pixels, with their mean costs and weights. Thick slices wait for the other axes."""
    device, halved = fine.device, [int(reach > 0.6 * max(fine.reach)) for reach in fine.reach]
    depth, height, width = ((length + h) >> h for length, h in zip(fine.tiling.shape, halved, strict=True))
    tiling = replace(fine.tiling, shape=(depth, height, width))
    costs, weights = device.empty(tiling.size, fine.labels, TILE), device.empty(tiling.size, TILE)
    edges = device.xp.empty(weights.shape, np.uint8)
    source = fine.tiling.layout, *halved, fine.labels, fine.costs, fine.weights, _COST_CAP * max(fine.reach)
    device.run(_coarsen, tiling.size, tiling.layout, *source, costs, weights, edges)
    spacing = tuple(step * 2**h for step, h in zip(fine.spacing, halved, strict=True))
    return Problem(tiling, spacing, costs, weights, edges)


def inherited(solved: State, fine: Problem) -> State:
    """A feasible start, from a state of the coarser problem or of one with the same shape and labels.

    Tiles that one label fills, with idle duals, are settled: they get no slots.
    """
    halved = [int(old < new) for old, new in zip(solved.tiling.shape, fine.tiling.shape, strict=True)]
    device, xp, state = fine.device, fine.device.xp, State(fine)
    source = fine.tiling.layout, solved.tiling.layout, *halved, fine.labels, solved.slots, solved.slot_size, solved.pool
    active = xp.zeros(state.slots.shape, bool)
    device.run(_find_labels, fine.tiling.size, *source, fine.costs, active.view(np.uint8))
    state.slots[...] = xp.where(active, FILLS, ABSENT)
    state.claim(active & (active.sum(axis=1, keepdims=True) > 1))
    device.run(_refine, fine.tiling.size, *source, fine.weights, fine.edges, state.slots, state.slot_size, state.pool)
    return state


def _coarsen(
    tile: int,
    lane: int,
    layout: Ints,
    fine_layout: Ints,
    half_z: int,
    half_y: int,
    half_x: int,
    labels: int,
    fine_costs: Floats,
    fine_weights: Floats,
    cap: float,
    costs: Floats,
    weights: Floats,
    edges: Bytes,
) -> None:
    first_z, first_y, first_x = tile_origin(layout, tile)
    share = 1.0 / (1 << (half_z + half_y + half_x))
    left = (first_x >> ROW_BITS) << half_x
    to_right = 1 if left + 1 < fine_layout[TILES_X] else 0
    for i in range(lane, TILE, STRIDE):
        z, y, column = within_tile(layout[PLANE_BITS], i)
        z, y, x = first_z + z, first_y + y, counting(first_x + column)
        inside = x < (layout[WIDTH] if z < layout[DEPTH] and y < layout[HEIGHT] else 0)
        weight, least = 0.0, 1e30
        for corner in range(1 << (half_z + half_y)):
            first_tile, at = _fine_row(
                fine_layout, (z << half_z) + (corner >> half_y), (y << half_y) + (corner & half_y)
            )
            source = (first_tile + left) * TILE + at
            weight += _merged(fine_weights, source, source + to_right * TILE, half_x, column)
            for label in range(labels):
                source, target = ((first_tile + left) * labels + label) * TILE + at, (tile * labels + label) * TILE + i
                cost = minimum(_merged(fine_costs, source, source + to_right * labels * TILE, half_x, column), cap)
                store(costs, target, cost + load(costs, target) if corner else cost)
        for label in range(tile * labels, (tile + 1) * labels):
            least = minimum(least, load(costs, label * TILE + i))
        for label in range(tile * labels, (tile + 1) * labels):
            store(costs, label * TILE + i, where(inside, share * (load(costs, label * TILE + i) - least), 0))
        store(weights, tile * TILE + i, where(inside, share * weight, 0))
        across = (OPEN_Z if z + 1 < layout[DEPTH] else 0) + (OPEN_Y if y + 1 < layout[HEIGHT] else 0)
        store(edges, tile * TILE + i, where(inside, across + where(x + 1 < layout[WIDTH], OPEN_X, 0), 0))


def _fine_row(layout: Ints, z: int, y: int) -> tuple[int, int]:
    """The first tile that holds a row, or the nearest row that exists, and where the row starts in its tiles."""
    bits, z, y = layout[PLANE_BITS], min(z, layout[DEPTH] - 1), min(y, layout[HEIGHT] - 1)
    first_tile = (((z << bits) >> TILE_BITS) * layout[TILES_Y] + (y >> (bits - ROW_BITS))) * layout[TILES_X]
    return first_tile, ((z << bits) & (TILE - 1)) + ((y << ROW_BITS) & ((1 << bits) - 1))


def _merged(array: Floats, first_row: int, second_row: int, half_x: int, column: int) -> Pack:
    return load_pair_sums(array, first_row, second_row, column) if half_x else load(array, first_row + column)


def _parent(
    layout: Ints, coarse_layout: Ints, half_z: int, half_y: int, half_x: int, tile: int
) -> tuple[int, int, int, int]:
    """The coarse tile that covers a tile, and where the tile starts in it, in fine pixels."""
    z, y, x = tile_coordinates(layout, tile)
    parent = ((z >> half_z) * coarse_layout[TILES_Y] + (y >> half_y)) * coarse_layout[TILES_X] + (x >> half_x)
    bits = layout[PLANE_BITS]
    return parent, (z & half_z) * (TILE >> bits), (y & half_y) << (bits - ROW_BITS), (x & half_x) * ROW


def _covering(
    pool: Floats,
    slot: int,
    is_volume: bool,
    bits: int,
    first_z: int,
    first_y: int,
    first_x: int,
    half_z: int,
    half_y: int,
    half_x: int,
    i: int,
) -> tuple[Pack, Pack, Pack, Pack]:
    """The u and duals of the coarse pixels that cover pixel `i`."""
    z, y, column = within_tile(bits, i)
    at = slot + (((first_z + z) >> half_z) << bits) + (((first_y + y) >> half_y) << ROW_BITS) + (first_x >> 1)
    dual_z = _split(pool, at + DUAL_Z, half_x, column) if is_volume else 0.0
    return (
        _split(pool, at + U, half_x, column),
        dual_z,
        _split(pool, at + DUAL_Y, half_x, column),
        _split(pool, at + DUAL_X, half_x, column),
    )


def _split(array: Floats, start: int, half_x: int, column: int) -> Pack:
    return load_doubled(array, start, column) if half_x else load(array, start + column)


def _find_labels(
    tile: int,
    lane: int,
    layout: Ints,
    coarse_layout: Ints,
    half_z: int,
    half_y: int,
    half_x: int,
    labels: int,
    coarse_slots: Ints,
    coarse_size: int,
    coarse_pool: Floats,
    costs: Floats,
    active: Bytes,
) -> None:
    parent, first_z, first_y, first_x = _parent(layout, coarse_layout, half_z, half_y, half_x, tile)
    for label in range(labels):
        slot = coarse_slots[parent * labels + label]
        if slot == FILLS:
            active[tile * labels + label] = True
        elif slot != ABSENT:
            for i in range(lane, TILE, STRIDE):
                u, z, y, x = _covering(
                    coarse_pool,
                    slot * coarse_size,
                    coarse_size > DUAL_Z,
                    layout[PLANE_BITS],
                    first_z,
                    first_y,
                    first_x,
                    half_z,
                    half_y,
                    half_x,
                    i,
                )
                idle = _IDLE + _IDLE_PER_COST * load(costs, (tile * labels + label) * TILE + i)
                if anywhere((u > 0) | (z * z + y * y + x * x > idle * idle)):
                    active[tile * labels + label] = True
                    break


def _refine(
    tile: int,
    lane: int,
    layout: Ints,
    coarse_layout: Ints,
    half_z: int,
    half_y: int,
    half_x: int,
    labels: int,
    coarse_slots: Ints,
    coarse_size: int,
    coarse_pool: Floats,
    weights: Floats,
    edges: Bytes,
    slots: Ints,
    slot_size: int,
    pool: Floats,
) -> None:
    parent, first_z, first_y, first_x = _parent(layout, coarse_layout, half_z, half_y, half_x, tile)
    for label in range(labels):
        if slots[tile * labels + label] < FIRST_OWN:
            continue
        slot, source = slots[tile * labels + label] * slot_size, coarse_slots[parent * labels + label] * coarse_size
        for i in range(lane, TILE, STRIDE):
            u, z, y, x = _covering(
                coarse_pool,
                source,
                coarse_size > DUAL_Z,
                layout[PLANE_BITS],
                first_z,
                first_y,
                first_x,
                half_z,
                half_y,
                half_x,
                i,
            )
            pixel = tile * TILE + i
            z = where(load_bit(edges, pixel, OPEN_Z), z, 0)
            y = where(load_bit(edges, pixel, OPEN_Y), y, 0)
            x = where(load_bit(edges, pixel, OPEN_X), x, 0)
            shrink = minimum(load(weights, pixel) / sqrt(z * z + y * y + x * x + 1e-30), 1)
            store(pool, slot + U + i, u)
            store(pool, slot + DUAL_X + i, shrink * x)
            store(pool, slot + DUAL_Y + i, shrink * y)
            if slot_size > DUAL_Z:
                store(pool, slot + DUAL_Z + i, shrink * z)
