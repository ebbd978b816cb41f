"""Each label's probability from the colour of one cell, trusted as far as colour alone tells the strokes apart."""

import numpy as np

from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.softmax import softmax_in_place
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, log, store_some
from napari_scribbleseg.solver.tiles import TILE

_LEAST_VARIANCE = 0.01
_FREEDOM = 3  # Of Student's t, whose long tails forgive a colour that no stroke crossed.
_DISTRUST = 2


def match_colours(device: Device, colours: Floats, examples: Examples, out: Floats) -> None:
    """Fill in the probabilities by label and cell."""
    xp, labels, seen = device.xp, len(out), examples.read(device, colours)
    sizes, values = np.bincount(examples.labels), device.to_host(seen)
    means, squares = (np.add.reduceat(v, sizes.cumsum() - sizes, axis=1) / sizes for v in (values, values * values))
    variances = np.maximum(squares - means * means, 0) + _LEAST_VARIANCE
    shapes = xp.asarray(np.array([means, 1 / (_FREEDOM * variances), np.log(variances)], np.float32))

    def evaluate(points: Floats, trust: float, result: Floats) -> None:
        count = result[0].size
        device.run(_match, -(-count // TILE), points, len(points), count, *shapes, labels, trust, result)

    on_strokes = device.empty(labels, len(examples.labels))
    evaluate(seen, 1, on_strokes)
    right = device.to_host(on_strokes)[examples.labels, np.arange(len(examples.labels))].mean()
    evaluate(colours, max((right * labels - 1) / (labels - 1), 0) ** _DISTRUST, out)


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
