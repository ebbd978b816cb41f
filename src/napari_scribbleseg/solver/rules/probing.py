"""Measures the rules' terms, and finds the offsets at which couplings are missing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Doubles,
    Floats,
    Ints,
    accumulate,
    anywhere,
    load,
    maximum,
    store,
)
from napari_scribbleseg.solver.rules.couplings import Couplings
from napari_scribbleseg.solver.rules.dilation import dilated
from napari_scribbleseg.solver.rules.fields import Fields, load_field
from napari_scribbleseg.solver.rules.neighbourhood import PROBES
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.tiles import PLANE_BITS, TILE, Tiling, tile_origin, within_tile

_NOISE = 1e-5
# The columns of a suspect: a tile in which a rule may be broken.
_TILE, _SOURCE, _TARGET, _FIRST_COUPLING, _END_COUPLING, _FIRST_PROBE, _END_PROBE, _COLUMNS = range(8)
# The columns of its sums, which one gain for each probe follows.
_BREACH, _PRESSED_BREACH, _MULTIPLIERS, _WORK, _GAINS = range(5)
_SUMS = _GAINS + PROBES


class Findings(NamedTuple):
    """Sums over pixels, for each tile and rule that may be in breach.

    A *breach* is ``max(0, U(x - z) + V(x) - 1)`` at the worst offset z that was tried.
    """

    tiles: Ints
    rules: Ints
    breaches: Doubles
    pressed_breaches: Doubles
    """Each breach times its pixel's multipliers."""
    multipliers: Doubles
    work: Doubles
    """Each multiplier times its own ``U(x - z) + V(x) - 1``."""
    offsets: Ints
    """The offset that would cover most of the breaches that no coupling covers."""
    gains: Doubles
    """How much it would cover."""


class Prober:
    """Tries all the offsets of small sets, and a fresh sample of those of large ones each time."""

    def __init__(self, terms: Terms, fields: Fields, tiling: Tiling) -> None:
        self._terms, self._fields, self._tiling, self._draw = terms, fields, tiling, 0
        self._between_tiles = [reach.between_tiles(np.array(tiling.sides)) for reach in terms.neighbourhoods]

    def probe(self, couplings: Couplings) -> Findings:
        """Look at the fields as they are now."""
        terms, device, xp = self._terms, self._tiling.device, self._tiling.device.xp
        self._draw += 1
        probes = [reach.probes(self._draw) for reach in terms.neighbourhoods]
        starts, offsets = np.cumsum([0, *map(len, probes)]), np.concatenate(probes)
        suspected = self._suspected()
        suspected[couplings.tiles, couplings.rules] = True
        tiles, rules = np.nonzero(suspected)
        keys = couplings.tiles * len(terms.rules) + couplings.rules
        coupled = [np.searchsorted(keys, tiles * len(terms.rules) + rules, side) for side in ("left", "right")]
        first_probes, end_probes = starts[terms.kinds[rules]], starts[terms.kinds[rules] + 1]
        suspects = np.stack(
            [tiles, terms.sources[rules], terms.targets[rules], *coupled, first_probes, end_probes], axis=1
        )
        sums = xp.zeros((len(tiles), _SUMS), np.float64)
        device.run(
            _probe,
            len(tiles),
            xp.asarray(suspects),
            self._tiling.layout,
            self._fields.volumes,
            couplings.device_offsets,
            couplings.multipliers,
            xp.asarray(np.ascontiguousarray(offsets)),
            device.empty(len(tiles), 2, TILE),
            sums,
        )
        best, gains = device.to_host(sums[:, _GAINS:].argmax(axis=1)), device.to_host(sums[:, _GAINS:].max(axis=1))
        breaches, pressed, multipliers, work = device.to_host(sums[:, :_GAINS]).T
        gains[gains < _NOISE] = 0
        return Findings(tiles, rules, breaches, pressed, multipliers, work, offsets[first_probes + best], gains)

    def missed_breaches(self, findings: Findings) -> Doubles:
        """For each rule, what all its offsets add to the breaches of those that were tried."""
        terms, device, volumes = self._terms, self._tiling.device, self._fields.volumes
        tried, missed = np.bincount(findings.rules, findings.breaches, len(terms.rules)), np.zeros(len(terms.rules))
        is_sampled = np.array([len(reach.offsets) > PROBES for reach in terms.neighbourhoods])
        for rules, near in terms.reached(device, volumes.__getitem__, np.flatnonzero(is_sampled[terms.kinds])):
            for rule in rules:
                breaches = device.xp.maximum(near + volumes[terms.targets[rule]] - 1, 0)
                missed[rule] = max(float(breaches.sum(dtype=np.float64)) - tried[rule], 0)
        return missed

    def _suspected(self) -> NDArray[np.bool_]:
        """By tile and rule, whether the fields are high enough nearby for a breach."""
        terms, device, peaks = self._terms, self._tiling.device, self._fields.peaks()
        grids = peaks.reshape(-1, *self._tiling.counts)
        near = np.stack([device.to_host(dilated(device, grids, reach)) for reach in self._between_tiles])
        highest = near[terms.kinds, terms.sources].reshape(len(terms.rules), -1) + device.to_host(peaks)[terms.targets]
        return np.ascontiguousarray(highest.T > 1 + _NOISE)


def _probe(
    item: int,
    lane: int,
    suspects: Ints,
    layout: Ints,
    fields: Floats,
    offsets: Ints,
    multipliers: Floats,
    probes: Ints,
    scratch: Floats,
    sums: Doubles,
) -> None:
    suspect, bits = item * _COLUMNS, layout[PLANE_BITS]
    first_z, first_y, first_x = tile_origin(layout, suspects[suspect + _TILE])
    source, target = suspects[suspect + _SOURCE], suspects[suspect + _TARGET]
    first, end = suspects[suspect + _FIRST_COUPLING], suspects[suspect + _END_COUPLING]
    first_probe, end_probe = suspects[suspect + _FIRST_PROBE], suspects[suspect + _END_PROBE]
    covered, highest = 2 * item * TILE, (2 * item + 1) * TILE
    work = 0.0
    for i in range(lane, TILE, STRIDE):
        z, y, x = within_tile(bits, i)
        z, y, x = first_z + z, first_y + y, first_x + x
        room = 1 - load_field(layout, fields, target, z, y, x)
        most = room
        for c in range(first, end):
            near = load_field(
                layout, fields, source, z - offsets[3 * c], y - offsets[3 * c + 1], x - offsets[3 * c + 2]
            )
            work += load(multipliers, c * TILE + i) * (near - room)
            most = maximum(most, near)
        store(scratch, covered + i, most)
        store(scratch, highest + i, most)
    for p in range(first_probe, end_probe):
        gain = 0.0
        for i in range(lane, TILE, STRIDE):
            if anywhere(load(scratch, covered + i) < 1):
                z, y, x = within_tile(bits, i)
                near = load_field(
                    layout,
                    fields,
                    source,
                    first_z + z - probes[3 * p],
                    first_y + y - probes[3 * p + 1],
                    first_x + x - probes[3 * p + 2],
                )
                gain += maximum(near - load(scratch, covered + i), 0)
                store(scratch, highest + i, maximum(load(scratch, highest + i), near))
        accumulate(sums, item * _SUMS + _GAINS + p - first_probe, gain)
    breaches, pressed, total = 0.0, 0.0, 0.0
    for i in range(lane, TILE, STRIDE):
        z, y, x = within_tile(bits, i)
        breach = load(scratch, highest + i) - (
            1 - load_field(layout, fields, target, first_z + z, first_y + y, first_x + x)
        )
        breaches += breach
        for c in range(first, end):
            pressed += breach * load(multipliers, c * TILE + i)
            total += load(multipliers, c * TILE + i)
    accumulate(sums, item * _SUMS + _BREACH, breaches)
    accumulate(sums, item * _SUMS + _PRESSED_BREACH, pressed)
    accumulate(sums, item * _SUMS + _MULTIPLIERS, total)
    accumulate(sums, item * _SUMS + _WORK, work)
