"""The set of offsets that a rule reaches."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_scribbleseg.solver.kernels.lanes import Doubles, Ints
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.rules.rule import MOST_OFFSETS, Rule

PROBES = 128
_LOCAL_REACH = 4
_RIM = 1 + 1e-6  # A distance that is a whole number of pixels stays one in any unit.


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Offsets (z, y, x), one a row, in C order and without zero."""

    offsets: Ints

    @classmethod
    def of(cls, rule: Rule, region: Region) -> "Neighbourhood":
        """The rule's offsets that fit in the region."""
        lengths = np.array([piece.stop - piece.start for piece in region.box])
        offsets = _offsets(rule, np.array(region.steps), lengths, region.axes)
        offsets = offsets[offsets.any(axis=1) & (abs(offsets) < lengths).all(axis=1)]
        if rule.sample is not None and rule.sample < len(offsets):
            offsets = np.random.default_rng(0).choice(offsets, rule.sample, replace=False)
        return cls.containing(np.pad(offsets[:, region.axes], [(0, 0), (3 - len(region.axes), 0)]))

    @classmethod
    def containing(cls, offsets: Ints) -> "Neighbourhood":
        """From offsets in any order, perhaps with repeats."""
        reach = abs(offsets).max(axis=0, initial=0)
        keys = np.unique(np.ravel_multi_index(tuple((offsets + reach).T), 2 * reach + 1))
        return cls(np.stack(np.unravel_index(keys, 2 * reach + 1), axis=1) - reach)

    @cached_property
    def mirrored(self) -> "Neighbourhood":
        """The opposite offsets."""
        return Neighbourhood(-self.offsets[::-1])

    @cached_property
    def margins(self) -> tuple[Ints, Ints]:
        """Along each axis, how far the offsets reach forwards and backwards."""
        return self.offsets.max(axis=0, initial=0), -self.offsets.min(axis=0, initial=0)

    def divided(self, factors: Ints) -> "Neighbourhood":
        """The offsets that are whole numbers of larger pixels. None of a set that is quickly solved as it is."""
        is_far = abs(self.offsets).max(initial=0) > _LOCAL_REACH
        return Neighbourhood(self.offsets[is_far & (self.offsets % factors == 0).all(axis=1)] // factors)

    def between_tiles(self, sides: Ints) -> "Neighbourhood":
        """The offsets from a tile to all those that its pixels may reach, itself included."""
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * (sides - 1) * self.offsets.any(axis=0)
        low = Neighbourhood.containing(self.offsets // sides).offsets
        return Neighbourhood.containing((low[:, None] + np.sign(corners)).reshape(-1, 3))

    @cached_property
    def runs(self) -> tuple[int, Ints, Ints]:
        """The axis along which the offsets form the fewest unbroken runs, and their first offsets and lengths."""
        return min(map(self._runs_along, (2, 1, 0)), key=lambda runs: len(runs[1]))

    def probes(self, draw: int) -> Ints:
        """All offsets if there are at most `PROBES`, or else so many, and others at each draw."""
        if len(self.offsets) <= PROBES:
            return self.offsets
        quantiles = (np.arange(PROBES) + draw * (5**0.5 - 1) / 2 % 1) / PROBES
        return self.offsets.take(np.unique(np.searchsorted(self._odds, quantiles * self._odds[-1])), axis=0)

    @cached_property
    def _odds(self) -> Doubles:
        """Cumulative. Most go to the rim, where a rule binds, and the rest evenly to all scales."""
        reach = abs(self.offsets).max(axis=0)
        keys = np.ravel_multi_index(tuple((self.offsets + reach + 1).T), 2 * reach + 3)
        strides = np.array([math.prod(2 * reach[axis + 1 :] + 3) for axis in np.flatnonzero(reach)])
        rim = ~np.isin(keys[:, None] + np.r_[strides, -strides], keys).all(axis=1)
        near = np.linalg.norm(self.offsets, axis=1) ** -float(len(strides))
        share = min(0.6, rim.sum() / PROBES)
        return np.cumsum(share * rim / rim.sum() + (1 - share) * near / near.sum())

    def _runs_along(self, axis: int) -> tuple[int, Ints, Ints]:
        others = [other for other in range(3) if other != axis]
        offsets = self.offsets[np.lexsort(self.offsets.T[[axis, *others]])]
        starts = np.flatnonzero(np.r_[len(offsets) > 0, (np.diff(offsets, axis=0) != np.eye(3)[axis]).any(axis=1)])
        return axis, offsets[starts], np.diff(np.r_[starts, len(offsets)])


def _offsets(rule: Rule, steps: Doubles, lengths: Ints, axes: tuple[int, ...]) -> Ints:
    """In the user's axes."""
    offsets: Ints
    if rule.footprint is not None:
        footprint = np.array(rule.footprint)
        _check_axes("footprint", footprint.ndim, len(steps))
        offsets = np.argwhere(footprint) - np.array(footprint.shape) // 2
    elif rule.direction is not None:
        _check_axes("direction", len(rule.direction), len(steps))
        step = np.divide(rule.direction, np.abs(rule.direction).max())
        count = 1 if rule.within is None else _pixels(rule.within, float(np.linalg.norm(step * steps)), lengths.max())
        offsets = np.rint(np.arange(1, count + 1)[:, None] * step).astype(np.int64)
    elif rule.within is None:
        offsets = _box(np.minimum(lengths - 1, 1))
    else:
        _pixels(rule.within, min(steps[list(axes)], default=rule.within), 1)
        box = _box(np.minimum(rule.within * _RIM / steps, lengths - 1).astype(np.int64))
        offsets = box[np.linalg.norm(box * (steps / rule.within), axis=1) <= _RIM]
    return offsets


def _check_axes(name: str, given: int, wanted: int) -> None:
    if given != wanted:
        raise ValueError(f"The {name} has {given} axes, but the image has {wanted}. Give one for each.")


def _pixels(distance: float, step: float, most: int) -> int:
    if distance * _RIM < step:
        raise ValueError(
            f"The distance of {distance:g} holds no neighbour: the nearest pixel is {step:g} away. "
            "Give it in the units of the spacing."
        )
    return int(min(distance * _RIM / step, most))


def _box(reach: Ints) -> Ints:
    if math.prod((2 * reach + 1).tolist()) > MOST_OFFSETS:
        raise ValueError(
            f"The set reaches {reach.tolist()} pixels each way, and the limit is a box of {MOST_OFFSETS:,} pixels. "
            "Give a shorter distance, in the units of the spacing."
        )
    offsets: Ints = np.argwhere(np.ones(2 * reach + 1, bool)) - reach
    return offsets
