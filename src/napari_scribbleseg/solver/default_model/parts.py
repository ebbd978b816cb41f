"""The connected parts of what looks like each label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label as connected_parts

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Ints, Shorts
from napari_scribbleseg.solver.settings import Meaning


@dataclass(frozen=True, eq=False)
class Parts:
    """On the host, the label that each cell looks like, and the number from 1 of its part."""

    winners: Shorts
    numbers: NDArray[np.intp]

    @classmethod
    def of(cls, device: Device, winners: Shorts) -> "Parts":
        """From the winners on the device."""
        on_host = device.to_host(winners)
        return cls(on_host, connected_parts(on_host, background=-1, connectivity=1))

    def marked(self, labels: Ints, cells: NDArray[np.intp], count: int) -> list[NDArray[np.intp]]:
        """For each of `count` labels, the parts under its marks, where they look like it."""
        agreeing = self.winners.take(cells) == labels
        return [self.numbers.take(cells[agreeing & (labels == label)]) for label in range(count)]

    def rule_out(
        self,
        device: Device,
        probabilities: Floats,
        marked: Sequence[NDArray[np.intp]],
        declared: Sequence[Meaning | None],
    ) -> None:
        """Where a label is declared as one object, share out its unmarked parts among the other labels."""
        if "object" in declared:
            xp, single = device.xp, np.array([given == "object" for given in declared])
            unwanted = single[self.winners] & ~np.isin(self.numbers, np.concatenate(marked))
            losers = xp.asarray(self.winners) == xp.arange(len(declared))[:, None, None, None]
            probabilities *= ~(xp.asarray(unwanted) & losers)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
