"""Probabilities and confidence, from the costs and the labels that were chosen."""

from dataclasses import dataclass

import numpy as np

from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Shorts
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

    def probabilities(self) -> Floats:
        """The softmax of the costs, in the user's shape."""
        return self.region.expand(self.device.to_host(self._softmax()))

    def confidence(self) -> Floats:
        """The lead of the chosen label's probability over the next, in the user's shape."""
        ordered = self.device.xp.sort(self._softmax(), axis=0)
        return self.region.expand(self.device.to_host(ordered[-1] - ordered[-2:-1].sum(axis=0)))

    def _softmax(self) -> Floats:
        """Where smoothness overruled the costs, the chosen label ties with the cheapest. Strokes are certain."""
        xp, costs = self.device.xp, self.term.costs
        with np.errstate(invalid="ignore"):
            odds = xp.exp((costs.min(axis=0) - costs) * self.term.sharpness - _TIE_BREAK)
        odds = xp.where(self.constraints == FREE, odds, 0)
        odds = xp.where(xp.arange(len(costs))[:, None, None, None] == self.indices, 1, odds)
        probabilities: Floats = odds / odds.sum(axis=0)
        return probabilities
