import math

import numpy as np
import pytest
from scipy import ndimage as ndi

import oracles
from napari_scribbleseg.solver import Settings, segment
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.paper_model.model import DATA_WEIGHT, DENSITY_RANGE, PaperLearner
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.strokes import Strokes
from phantoms import two_balls


def fitted(shape, channels, spacing, settings):
    """A smooth random picture on a range of 255, with strokes of three labels, and the model fitted to it."""
    rng = np.random.default_rng(0)
    colours = ndi.gaussian_filter(rng.normal(size=(*shape, channels)), (*[4] * len(shape), 0))
    colours = np.clip(128 + 15 * colours / colours.std(), 0, 255)
    colours[..., :1, :], colours[..., -1:, :] = 0, 255
    scribbles = rng.choice(4, shape, p=[0.8, 0.17, 0.02, 0.01])
    scribbles[..., shape[-1] // 2 :] = 0
    region = Region.of(shape, spacing, None)
    image = Image.read(Cpu(), colours, len(shape), region)
    return colours, scribbles, image, PaperLearner(image).fit(Strokes.read(scribbles, region), settings, Control())


@pytest.mark.parametrize(
    ("shape", "channels", "spacing"), [((60, 75), 3, (1, 1)), ((7, 20, 21), 1, (3, 1, 1.5)), ((30, 33), 5, (2, 1))]
)
@pytest.mark.parametrize(
    "changes",
    [{}, {"color_width": 9}, {"conditional": True}, {"color_width": math.inf}, {"position_width": math.inf}],
    ids=str,
)
def test_densities_are_the_plain_sum_over_stroke_pixels(shape, channels, spacing, changes):
    settings = Settings.paper(**changes)
    colours, scribbles, image, model = fitted(shape, channels, spacing, settings)
    plain = oracles.paper_densities(
        colours, scribbles, spacing, settings.color_width, settings.position_width, settings.conditional
    )
    _, firsts = np.unique(scribbles[scribbles > 0], return_index=True)
    costs = model.apply(image, Control()).costs.reshape(plain.shape)[np.argsort(np.argsort(firsts))]
    highest = plain[:, scribbles > 0].max()
    np.testing.assert_allclose(costs / DATA_WEIGHT, -np.log(np.maximum(plain, DENSITY_RANGE * highest)), atol=0.011)


def test_edge_weights_fall_with_the_gradient():
    colours, _, image, model = fitted((30, 37), 3, (2, 1), Settings.paper())
    squares = sum((matrix @ colours.reshape(-1, 3) / 255) ** 2 for matrix in oracles.differences((30, 37), (2, 1)))
    weights = model.apply(image, Control()).edge_weights
    np.testing.assert_allclose(weights.ravel(), np.exp(-5 * np.sqrt(squares.sum(axis=1))), rtol=1e-4)


def test_position_tells_apart_objects_of_one_colour():
    image, scribbles, truth = two_balls((120, 140))
    image[truth == 3] -= 80
    labels = segment(image, scribbles, settings=Settings.paper()).labels
    assert np.mean(labels[truth > 1] == truth[truth > 1]) > 0.98


def test_position_alone_gives_voronoi_cells():
    scribbles = np.zeros((80, 120), int)
    scribbles[40, 20], scribbles[40, 81] = 1, 2
    image = np.random.default_rng(0).random(scribbles.shape)
    labels = segment(image, scribbles, settings=Settings.paper(color_width=math.inf, smoothness=0)).labels
    assert np.array_equal(labels, np.broadcast_to(1 + (np.arange(120) > 50), labels.shape))
