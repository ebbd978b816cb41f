"""Points in nested bounding boxes, so that kernels can pass over those that are far away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import (
    STRIDE,
    Floats,
    Ints,
    Pack,
    anywhere,
    counting,
    maximum,
    minimum,
    sqrt,
    store_some,
)

BRANCHES = 16
"""The points in a leaf, and the leaves in a trunk."""
BOX = 6
"""A box holds its three lower bounds, then its three upper bounds."""

_SPREAD_BITS = np.array([int(f"{value:b}", 8) for value in range(256)], np.uint32)


def z_order(xp: Any, coordinates: Floats) -> NDArray[np.intp]:
    """An order in which points that follow each other are close. `coordinates` has three rows."""
    low = coordinates.min(axis=1, keepdims=True)
    cells = (coordinates - low) * (255 / max(float((coordinates.max(axis=1, keepdims=True) - low).max()), 1e-6))
    first, second, third = xp.asarray(_SPREAD_BITS).take(cells.astype(np.uint8))
    order: NDArray[np.intp] = xp.argsort(first << 2 | second << 1 | third)
    return order


@dataclass(frozen=True, eq=False)
class PointTrees:
    """For each label, trunks of leaves of points, boxed by their first three columns.

    A point's last column is its weight. A label's weights sum to 1, and the points that fill its last trunk weigh 0.
    """

    points: Floats
    leaves: Floats
    trunks: Floats
    starts: Ints
    """Each label's first trunk, and then the number of trunks."""

    @classmethod
    def of(cls, device: Device, groups: list[Floats]) -> "PointTrees":
        """From each label's points on the host, one a row."""
        padded = [_in_trunks(group) for group in groups]
        points = np.concatenate(padded)
        starts = np.cumsum([0] + [len(group) // BRANCHES**2 for group in padded], dtype=np.int64)
        return cls(*map(device.xp.asarray, (points, _boxes(points, BRANCHES), _boxes(points, BRANCHES**2), starts)))

    def colourless(self) -> "PointTrees":
        """The same points with three colours of 0 before their position and weight."""
        points = self.points[:, -7:].copy()
        points[:, :3] = 0
        return PointTrees(points, 0 * self.leaves, 0 * self.trunks, self.starts)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What a kernel needs to walk the trees."""
        return self.points, self.points.shape[1], self.leaves, self.trunks, self.starts


def _in_trunks(points: Floats) -> Floats:
    count = len(points)
    filled = np.zeros((count + -count % BRANCHES**2, points.shape[1] + 1), np.float32)
    if count:
        filled[:count, :-1] = points[z_order(np, np.ascontiguousarray(points[:, :3].T))]
        filled[count:] = filled[count - 1]
        filled[:count, -1] = 1 / count
    return filled


def _boxes(points: Floats, size: int) -> Floats:
    columns, starts = points[:, :3].T, np.arange(0, len(points), size)
    return np.concatenate([bound.reduceat(columns, starts, axis=1) for bound in (np.minimum, np.maximum)]).T.copy()


def box_distance(boxes: Floats, box: int, first: Pack, second: Pack, third: Pack) -> Pack:
    """The squared distance to a box."""
    at = box * BOX
    a = first - minimum(maximum(first, boxes[at]), boxes[at + 3])
    b = second - minimum(maximum(second, boxes[at + 1]), boxes[at + 4])
    c = third - minimum(maximum(third, boxes[at + 2]), boxes[at + 5])
    return a * a + b * b + c * c


def point_distance(points: Floats, at: int, first: Pack, second: Pack, third: Pack) -> Pack:
    """The squared distance to the three coordinates at `at`."""
    a, b, c = first - points[at], second - points[at + 1], third - points[at + 2]
    return a * a + b * b + c * c


def nearest_distances(device: Device, trees: PointTrees, shape: tuple[int, ...], spacing: tuple[float, ...]) -> Floats:
    """By label, the distance from each pixel to the nearest point."""
    distances = device.empty(len(trees.starts) - 1, *shape)
    device.run(_nearest, len(distances) * shape[0] * shape[1], *trees.arguments, *shape, *spacing, distances)
    return distances


def _nearest(
    item: int,
    lane: int,
    points: Floats,
    columns: int,
    leaves: Floats,
    trunks: Floats,
    starts: Ints,
    depth: int,
    height: int,
    width: int,
    step_z: float,
    step_y: float,
    step_x: float,
    distances: Floats,
) -> None:
    label = item // (depth * height)
    z, y = item // height % depth * step_z, item % height * step_y
    for column in range(lane, width, STRIDE):
        x = counting(column) * step_x
        best = 1e30
        for trunk in range(starts[label], starts[label + 1]):
            best = minimum(
                best, point_distance(points, (trunk * BRANCHES + BRANCHES // 2) * BRANCHES * columns, z, y, x)
            )
        for trunk in range(starts[label], starts[label + 1]):
            if anywhere(box_distance(trunks, trunk, z, y, x) < best):
                for leaf in range(trunk * BRANCHES, (trunk + 1) * BRANCHES):
                    if anywhere(box_distance(leaves, leaf, z, y, x) < best):
                        for point in range(leaf * BRANCHES, (leaf + 1) * BRANCHES):
                            best = minimum(best, point_distance(points, point * columns, z, y, x))
        store_some(distances, item * width + column, width - column, sqrt(best))
