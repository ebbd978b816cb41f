"""Probabilities and confidence, from the costs and the labels that were chosen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Ints, Shorts
from napari_scribbleseg.solver.potts.problem import FREE
from napari_scribbleseg.solver.region import Region

_TIE_BREAK = 1e-3


@dataclass(frozen=True, eq=False)
class Posterior:
    """Keeps volumes on their device until they are asked for."""

    device: Device
    region: Region
    term: DataTerm
    constraints: Shorts
    indices: Shorts
    ascending: Ints
    """The label indices in the order of their ids."""

    def probabilities(self) -> Floats:
        """The softmax of the costs, in the user's shape."""
        xp = self.device.xp
        odds = xp.stack([xp.where(self.indices == index, np.float32(1), rival) for index, rival in self._rivals()])
        odds /= odds.sum(axis=0)
        return self.region.expand(self.device.to_host(odds))

    def confidence(self) -> Floats:
        """The lead of the chosen label's probability over the next, in the user's shape."""
        xp = self.device.xp
        strongest, total = xp.zeros((2, *self.indices.shape), np.float32)
        for _, rival in self._rivals():
            xp.maximum(strongest, rival, out=strongest)
            total += rival
        return self.region.expand(self.device.to_host((1 - strongest) / (1 + total)))

    def _rivals(self) -> Iterator[tuple[int, Floats]]:
        """Each label's odds against the chosen one, and 0 where it is the chosen one.

        Where smoothness overruled the costs, the chosen label ties with the cheapest. Strokes are certain.
        """
        xp, costs = self.device.xp, self.term.costs
        least, is_free = costs.min(axis=0), self.constraints == FREE
        for index in self.ascending.tolist():
            with np.errstate(invalid="ignore"):
                odds = xp.exp((least - costs[index]) * self.term.sharpness - _TIE_BREAK)
            yield index, xp.where(is_free & (self.indices != index), odds, np.float32(0))
