import numpy as np
import pytest
from scipy import ndimage

from napari_scribbleseg import segment_layer
from napari_scribbleseg.plugin.samples.fibres import anatomy
from napari_scribbleseg.plugin.selection import Selection


@pytest.mark.parametrize(
    ("sample", "landmarks"),
    [
        ("sample_2d", {(300, 200): 1, (100, 200): 2, (430, 300): 2, (400, 10): 3}),
        ("sample_3d", {(2, 64, 64): 1, (12, 35, 18): 2, (12, 35, 35): 3, (17, 92, 50): 3, (17, 100, 102): 3}),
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


def test_the_rule_closes_every_sheath_and_brings_the_result_nearer_the_truth(viewer, npe2pm):
    npe2pm.register("napari-scribbleseg")
    layers = viewer.open_sample("napari-scribbleseg", "sample_rules")
    ruled, free = segment_layer(viewer, *layers).data, segment_layer(viewer, *layers, rules=()).data
    truth, _ = anatomy()
    background, myelin, axon = 1, 2, 3

    def enclosed_axons(labels):
        parts, count = ndimage.label(labels != myelin, np.ones((3, 3)))
        return count - len(np.unique(parts[labels == background]))

    assert enclosed_axons(ruled) == enclosed_axons(truth) == 9
    assert enclosed_axons(free) <= 3
    assert ndimage.distance_transform_edt(ruled != axon, 0.1)[ruled == background].min() > 0.5
    assert np.sum(ruled != truth) < 0.9 * np.sum(free != truth)
