"""Each fault gets a message with its cause and the way out, from a script and in the dock, and no layer changes."""

import re

import numpy as np
import pytest

from napari_scribbleseg import segment_layer
from napari_scribbleseg.plugin.controller import Controller
from plugin import scenes

IMAGE, STROKES = scenes.image(), scenes.strokes()

FAULTS = {
    "no strokes": (IMAGE, 0 * STROKES, {}, [r"(?i)no strokes", r"(?i)paint"]),
    "one label": (IMAGE, STROKES * (STROKES == 2), {}, [r"(?i)only (one )?label", r"(?i)paint"]),
    "smaller scribbles": (IMAGE, STROKES[:-1], {}, [r"\(64, 80\)", r"\(63, 80\)", "New scribbles"]),
    "more axes": (IMAGE, np.stack([STROKES] * 2), {}, [r"\(64, 80\)", r"\(2, 64, 80\)", "New scribbles"]),
    "no overlap": (IMAGE, STROKES[1:], {"translate": (500, 0)}, ["outside", r"\(63, 80\)", r"\(64, 80\)", "Paint it"]),
    "ambiguous axis": (np.stack([IMAGE] * 3), STROKES, {}, ["channels or depth", "Split Stack", "channel_axis"]),
    "four axes": (np.tile(IMAGE, (2, 2, 1, 1)), np.tile(STROKES, (2, 2, 1, 1)), {}, ["4 axes", "Split Stack"]),
}


@pytest.fixture(params=FAULTS)
def phrases(request, viewer):
    """Put a fault into the viewer, and give what its message must say."""
    image, strokes, geometry, phrases = FAULTS[request.param]
    viewer.add_image(image)
    viewer.add_labels(strokes, **geometry)
    return phrases


def test_a_script_raises(viewer, phrases):
    before = scenes.snapshot(viewer)
    with pytest.raises(ValueError, match=phrases[0]) as raised:
        segment_layer(viewer, *viewer.layers)
    assert all(re.search(phrase, str(raised.value)) for phrase in phrases)
    assert scenes.snapshot(viewer) == before


@pytest.mark.parametrize("action", [Controller.segment, Controller.keep])
def test_the_dock_says_so(viewer, phrases, action):
    before = scenes.snapshot(viewer)
    controller = Controller(viewer)
    action(controller)
    scenes.finish(controller)
    assert controller.status.is_error
    assert all(re.search(phrase, controller.status.text) for phrase in phrases), controller.status.text
    assert scenes.snapshot(viewer) == before


def test_float_scribbles(viewer, image):
    floats = viewer.add_image(STROKES.astype(np.float32))
    before = scenes.snapshot(viewer)
    with pytest.raises(TypeError, match=r"float32.*whole numbers.*Convert to Labels"):
        segment_layer(viewer, image, floats)
    assert scenes.snapshot(viewer) == before


def test_layers_in_the_wrong_order(viewer, image, scribbles):
    with pytest.raises(TypeError, match="Pass the image first"):
        segment_layer(viewer, scribbles, image)


def test_channels_on_different_grids(viewer, image, scribbles):
    other = viewer.add_image(IMAGE, scale=(2, 2))
    with pytest.raises(ValueError, match="same shape, scale and position"):
        segment_layer(viewer, [image, other], scribbles)


def test_the_next_solve_works_after_an_error(viewer, controller, scribbles):
    scribbles.data = 0 * STROKES
    controller.segment()
    scenes.finish(controller)
    scribbles.data = STROKES
    controller.segment()
    scenes.finish(controller)
    assert not controller.status.is_error
    scenes.assert_same_regions(viewer.layers["Preview"].data, scenes.truth())
