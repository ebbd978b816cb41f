import numpy as np

from napari_scribbleseg.plugin.outputs import new_scribbles
from napari_scribbleseg.plugin.placing import SOURCE_KEY
from napari_scribbleseg.plugin.selection import Selection
from plugin import scenes

CHANNELS = np.stack([scenes.image()] * 3)


def test_layers_that_arrive_later_are_chosen(viewer):
    selection = Selection(viewer.layers)
    channels = viewer.add_image(CHANNELS, channel_axis=0)
    scribbles = viewer.add_labels(scenes.strokes())
    assert (selection.images, selection.scribbles) == (channels, scribbles)


def test_the_top_image_is_chosen_with_its_channels_only(viewer, image):
    channels = viewer.add_image(CHANNELS, channel_axis=0)
    assert Selection(viewer.layers).images == channels


def test_a_choice_outlasts_other_layers(viewer, image, scribbles):
    selection = Selection(viewer.layers)
    viewer.add_image(scenes.image())
    viewer.add_labels(scenes.truth())
    assert (selection.images, selection.scribbles, selection.kept) == ([image], scribbles, None)


def test_new_scribbles_bring_their_image_along(viewer, scribbles):
    selection = Selection(viewer.layers)
    other = viewer.add_image(np.zeros((5, 9, 9)))
    fresh = viewer.add_layer(new_scribbles(other))
    assert (selection.images, selection.scribbles) == ([other], fresh)


def test_no_other_labels_step_in_for_deleted_scribbles(viewer, scribbles):
    selection = Selection(viewer.layers)
    viewer.add_labels(scenes.truth())
    viewer.layers.remove(scribbles)
    assert selection.scribbles is None


def test_kept_is_let_go_with_its_image(viewer, scribbles):
    selection = Selection(viewer.layers)
    selection.choose_kept(viewer.add_labels(scenes.truth()))
    assert selection.kept is not None
    selection.choose_images([viewer.add_image(np.zeros((9, 9)))])
    assert selection.kept is None


def test_one_layer_is_never_both_scribbles_and_kept(viewer, scribbles):
    selection = Selection(viewer.layers)
    other = viewer.add_labels(scenes.truth())
    selection.choose_kept(other)
    selection.choose_scribbles(other)
    assert selection.kept is None


def test_the_channels_of_another_file_do_not_join_the_image(viewer):
    selection = Selection(viewer.layers)
    for name in "aabb":
        viewer.add_image(scenes.image(), name=name, blending="additive", metadata={SOURCE_KEY: name})
    assert selection.images == list(viewer.layers)[:2]
    assert Selection(viewer.layers).images == list(viewer.layers)[2:]
