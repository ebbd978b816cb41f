"""What the rules say about whole labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Ints, Shorts
from napari_scribbleseg.solver.rules.terms import Terms


@dataclass(frozen=True, eq=False)
class Labelled:
    """A volume of label indices, of which only the `present` pixels count."""

    device: Device
    terms: Terms
    indices: Shorts
    present: NDArray[Any]

    def breaking(self, rules: Ints, *, sources: bool) -> NDArray[Any]:
        """Whether each pixel breaks one of the rules as its `avoid`, or else as its `label`."""
        found: NDArray[Any] = self.device.xp.zeros(self.indices.shape, bool)
        for _, members, near in self._reached(rules, backwards=sources):
            found |= near & self._among(members.any(axis=0))
        return found

    def violations(self) -> dict[int, Ints]:
        """By the number of each broken rule, the flat places of the pixels of `avoid` that break it."""
        found: dict[int, Ints] = {}
        for rules, members, near in self._reached(np.arange(len(self.terms.rules)), backwards=False):
            places = self.device.xp.flatnonzero(near & self._among(members.any(axis=0)))
            places, labels = self.device.to_host(places), self.device.to_host(self.indices.take(places))
            found |= {rule: places[row[labels]] for rule, row in zip(rules.tolist(), members, strict=True)}
        return {rule: found[rule] for rule in sorted(found) if found[rule].size}

    def conflicts(self, weights: NDArray[Any], chosen: NDArray[Any] | EllipsisType = ...) -> Floats:
        """By label and chosen pixel, the summed weights of the rules that the label would break there."""
        total: Floats = self.device.xp.zeros((self.terms.members.shape[1], *self.indices[chosen].shape), np.float32)
        for backwards in False, True:
            for rules, members, near in self._reached(np.flatnonzero(weights), backwards=backwards):
                is_near, by_label = near[chosen].astype(np.float32), weights[rules].astype(np.float32) @ members
                for label in np.flatnonzero(by_label):
                    total[label] += is_near if by_label[label] == 1 else by_label[label] * is_near
        return total

    def _among(self, labels: ArrayLike) -> NDArray[Any]:
        found: NDArray[Any] = self.device.xp.zeros(self.indices.shape, bool)
        for label in np.flatnonzero(labels).tolist():
            found |= self.indices == label
        found &= self.present
        return found

    def _reached(self, rules: Ints, *, backwards: bool) -> Iterator[tuple[Ints, NDArray[np.bool_], NDArray[Any]]]:
        """Rules that share one side, the members of their other sides, and the pixels that the first side reaches."""
        members, others = self.terms.members, self.terms.sources if backwards else self.terms.targets
        for shared, near in self.terms.reached(
            self.device, lambda field: self._among(members[field]), rules, backwards=backwards
        ):
            yield shared, members[others[shared]], near > 0
