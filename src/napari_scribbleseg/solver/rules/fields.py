"""The sum of u over each group of labels that a rule names, as plain volumes that can be read at any offset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Bytes,
    Floats,
    Ints,
    Mask,
    Pack,
    load,
    load_some,
    store_some,
    where,
)
from napari_scribbleseg.solver.potts.state import State, U
from napari_scribbleseg.solver.rules.dilation import load_shifted
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.tiles import DEPTH, HEIGHT, PLANE_BITS, TILE, WIDTH, in_volume, tile_origin, within_tile

# The values of a volume that says which rules count at each pixel.
NO_RULES, SOFT_RULES, ALL_RULES = range(3)
# A row of `Fields.table` holds the least of those values at which the field counts, its size, and its labels.
_LEVEL, SIZE, MEMBERS = range(3)


class Fields:
    """Volumes that follow a state. They are 0 where their rules do not count."""

    def __init__(self, terms: Terms, state: State, counted: Bytes) -> None:
        xp, self._state, self._members = state.device.xp, state, terms.members
        self.counted = counted
        self.volumes = state.device.empty(len(terms.members), *state.tiling.shape)
        levels = np.where(terms.hard_fields, ALL_RULES, SOFT_RULES)
        labels = np.argsort(~terms.members, axis=1, kind="stable")
        self.table: Ints = xp.asarray(np.column_stack([levels, terms.members.sum(axis=1), labels]).copy(), np.int64)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What kernels take as ``layout, labels, table, counted, fields``."""
        return self._state.tiling.layout, self._members.shape[1], self.table, self.counted, self.volumes

    def update(self, changed: NDArray[Any]) -> None:
        """Sum u again in some tiles."""
        state = self._state
        arguments = changed.view(np.uint8), len(self.volumes), *self.arguments, state.slots, state.slot_size, state.pool
        state.device.run(_update, state.tiling.size, *arguments)

    def peaks(self) -> Floats:
        """By field and tile, a value that the field does not exceed there."""
        state, xp = self._state, self._state.device.xp
        by_label = state.pool[: state.used, U : U + TILE].max(axis=1)[state.slots]
        peaks: Floats = xp.minimum(xp.stack([by_label[:, np.flatnonzero(row)].sum(axis=1) for row in self._members]), 1)
        return peaks


def load_field(layout: Ints, fields: Floats, field: int, z: int, y: int, x: int) -> Pack:
    """A field's values from a place on, which may lie outside the volume."""
    return load_shifted(fields, field, layout[DEPTH], layout[HEIGHT], layout[WIDTH], z, y, x)


def counts(layout: Ints, labels: int, table: Ints, counted: Bytes, field: int, z: int, y: int, x: int) -> Mask:
    """Where the field's rules count."""
    at, count = in_volume(layout, z, y, x)
    return load_some(counted, at, count) >= table[field * (MEMBERS + labels) + _LEVEL]


def store_field(
    layout: Ints,
    labels: int,
    table: Ints,
    counted: Bytes,
    fields: Floats,
    slots: Ints,
    slot_size: int,
    pool: Floats,
    part: int,
    field: int,
    tile: int,
    lane: int,
) -> None:
    """Sum one part of the members' slots, U or AHEAD, into a tile of the field."""
    first_z, first_y, first_x = tile_origin(layout, tile)
    row, start = field * (MEMBERS + labels), field * layout[DEPTH] * layout[HEIGHT] * layout[WIDTH]
    for i in range(lane, TILE, STRIDE):
        total = 0.0
        for member in range(row + MEMBERS, row + MEMBERS + table[row + SIZE]):
            total += load(pool, slots[tile * labels + table[member]] * slot_size + part + i)
        z, y, x = within_tile(layout[PLANE_BITS], i)
        z, y, x = first_z + z, first_y + y, first_x + x
        at, count = in_volume(layout, z, y, x)
        store_some(fields, start + at, count, where(counts(layout, labels, table, counted, field, z, y, x), total, 0))


def _update(
    tile: int,
    lane: int,
    changed: Bytes,
    count: int,
    layout: Ints,
    labels: int,
    table: Ints,
    counted: Bytes,
    fields: Floats,
    slots: Ints,
    slot_size: int,
    pool: Floats,
) -> None:
    for field in range(count if changed[tile] else 0):
        store_field(layout, labels, table, counted, fields, slots, slot_size, pool, U, field, tile, lane)
