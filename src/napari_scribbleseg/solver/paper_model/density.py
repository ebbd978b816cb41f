"""The Parzen sum over stroke pixels, in colour and position (equation 9)."""

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, Ints, anywhere, exp, load_some, store_some
from napari_scribbleseg.solver.paper_model.points import BRANCHES, PointTrees, box_distance, point_distance
from napari_scribbleseg.solver.tiles import TILE

_PAIRS_PER_LAUNCH = 2**28


def parzen_sums(
    device: Device, samples: PointTrees, pixels: Floats, falloffs: Floats, cutoff: float, control: Control
) -> Floats:
    """By label and pixel, the mean over samples of ``exp(-colour distance² - falloff * spatial distance²)``.

    A row of `samples` and a column of `pixels` hold three colours or more, then z, y and x. Samples whose colour term
    is below ``exp(-cutoff)`` may be left out, which is fastest if alike pixels follow each other.
    """
    labels, count = falloffs.shape
    sums = device.empty(labels, count)
    items = -(-count // TILE)
    batch = max(_PAIRS_PER_LAUNCH // (TILE * max(len(samples.points), 1)), 1) * device.width
    for first in range(0, items, batch):
        control.report(first / items)
        device.run(
            _sum,
            min(batch, items - first) * labels,
            first,
            labels,
            *samples.arguments,
            pixels,
            count,
            falloffs,
            cutoff,
            sums,
        )
    return sums


def _sum(
    item: int,
    lane: int,
    first: int,
    labels: int,
    points: Floats,
    columns: int,
    leaves: Floats,
    trunks: Floats,
    starts: Ints,
    pixels: Floats,
    count: int,
    falloffs: Floats,
    cutoff: float,
    sums: Floats,
) -> None:
    label, start, colours = item % labels, (first + item // labels) * TILE, columns - 4
    for i in range(start + lane, min(start + TILE, count), STRIDE):
        left = count - i
        red, green, blue = (
            load_some(pixels, i, left),
            load_some(pixels, count + i, left),
            load_some(pixels, 2 * count + i, left),
        )
        at = colours * count + i
        z, y, x = (
            load_some(pixels, at, left),
            load_some(pixels, at + count, left),
            load_some(pixels, at + 2 * count, left),
        )
        falloff, total = load_some(falloffs, label * count + i, left), 0.0
        for trunk in range(starts[label], starts[label + 1]):
            if not anywhere(box_distance(trunks, trunk, red, green, blue) < cutoff):
                continue
            for leaf in range(trunk * BRANCHES, (trunk + 1) * BRANCHES):
                if not anywhere(box_distance(leaves, leaf, red, green, blue) < cutoff):
                    continue
                for point in range(leaf * BRANCHES, (leaf + 1) * BRANCHES):
                    row = point * columns
                    exponent = point_distance(points, row, red, green, blue) + falloff * point_distance(
                        points, row + colours, z, y, x
                    )
                    for colour in range(3, colours):
                        difference = load_some(pixels, colour * count + i, left) - points[row + colour]
                        exponent += difference * difference
                    total += points[row + columns - 1] * exp(-exponent)
        store_some(sums, label * count + i, left, total)
