"""Inputs of any size, which nothing was tuned on."""

import sys
from pathlib import Path

import numpy as np
from case_files import Case
from scipy import ndimage as ndi

sys.path.append(str(Path(__file__).parents[1]))
from phantoms import many_regions, sheathed, voronoi

__all__ = ["many_regions", "organ", "regions", "sheathed"]


def regions(shape, labels=4, stroke_pixels=4000):
    """Noisy Voronoi regions of different greys. In a volume, the strokes lie on five slices."""
    rng = np.random.default_rng(0)
    truth = voronoi(shape, labels, rng).astype(np.uint8)
    image = (1000 + 100 * truth.astype(np.float32) + 60 * rng.standard_normal(shape, np.float32)).astype(np.uint16)
    scribbles = np.zeros_like(truth)
    planes = truth.reshape(-1, *shape[-2:])
    for label in range(1, labels + 1):
        holding = np.flatnonzero((planes == label).any(axis=(1, 2)))
        chosen = np.unique(np.quantile(holding, np.linspace(0.2, 0.8, 5)).astype(int))
        for z in chosen:
            depth = ndi.distance_transform_edt(np.pad(planes[z] == label, 1))[1:-1, 1:-1]
            deepest = np.argsort(-depth, axis=None)[
                : min(stroke_pixels // labels // len(chosen), np.count_nonzero(depth))
            ]
            scribbles.reshape(planes.shape)[z].flat[deepest] = label
    return Case(image, scribbles, truth, (1.0,) * len(shape))


def organ(shape=(300, 512, 512)):
    """A body in air, like a CT scan, with strokes in and around one of its organs."""
    rng = np.random.default_rng(0)
    places = np.ogrid[tuple(slice(-1, 1, length * 1j) for length in shape)]

    def distance(centre, radii):
        return sum((((axis - c) / r) ** 2).astype(np.float32) for axis, c, r in zip(places, centre, radii, strict=True))

    image = np.where(distance((0, 0, 0), (9, 0.7, 0.9)) < 1, np.int16(-60), np.int16(-1000))
    image[distance((0, 0.4, 0), (9, 0.1, 0.1)) < 1] = 600
    image[distance((0.2, -0.1, -0.4), (0.5, 0.35, 0.3)) < 1] = 70
    level = distance((0, 0.1, 0.45), (0.3, 0.2, 0.16))
    image[level < 1] = 90
    image += (25 * rng.standard_normal(shape, np.float32)).astype(np.int16)
    scribbles = np.zeros(shape, np.uint8)
    for z in shape[0] * np.array([42, 50, 58]) // 100:
        scribbles[z] = (abs(level[z] - 1.8) < 0.06) + 2 * (abs(level[z] - 0.4) < 0.03)
    return Case(image, scribbles, (level < 1) + np.uint8(1), (1.5, 0.8, 0.8))
