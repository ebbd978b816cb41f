"""The model's kernels against SciPy and plain formulas."""

import itertools

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy import optimize, sparse, special, stats

from napari_scribbleseg.solver.default_model import local_colours, logistic
from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.evidence import DOUBT
from napari_scribbleseg.solver.default_model.features import SHAPES, SIGMAS, Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.sweeps import FAR, sweep
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.lanes import ROW

CPU = Cpu()


def image_of(channels, spacing=(1.0, 1.0, 1.0)):
    return Image(CPU, np.ascontiguousarray(channels, np.float32), (1.0,) * len(channels), spacing)


@pytest.mark.parametrize("shape", [(1, 1, 40), (1, 30, 3), (9, 24, 53), (2, 25, 26, 24)])
@pytest.mark.parametrize("sigma", [0.7, 2.9])
def test_blur_is_a_gaussian_filter_and_strides_pick_the_cells(shape, sigma):
    volumes, spacing = np.random.default_rng(0).random(shape, np.float32), (1.5, 1.0, 1.2)
    sigmas = sigma / np.array(spacing)
    radii = np.ceil(2.5 * sigmas).astype(int).tolist()
    expected = ndi.gaussian_filter(volumes, sigmas, mode="nearest", radius=radii, axes=(-3, -2, -1))
    np.testing.assert_allclose(blur(CPU, volumes, sigma, spacing), expected, atol=1e-5)

    grid = Grid.of(image_of(volumes.reshape(-1, *shape[-3:]), spacing))
    under = (np.minimum(np.arange(n) * s, m - 1) for n, s, m in zip(grid.shape, grid.strides, shape[-3:], strict=True))
    at_cells = expected[(..., *np.ix_(*under))]
    np.testing.assert_allclose(blur(CPU, volumes, sigma, spacing, grid.strides), at_cells, atol=1e-5)
    np.testing.assert_array_equal(grid.thinned(CPU, expected), at_cells)


def test_a_wide_blur_of_smooth_input_stays_near_a_gaussian():
    smooth = ndi.gaussian_filter(np.random.default_rng(0).normal(size=(1, 200, 210)), 5).astype(np.float32)
    expected = ndi.gaussian_filter(smooth, 8, mode="nearest")
    assert (blur(CPU, smooth, 8, (1, 1, 1)) - expected).std() < 0.05 * expected.std()


def test_colours_are_white_and_ignore_the_sign_of_a_channel():
    rng = np.random.default_rng(0)
    sources = rng.beta(2, 5, (2, 1, 60, 70))
    channels = np.array([sources[0], 0.5 * sources.sum(axis=0), 0.3 * sources[0] + 0.2 * sources[1]])
    colours, inverted = (Palette.of(image).colours(image) for image in map(image_of, (channels, 1 - channels)))
    np.testing.assert_allclose(np.cov(colours.reshape(len(colours), -1)), np.eye(2), atol=1e-2)
    np.testing.assert_allclose(inverted, colours, atol=1e-3)


def test_missing_pixels_take_the_colour_around_them():
    channels = np.zeros((1, 1, 60, 80))
    channels[..., 40:] = 1
    channels[..., 20:30, 5:15] = channels[..., 10, 60] = np.nan
    colours = Palette.of(image_of(channels)).colours(image_of(channels))[0, 0]
    np.testing.assert_allclose(colours[:, :40], colours[0, 0], atol=1e-4)
    np.testing.assert_allclose(colours[:, 40:], colours[0, -1], atol=1e-4)


@pytest.mark.parametrize(("shape", "spacing"), [((1, 50, 60), (1.0, 1.0, 1.0)), ((30, 40, 50), (1.5, 1.0, 1.25))])
def test_shapes_are_the_derivatives_of_a_quadratic(shape, spacing):
    rng, spatial = np.random.default_rng(0), np.array(shape) > 1
    slope, hessian = rng.normal(size=3) * spatial, rng.normal(size=(3, 3)) * np.outer(spatial, spatial) / 4
    hessian += hessian.T
    places = (np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 4 * 2) * spacing
    image = image_of([places @ slope + 0.5 * np.sum(places @ hessian * places, axis=-1)], spacing)
    values = Features.of(image.channels, image, Grid.of(image)).values
    deviator = hessian - np.diag(spatial) * np.trace(hessian) / spatial.sum()
    curvature = np.trace(hessian) - slope @ hessian @ slope / (slope @ slope)
    sigma = SIGMAS[1]
    expected = sigma * np.array([np.linalg.norm(slope), np.trace(hessian), np.linalg.norm(deviator), curvature])
    expected[1:] *= sigma
    np.testing.assert_allclose(values[1, -SHAPES:][(..., *np.array(shape) // 4)], expected, rtol=0.02, atol=0.02)


def test_logistic_regression_reaches_the_least_loss():
    rng, labels, count = np.random.default_rng(0), 3, 20 * ROW
    targets = rng.integers(labels, size=count)
    inputs = (rng.normal(size=(5, labels))[:, targets] / 2 + rng.normal(size=(5, count))).astype(np.float32)

    def loss(flat):
        right = special.softmax(flat.reshape(labels, -1) @ inputs, axis=0)[targets, np.arange(count)]
        return logistic.PENALTY / 2 * flat @ flat - np.log(right + logistic.STRAYS).mean()

    best = optimize.minimize(loss, np.zeros(labels * len(inputs)))
    found = logistic.fit_logistic(CPU, inputs, targets, labels).ravel()
    assert loss(found) - best.fun < 0.01 * (loss(0 * found) - best.fun)


@pytest.mark.parametrize("shape", [(1, 1, 30), (1, 300, 5), (1, 7, 300), (5, 8, 19)])
def test_enough_sweeps_find_dijkstras_distances_and_fewer_find_longer_ones(shape):
    rng, index = np.random.default_rng(0), np.arange(np.prod(shape)).reshape(shape)
    steps, metrics = rng.uniform(0.1, 1, (3, 2, *shape)).astype(np.float32), np.array([1, 0, 1])
    seeds = rng.choice(index.size, (len(metrics), 3))
    many = np.full((len(metrics), *shape), FAR, np.float32)
    np.put_along_axis(many.reshape(len(metrics), -1), seeds, 0, axis=1)
    few = many.copy()
    sweep(CPU, many, steps, metrics, rounds=100)
    sweep(CPU, few, steps, metrics, rounds=1)
    for found, metric, own in zip(many, metrics, seeds, strict=True):
        graph = sparse.lil_array((index.size, index.size))
        for axis in range(3):
            starts, ends = np.delete(index, -1, axis).ravel(), np.delete(index, 0, axis).ravel()
            graph[starts, ends] = steps[axis, metric].ravel()[starts]
        expected = sparse.csgraph.dijkstra(graph.tocsr(), directed=False, indices=own, min_only=True)
        np.testing.assert_allclose(found.ravel(), expected, rtol=1e-4)
    assert np.all((many <= few) & (few < FAR))


@pytest.mark.parametrize("strides", [(2, 2, 2), (1, 2, 2), (2, 2, 1)])
def test_pixel_costs_are_gaussians_interpolated_from_the_cells(strides):
    rng, grid = np.random.default_rng(0), Grid((6, 7, 45), strides, (1, 1, 1))
    base, means = rng.normal(size=(2, 3, *grid.shape))
    precisions, weights = rng.uniform(0.5, 3, base.shape), np.array([1, 2, 3], np.float32)
    maps = np.append([base, -np.log(precisions), means, precisions], np.zeros(ROW)).astype(np.float32)
    colours = rng.normal(size=(1, 4, 5, 37)).astype(np.float32)
    for origin in itertools.product((0, 1), repeat=3):
        places = ((np.indices(colours.shape[1:]).T + origin) / strides).T
        cost, mean, precision, log_precision = (
            np.array([ndi.map_coordinates(volume, places, order=1) for volume in volumes])
            for volumes in (base, means, precisions, np.log(precisions))
        )
        log_density = stats.norm.logpdf((colours - mean) * np.sqrt(precision)) + log_precision / 2
        expected = cost - weights[:, None, None, None] * np.log(special.softmax(log_density, axis=0) + DOUBT)
        found = local_colours.LocalColours(grid, maps, weights, totals=None).costs(CPU, colours, origin)
        np.testing.assert_allclose(found, expected, atol=1e-3)
