"""Each label's probability from the colour of one cell, trusted as far as colour alone tells the strokes apart."""

from dataclasses import dataclass, replace

import numpy as np

from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, Ints, load_some, log, store_some
from napari_scribbleseg.solver.tiles import TILE

_LEAST_VARIANCE = 0.01
_FREEDOM = 3  # Of Student's t, whose long tails forgive a colour that no stroke crossed.
_DISTRUST = 2


@dataclass(frozen=True, eq=False)
class StrokeColours:
    """Student's t for each colour and label, on the host."""

    means: Floats
    variances: Floats
    trust: float = 1.0

    @classmethod
    def learn(cls, device: Device, seen: Floats, labels: Ints) -> "StrokeColours":
        """From the examples' colours and labels."""
        sizes, values = np.bincount(labels), device.to_host(seen)
        means, squares = (np.array([np.bincount(labels, row) for row in v]) / sizes for v in (values, values * values))
        variances = np.maximum(squares - means * means, 0) + _LEAST_VARIANCE
        trusted, on_strokes = cls(*np.array([means, variances], np.float32)), device.empty(len(sizes), len(labels))
        trusted.match(device, seen, on_strokes)
        right = float(device.to_host(on_strokes)[labels, np.arange(len(labels))].mean())
        return replace(trusted, trust=max((right * len(sizes) - 1) / (len(sizes) - 1), 0) ** _DISTRUST)

    def match(self, device: Device, colours: Floats, out: Floats) -> None:
        """Fill in the probabilities by label and cell."""
        shapes = device.xp.asarray(np.array([self.means, 1 / (_FREEDOM * self.variances), np.log(self.variances)]))
        cells = out[0].size
        device.run(_match, -(-cells // TILE), colours, len(colours), cells, *shapes, len(out), self.trust, out)


def _match(
    item: int,
    lane: int,
    colours: Floats,
    count: int,
    cells: int,
    means: Floats,
    precisions: Floats,
    log_variances: Floats,
    labels: int,
    trust: float,
    out: Floats,
) -> None:
    for i in range(item * TILE + lane, min((item + 1) * TILE, cells), STRIDE):
        left = cells - i
        for label in range(labels):
            tails, log_determinant = 1.0, 0.0
            for colour in range(count):
                at = colour * labels + label
                error = load_some(colours, colour * cells + i, left) - means[at]
                tails *= 1 + error * error * precisions[at]
                log_determinant += log_variances[at]
            store_some(out, label * cells + i, left, -0.5 * trust * ((_FREEDOM + 1) * log(tails) + log_determinant))
        softmax_in_place(out, i, cells, labels, left)
