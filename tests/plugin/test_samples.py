import pytest

from napari_scribbleseg import segment_layer
from napari_scribbleseg.plugin.selection import Selection


@pytest.mark.parametrize(
    ("sample", "landmarks"),
    [
        ("sample_2d", {(300, 200): 1, (100, 200): 2, (430, 300): 2, (400, 10): 3}),
        ("sample_3d", {(2, 64, 64): 1, (12, 35, 18): 2, (12, 35, 35): 3, (17, 92, 50): 3}),
    ],
)
def test_a_sample_opens_ready_to_segment(viewer, npe2pm, sample, landmarks):
    npe2pm.register("napari-scribbleseg")
    selection = Selection(viewer.layers)
    *images, scribbles = viewer.open_sample("napari-scribbleseg", sample)
    assert (selection.images, selection.scribbles) == (images, scribbles)
    labels = segment_layer(viewer, images, scribbles).data
    assert not any(scribbles.data[point] for point in landmarks)
    assert {point: labels[point] for point in landmarks} == landmarks
