"""The multipliers' half of an iteration: they rise where rules are broken, and press on the costs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import (
    ROW,
    STRIDE,
    Bytes,
    Doubles,
    Floats,
    Ints,
    Pack,
    anywhere,
    load,
    maximum,
    store,
    where,
)
from napari_scribbleseg.solver.potts.iteration import RELAXATION, relaxed
from napari_scribbleseg.solver.potts.state import AHEAD, FIRST_OWN, State
from napari_scribbleseg.solver.rules.couplings import Couplings
from napari_scribbleseg.solver.rules.dilation import load_shifted
from napari_scribbleseg.solver.rules.fields import MEMBERS, SIZE, Fields, counts, load_field, store_field
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.tiles import PLANE_BITS, ROW_BITS, TILE, tile_origin, within_tile

_SHARING = 0.75  # A bundle of n couplings takes steps n to this power shorter, or the primal steps would have to be.
# Four tables, in which a row's range ends where that of the next row starts:
# tiles, their bundles (the couplings of one rule), their nodes (one field), and the nodes' ends of couplings.
_COLUMNS = 4
_TILE, _FIRST_BUNDLE, _FIRST_NODE = range(3)
_FIRST_COUPLING, _SOURCE, _TARGET = range(3)
_FIELD, _FIRST_END = range(2)
_COUPLING, _SHIFT_Z, _SHIFT_Y, _SHIFT_X = range(4)
_SUM_FIELDS, _ASCEND, _PRESS = range(3)


class Pressure:
    """Keeps `costs` at `base` plus the multipliers of some couplings, in the tiles that those touch."""

    def __init__(
        self,
        couplings: Couplings,
        terms: Terms,
        rule_steps: Doubles,
        fields: Fields,
        state: State,
        base: Floats,
        costs: Floats,
    ) -> None:
        self._state, self._fields, self._multipliers = state, fields, couplings.multipliers
        xp, count = state.device.xp, len(couplings.tiles)
        numbers, source_tiles, shifts = couplings.source_tiles()
        end_tiles = np.r_[couplings.tiles, source_tiles]
        end_fields = np.r_[terms.targets[couplings.rules], terms.sources[couplings.rules[numbers]]]
        order = np.lexsort((end_fields, end_tiles))
        ends = np.column_stack([np.r_[np.arange(count), numbers], np.r_[0 * couplings.offsets, shifts]])[order]
        nodes = _starts(end_tiles[order], end_fields[order])
        bundles = _starts(couplings.tiles, couplings.rules)
        node_tiles, rules = end_tiles[order[nodes[:-1]]], couplings.rules[bundles[:-1]]
        tiles = np.unique(node_tiles)
        beyond = np.r_[tiles, state.tiling.size]
        first_bundles = np.searchsorted(couplings.tiles[bundles[:-1]], beyond)
        tables = [
            _table(beyond, first_bundles, np.searchsorted(node_tiles, beyond)),
            _table(bundles, terms.sources[rules], terms.targets[rules]),
            _table(end_fields[order[nodes[:-1]]], nodes),
            np.ascontiguousarray(ends),
        ]
        self._tables = [xp.asarray(table) for table in tables]
        penalties = np.minimum(terms.penalties[rules], 1e30)
        steps = rule_steps[rules] / np.diff(bundles) ** _SHARING
        self._steps = xp.asarray(np.repeat(steps, np.diff(bundles)), np.float32)
        self._ascent = (
            couplings.device_offsets,
            self._steps,
            xp.asarray(penalties, np.float32),
            state.device.empty(count, TILE),
        )
        self._base, self._costs, self._count = base, costs, len(tiles)
        self.tiles: NDArray[Any] = xp.asarray(np.bincount(tiles, minlength=state.tiling.size) > 0)
        """Whether each tile is touched."""

    def shorten(self, primal_steps: Floats) -> None:
        """Make the primal steps short enough for the multipliers' steps. This overwrites the costs."""
        steps = self._state.device.xp.repeat(self._steps, TILE)
        self._state.device.run(
            _shorten,
            self._count,
            *self._tables,
            *self._fields.arguments[:4],
            self._state.slots,
            steps,
            self._costs,
            primal_steps,
        )

    def press(self) -> None:
        """Bring the costs up to date."""
        self._run(_PRESS, self.tiles, 1.0)

    def step(self, working: NDArray[Any], *, last: bool) -> None:
        """Move the working tiles' multipliers after a primal step, and their costs. The `last` step is a plain one."""
        self._run(_SUM_FIELDS, working, 1.0 if last else RELAXATION)

    def _run(self, first_stage: int, working: NDArray[Any], relaxation: float) -> None:
        state = self._state
        state.device.run(
            _step,
            self._count,
            first_stage,
            working.view(np.uint8),
            *self._tables,
            *self._fields.arguments,
            state.slots,
            state.slot_size,
            state.pool,
            *self._ascent,
            relaxation,
            self._multipliers,
            self._base,
            self._costs,
            phases=_PRESS + 1 - first_stage,
        )


def _starts(major: Ints, minor: Ints) -> Ints:
    """Where each run of equal pairs starts, and where the last one ends."""
    changes = (np.diff(major, prepend=-1, append=-2) != 0) | (np.diff(minor, prepend=-1, append=-1) != 0)
    return np.flatnonzero(changes)


def _table(*columns: Any) -> Ints:
    table = np.zeros((max(map(len, columns)), _COLUMNS), np.int64)
    for number, column in enumerate(columns):
        table[: len(column), number] = column
    return table


def _span(table: Ints, row: int, column: int) -> tuple[int, int]:
    return table[row * _COLUMNS + column], table[(row + 1) * _COLUMNS + column]


def _step(
    phase: int,
    item: int,
    lane: int,
    first_stage: int,
    working: Bytes,
    tiles: Ints,
    bundles: Ints,
    nodes: Ints,
    ends: Ints,
    layout: Ints,
    labels: int,
    table: Ints,
    counted: Bytes,
    fields: Floats,
    slots: Ints,
    slot_size: int,
    pool: Floats,
    offsets: Ints,
    steps: Floats,
    penalties: Floats,
    trials: Floats,
    relaxation: float,
    multipliers: Floats,
    base: Floats,
    costs: Floats,
) -> None:
    tile, stage = tiles[item * _COLUMNS + _TILE], first_stage + phase
    if not working[tile]:
        return
    first_node, end_node = _span(tiles, item, _FIRST_NODE)
    if stage == _SUM_FIELDS:
        for node in range(first_node, end_node):
            store_field(
                layout,
                labels,
                table,
                counted,
                fields,
                slots,
                slot_size,
                pool,
                AHEAD,
                nodes[node * _COLUMNS + _FIELD],
                tile,
                lane,
            )
    elif stage == _ASCEND:
        first_z, first_y, first_x = tile_origin(layout, tile)
        first_bundle, end_bundle = _span(tiles, item, _FIRST_BUNDLE)
        for bundle in range(first_bundle, end_bundle):
            first, end = _span(bundles, bundle, _FIRST_COUPLING)
            source, target = bundles[bundle * _COLUMNS + _SOURCE], bundles[bundle * _COLUMNS + _TARGET]
            for i in range(lane, TILE, STRIDE):
                z, y, x = within_tile(layout[PLANE_BITS], i)
                z, y, x = first_z + z, first_y + y, first_x + x
                room, total = 1 - load_field(layout, fields, target, z, y, x), 0.0
                for c in range(first, end):
                    near = load_field(
                        layout, fields, source, z - offsets[3 * c], y - offsets[3 * c + 1], x - offsets[3 * c + 2]
                    )
                    trial = maximum(load(multipliers, c * TILE + i) + steps[c] * (near - room), 0)
                    store(trials, c * TILE + i, trial)
                    total += trial
                level = _level(trials, first, end, total, penalties[bundle], i)
                for c in range(first, end):
                    projected = maximum(load(trials, c * TILE + i) - level, 0)
                    store(multipliers, c * TILE + i, relaxed(load(multipliers, c * TILE + i), projected, relaxation))
    else:
        for label in range(tile * labels, (tile + 1) * labels):
            for i in range(lane, TILE, STRIDE):
                store(costs, label * TILE + i, load(base, label * TILE + i))
        for node in range(first_node, end_node):
            _add_ends(nodes, ends, layout, labels, table, counted, multipliers, 1.0, costs, node, tile, lane)


def _level(trials: Floats, first: int, end: int, total: Pack, penalty: float, i: int) -> Pack:
    """The least level from 0 up, above which the trials sum to at most the penalty (Michelot's method)."""
    level, excess = 0.0, total - penalty
    for _ in range(first, end):
        if not anywhere(excess > 1e-6 * penalty):
            break
        count = 0.0
        for c in range(first, end):
            count += where(load(trials, c * TILE + i) > level, 1, 0)
        level += where(excess > 1e-6 * penalty, excess / count, 0)
        excess = -penalty
        for c in range(first, end):
            excess += maximum(load(trials, c * TILE + i) - level, 0)
    return level


def _add_ends(
    nodes: Ints,
    ends: Ints,
    layout: Ints,
    labels: int,
    table: Ints,
    counted: Bytes,
    values: Floats,
    factor: float,
    costs: Floats,
    node: int,
    tile: int,
    lane: int,
) -> None:
    """Add the values of all couplings that end in a node to the costs of its field's labels."""
    first_z, first_y, first_x = tile_origin(layout, tile)
    first, end = _span(nodes, node, _FIRST_END)
    field, bits = nodes[node * _COLUMNS + _FIELD], layout[PLANE_BITS]
    row, depth, height = field * (MEMBERS + labels), TILE >> bits, 1 << (bits - ROW_BITS)
    for i in range(lane, TILE, STRIDE):
        z, y, x = within_tile(bits, i)
        total = 0.0
        for at in range(first * _COLUMNS, end * _COLUMNS, _COLUMNS):
            total += load_shifted(
                values,
                ends[at + _COUPLING],
                depth,
                height,
                ROW,
                z + ends[at + _SHIFT_Z],
                y + ends[at + _SHIFT_Y],
                x + ends[at + _SHIFT_X],
            )
        total = where(
            counts(layout, labels, table, counted, field, first_z + z, first_y + y, first_x + x), factor * total, 0
        )
        for member in range(row + MEMBERS, row + MEMBERS + table[row + SIZE]):
            place = (tile * labels + table[member]) * TILE + i
            store(costs, place, load(costs, place) + total)


def _shorten(
    item: int,
    lane: int,
    tiles: Ints,
    bundles: Ints,
    nodes: Ints,
    ends: Ints,
    layout: Ints,
    labels: int,
    table: Ints,
    counted: Bytes,
    slots: Ints,
    steps: Floats,
    scratch: Floats,
    primal_steps: Floats,
) -> None:
    """By Gershgorin's bound, each end stiffens a label by twice its step times the active labels in its field."""
    tile = tiles[item * _COLUMNS + _TILE]
    for label in range(tile * labels, (tile + 1) * labels):
        for i in range(lane, TILE, STRIDE):
            store(scratch, label * TILE + i, 0.0)
    first_node, end_node = _span(tiles, item, _FIRST_NODE)
    for node in range(first_node, end_node):
        row, factor = nodes[node * _COLUMNS + _FIELD] * (MEMBERS + labels), 0.0
        for member in range(row + MEMBERS, row + MEMBERS + table[row + SIZE]):
            factor += 2.0 if slots[tile * labels + table[member]] >= FIRST_OWN else 0.0
        _add_ends(nodes, ends, layout, labels, table, counted, steps, factor, scratch, node, tile, lane)
    for i in range(lane, TILE, STRIDE):
        stiffness = 0.0
        for label in range(tile * labels, (tile + 1) * labels):
            if slots[label] >= FIRST_OWN:
                stiffness = maximum(stiffness, load(scratch, label * TILE + i))
        store(primal_steps, tile * TILE + i, 1 / (1 / load(primal_steps, tile * TILE + i) + stiffness))
