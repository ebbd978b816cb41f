import re
from pathlib import Path

import numpy as np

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


def test_the_example_in_the_manual_finds_the_cell():
    manual = (Path(__file__).parents[2] / "docs" / "plugin.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    names = {}
    exec(example, names)
    assert (names["labels"].data[350, 430], names["labels"].data[100, 100]) == (2, 1)
