import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

from napari_scribbleseg import Settings, segment, segment_layer
from plugin import scenes
from plugin.scenes import assert_same_regions


def test_adds_and_returns_a_new_layer_each_time(viewer, image, scribbles):
    first, second = (segment_layer(viewer, image, scribbles) for _ in range(2))
    assert list(viewer.layers) == [image, scribbles, first, second]
    assert_same_regions(first.data, scenes.truth())
    np.testing.assert_array_equal(scribbles.data, scenes.strokes())


def test_gives_what_segment_gives_with_the_scale_as_spacing(viewer):
    noisy = scenes.image() + np.random.default_rng(1).normal(0, 90, scenes.SHAPE)
    settings, mask = Settings(smoothness=3), np.indices(scenes.SHAPE)[1] < 74
    layers = viewer.add_image(noisy, scale=(4, 1)), viewer.add_labels(scenes.strokes(), scale=(4, 1))
    found = segment_layer(viewer, *layers, settings=settings, mask=mask, device="cpu").data
    expected, isotropic = (
        segment(noisy, scenes.strokes(), spacing=spacing, settings=settings, mask=mask, device="cpu").labels
        for spacing in [(4, 1), (1, 1)]
    )
    np.testing.assert_array_equal(found, expected)
    assert np.any(found != isotropic)


def test_the_result_lies_on_an_oblique_volume(viewer):
    geometry = {"scale": (0.5, 0.1, 0.1), "translate": (3, -2, 7), "rotate": 25, "units": ("um",) * 3}
    strokes = np.zeros((4, *scenes.SHAPE), np.uint8)
    strokes[1] = scenes.strokes()
    image = viewer.add_image(np.stack([scenes.image()] * 4), axis_labels=("z", "y", "x"), **geometry)
    result = segment_layer(viewer, image, viewer.add_labels(strokes, **geometry))
    assert_same_regions(result.data, np.stack([scenes.truth()] * 4))
    np.testing.assert_allclose(result.data_to_world((3, 60, 70)), image.data_to_world((3, 60, 70)))
    assert (result.units, result.axis_labels) == (image.units, image.axis_labels)


@pytest.mark.parametrize("form", ["layers", "rgb", "first axis", "last axis"])
def test_every_channel_counts(viewer, form):
    channels = np.stack([np.full(scenes.SHAPE, 50, np.float32), scenes.image(), np.full(scenes.SHAPE, 9, np.float32)])
    last = np.moveaxis(channels, 0, -1)
    add_image, keywords = {
        "layers": (lambda: viewer.add_image(channels, channel_axis=0), {}),
        "rgb": (lambda: viewer.add_image(last.astype(np.uint8), rgb=True), {}),
        "first axis": (lambda: viewer.add_image(channels), {"channel_axis": 0}),
        "last axis": (lambda: viewer.add_image(last, rgb=False), {"channel_axis": -1}),
    }[form]
    result = segment_layer(viewer, add_image(), viewer.add_labels(scenes.strokes()), **keywords)
    assert_same_regions(result.data, scenes.truth())


def test_axes_of_length_one_do_not_count(viewer):
    image, strokes, truth = (array[None, None] for array in (scenes.image(), scenes.strokes(), scenes.truth()))
    assert_same_regions(segment_layer(viewer, viewer.add_image(image), viewer.add_labels(strokes)).data, truth)


def test_a_lazy_pyramid_is_segmented_at_full_resolution(viewer):
    full = da.from_array(scenes.image(), chunks=32)
    image = viewer.add_image([full, full[::2, ::2]], multiscale=True)
    assert_same_regions(segment_layer(viewer, image, viewer.add_labels(scenes.strokes())).data, scenes.truth())


@pytest.mark.parametrize(
    ("strokes", "geometry"),
    [
        (np.pad(scenes.strokes(), ((0, 30), (0, 9))), {}),
        (np.pad(scenes.strokes(), 10), {"translate": (-10, -10)}),
        (scenes.strokes()[::2, ::2], {"scale": (2, 2)}),
        (scenes.strokes().repeat(3, 0).repeat(3, 1), {"scale": (1 / 3, 1 / 3), "translate": (-1 / 3, -1 / 3)}),
    ],
    ids=["larger", "shifted", "coarser", "finer"],
)
def test_scribbles_on_another_grid_are_mapped_through_the_world(viewer, image, strokes, geometry):
    result = segment_layer(viewer, image, viewer.add_labels(strokes, **geometry))
    assert_same_regions(result.data, scenes.truth())
    np.testing.assert_array_equal(result.scale, image.scale)


def test_large_ids_survive_with_their_colours(viewer, image):
    ids = np.array([0, 7, 300, 70000], np.uint32)
    scribbles = viewer.add_labels(ids[scenes.strokes()])
    result = segment_layer(viewer, image, scribbles)
    assert_same_regions(result.data, ids[scenes.truth()])
    np.testing.assert_array_equal(result.get_color(70000), scribbles.get_color(70000))
    scribbles.show_selected_label = True
    assert result.colormap.map(70000)[3] == 1


def test_the_example_in_the_manual_finds_the_cell():
    manual = (Path(__file__).parents[2] / "docs" / "plugin.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    names = {}
    exec(example, names)
    assert (names["labels"].data[350, 430], names["labels"].data[100, 100]) == (2, 1)
