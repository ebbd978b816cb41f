"""Generated problems with known answers."""

import numpy as np
from scipy import ndimage as ndi


def voronoi(shape, labels, rng):
    """Regions numbered from 1 around random pixels."""
    seeds = np.zeros(shape, int)
    seeds.flat[rng.choice(seeds.size, labels, replace=False)] = np.arange(1, labels + 1)
    return seeds[tuple(ndi.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]


def noisy_costs(truth, rng, noise=0.6, blur=1.0):
    """Costs of 0 for the true label and 1 for the others, plus smooth noise."""
    ids = np.arange(1, truth.max() + 1).reshape(-1, *[1] * truth.ndim)
    field = ndi.gaussian_filter(rng.normal(size=(len(ids), *truth.shape)), (0, *[blur] * truth.ndim))
    return ((ids != truth) + noise * field / field.std()).astype(np.float32)


def random_problem(shape, labels, seed):
    """Keywords for `solve` that use every option."""
    rng = np.random.default_rng(seed)
    truth = voronoi(shape, labels, rng)
    return {
        "costs": noisy_costs(truth, rng),
        "edge_weights": rng.uniform(0.1, 1, shape),
        "smoothness": 1.5,
        "spacing": rng.uniform(1, 3, len(shape)).round(1),
        "mask": rng.random(shape) > 0.1,
        "scribbles": np.where(rng.random(shape) < 0.02, rng.integers(1, labels + 1, shape), 0),
    }


def sheathed(shape, rng, radius=0.25):
    """Costs for a core (3) in a sheath (2) on a ground (1), where the sheath has a gap that looks like ground."""
    place = np.array([(axis + 0.5) / length - 0.5 for axis, length in zip(np.indices(shape), shape, strict=True)])
    distance = np.linalg.norm(place, axis=0)
    truth = 1 + (distance < radius + 0.08) + (distance < radius)
    seen = np.where((truth == 2) & (place[-1] > 0.2), 1, truth)
    return noisy_costs(seen, rng, noise=0.3), truth


def many_regions(labels=21, shape=(213, 320), wrong=0.3, seed=0):
    """Voronoi regions, and costs with so much smooth noise that the cheapest label is wrong at that share of pixels."""
    truth = voronoi(shape, labels, np.random.default_rng(seed))
    for noise in np.arange(0.1, 2, 0.01):
        costs = noisy_costs(truth, np.random.default_rng(seed), noise, blur=2)
        if np.mean(costs.argmin(axis=0) + 1 != truth) >= wrong:
            break
    return costs, truth


def two_balls(shape=(60, 70), channels=0, seed=0):
    """A noisy uint8 image of a grey and a bright ball on a dark ground, strokes on all three, and the truth."""
    rng = np.random.default_rng(seed)
    place = [(axis + 0.5) / length for axis, length in zip(np.indices(shape), shape, strict=True)]
    off_centre = sum((axis - 0.5) ** 2 for axis in place[:-1])
    truth, scribbles = np.ones(shape, np.uint8), np.zeros(shape, np.uint8)
    middle = tuple(length // 2 for length in shape[:-2])
    scribbles[(*middle, slice(2, 5), slice(3, -3))] = scribbles[(*middle, slice(-5, -2), slice(3, -3))] = 1
    for label, centre in (2, 0.27), (3, 0.73):
        truth[off_centre + (place[-1] - centre) ** 2 < 0.19**2] = label
        scribbles[middle][(off_centre + (place[-1] - centre) ** 2)[middle] < 0.11**2] = label
    image = np.array([0, 40, 120, 200])[truth]
    if channels:
        image = np.repeat(image[..., None], channels, axis=-1)
    return (image + rng.normal(0, 2, image.shape)).round().astype(np.uint8), scribbles, truth


def spots(shape, seed=0, radius=7, count=None, noise=6):
    """Bright balls (2) scattered on a dark ground (1) as uint16, strokes on three and between them, and the truth."""
    rng, centres = np.random.default_rng(seed), np.zeros(shape, bool)
    places = np.array(np.meshgrid(*(np.arange(2 * radius, n - radius, 4 * radius) for n in shape), indexing="ij"))
    places = places.reshape(len(shape), -1) + rng.integers(-radius // 2, radius // 2 + 1, places.shape).reshape(
        len(shape), -1
    )
    places = places[:, rng.permutation(places.shape[1])[:count]]
    centres[tuple(places)] = True
    distance, nearest = ndi.distance_transform_edt(~centres, return_indices=True)
    truth = (1 + (distance <= radius)).astype(np.uint8)
    is_marked = np.isin(np.ravel_multi_index(nearest, shape), np.ravel_multi_index(places[:, :3], shape))
    scribbles = is_marked * (2 * (distance < radius / 2) + (abs(distance - 1.6 * radius) < 0.6))
    image = 900 + 100 * ndi.gaussian_filter(truth.astype(float), 0.7) + rng.normal(0, noise, shape)
    return image.round().astype(np.uint16), scribbles.astype(np.uint8), truth


class Counted:
    """A lazy array of any size that repeats a tile, and counts the pixels that are read."""

    def __init__(self, tile, shape):
        self.tile, self.shape, self.dtype, self.ndim, self.read = tile, shape, tile.dtype, len(shape), 0

    def __getitem__(self, index):
        axes = zip(index, self.shape, self.tile.shape, strict=True)
        values = self.tile[np.ix_(*(np.arange(length)[side] % period for side, length, period in axes))]
        self.read += values.size
        return values
