"""Where labels break rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Ints
from napari_scribbleseg.solver.rules.terms import Terms


def broken(device: Device, terms: Terms, indices: NDArray[Any], inside: NDArray[Any]) -> Iterator[tuple[int, Ints]]:
    """The number of each broken rule, and the flat places in the volume of the pixels of `avoid` that break it."""
    xp = device.xp

    def among(labels: NDArray[np.bool_]) -> Any:
        return xp.asarray(labels).take(indices) & inside

    for rules, _, near in terms.reached(device, lambda field: among(terms.members[field]), np.arange(len(terms.rules))):
        places = xp.flatnonzero((near > 0) & among(terms.members[terms.targets[rules]].any(axis=0)))
        places, found = device.to_host(places), device.to_host(indices.take(places))
        for rule in rules.tolist():
            if (breaking := places[terms.members[terms.targets[rule]][found]]).size:
                yield rule, breaking
