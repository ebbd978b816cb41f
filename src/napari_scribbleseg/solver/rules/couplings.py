"""The few constraints of the rules that matter, with their multipliers.

A rule's term at x is the largest of ``μ_z (U(x - z) + V(x) - 1)`` summed over offsets z, for multipliers μ ≥ 0 that sum
to at most the penalty. The paper keeps a μ for every pixel and offset. Nearly all of them are 0, so a *coupling* holds
those of one tile, rule and offset, and exists only while it is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_scribbleseg.solver.kernels.lanes import Floats, Ints
from napari_scribbleseg.solver.tiles import TILE, Tiling

_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


@dataclass(frozen=True, eq=False)
class Couplings:
    """Sorted by tile, then rule. The multipliers are on the device, and the rest on the host."""

    tiling: Tiling
    tiles: Ints
    rules: Ints
    offsets: Ints
    multipliers: Floats

    @classmethod
    def none(cls, tiling: Tiling) -> "Couplings":
        """No couplings."""
        return cls(
            tiling,
            np.empty(0, np.int64),
            np.empty(0, np.int64),
            np.empty((0, 3), np.int64),
            tiling.device.empty(0, TILE),
        )

    @cached_property
    def device_offsets(self) -> Ints:
        """The offsets, for kernels."""
        offsets: Ints = self.tiling.device.xp.asarray(np.ascontiguousarray(self.offsets))
        return offsets

    def renewed(self, tiles: Ints, rules: Ints, offsets: Ints) -> "Couplings":
        """With these new ones, and without those whose multipliers are all 0."""
        device, xp = self.tiling.device, self.tiling.device.xp
        kept = np.flatnonzero(device.to_host(xp.any(self.multipliers > 0, axis=1)))
        tiles, rules, offsets = (
            np.r_[self.tiles[kept], tiles],
            np.r_[self.rules[kept], rules],
            np.r_[self.offsets[kept], offsets],
        )
        order = np.lexsort((rules, tiles))
        multipliers = device.empty(len(order), TILE)
        multipliers[:] = 0
        multipliers[xp.asarray(np.argsort(order)[: len(kept)])] = self.multipliers[xp.asarray(kept)]
        return Couplings(self.tiling, tiles[order], rules[order], offsets[order], multipliers)

    def refined(self, fine: Tiling, factors: Ints) -> "Couplings":
        """The same constraints on pixels that are smaller by these factors."""
        xp, corners = fine.device.xp, _CORNERS[(factors > _CORNERS).all(axis=1)]
        places = self._places[:, None] * factors + corners
        parents, corner = np.nonzero((places < fine.counts).all(axis=2))
        tiles = np.ravel_multi_index(tuple(places[parents, corner].T), fine.counts)
        order = np.lexsort((self.rules[parents], tiles))
        parents, corner = parents[order], corner[order]
        pixels = (corners[:, None] * fine.sides + np.argwhere(np.ones(fine.sides))) // factors
        covering = xp.asarray(np.ravel_multi_index(tuple(np.moveaxis(pixels, -1, 0)), fine.sides))
        multipliers = self.multipliers.take(xp.asarray(parents * TILE)[:, None] + covering[xp.asarray(corner)])
        return Couplings(fine, tiles[order], self.rules[parents], self.offsets[parents] * factors, multipliers)

    def source_tiles(self) -> tuple[Ints, Ints, Ints]:
        """Each overlap of a coupling's sources with a tile.

        Returns the coupling, the tile, and the shift from a pixel's place in that tile to its multiplier's place.
        """
        sides = np.array(self.tiling.sides)
        first, rest = np.divmod(self._places * sides - self.offsets, sides)
        corners = _CORNERS[(np.minimum(sides, 2) > _CORNERS).all(axis=1)]
        places = first[:, None] + corners
        overlaps = ((places >= 0) & (places < self.tiling.counts) & (corners <= rest[:, None])).all(axis=2)
        couplings, corner = np.nonzero(overlaps)
        tiles = np.ravel_multi_index(tuple(places[couplings, corner].T), self.tiling.counts)
        return couplings, tiles, corners[corner] * sides - rest[couplings]

    @property
    def _places(self) -> Ints:
        return np.stack(np.unravel_index(self.tiles, self.tiling.counts), axis=1)
