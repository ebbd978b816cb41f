import dask.array as da
import numpy as np
import pytest

from napari_scribbleseg.plugin.keeping import KeepAs, class_numbers, stroke_numbers
from plugin import scenes
from plugin.scenes import BACKGROUND, DISC, SQUARE, assert_same_regions, finish


def keep(controller, keep_as=KeepAs.CLASSES):
    controller.keep_as = keep_as
    controller.keep()
    finish(controller)


def choose_kept(viewer, controller, data, **keywords):
    layer = viewer.add_labels(data, **keywords)
    controller.selection.choose_kept(layer)
    return layer


@pytest.mark.parametrize(
    ("background", "numbers"),
    [(1, [0, 0, 1, 2, 8]), (2, [0, 1, 0, 2, 8]), (9, [0, 1, 2, 3, 0]), (None, [0, 1, 2, 3, 9])],
)
def test_class_numbers(background, numbers):
    assert class_numbers(np.array([0, 1, 2, 3, 9], np.uint8), background).tolist() == numbers


@pytest.mark.parametrize("background", [1, 2, 255, None])
def test_stroke_numbers_undo_class_numbers(background):
    labels = np.arange(1, 256, dtype=np.uint8)
    np.testing.assert_array_equal(stroke_numbers(class_numbers(labels, background), background), labels)


def test_keep_moves_exactly_the_foreground_of_preview(viewer, solved, scribbles):
    shown = viewer.layers["Preview"].data.copy()
    keep(solved)
    kept = viewer.layers["Kept"]
    np.testing.assert_array_equal(kept.data, shown - 1)
    np.testing.assert_allclose(kept.get_color(DISC - 1), scribbles.get_color(DISC))
    assert not viewer.layers["Preview"].data.any()
    assert not scribbles.data.any()
    assert solved.status.text.startswith("Kept 2 classes")


def test_keep_waits_for_the_strokes_as_they_are_now(viewer, solved, scribbles):
    scribbles.data = np.where(scribbles.data == SQUARE, 9, scribbles.data)
    keep(solved)
    assert viewer.layers["Kept"].data[50, 60] == 8


def test_objects_get_fresh_ids(viewer, controller, scribbles):
    scribbles.data = np.minimum(scribbles.data, DISC)
    kept = choose_kept(viewer, controller, np.zeros(scenes.SHAPE, np.uint16))
    kept.data[0, 0] = 500
    keep(controller, KeepAs.OBJECTS)
    assert 500 < kept.data[22, 20] < kept.data[50, 60]


def test_solves_and_keeps_leave_kept_pixels_alone(viewer, controller):
    theirs = np.zeros(scenes.SHAPE, np.uint8)
    theirs[10:23, :30] = 40
    kept = choose_kept(viewer, controller, theirs.copy(), visible=False)
    controller.segment()
    finish(controller)
    assert not viewer.layers["Preview"].data[theirs > 0].any()
    controller.keep()
    kept.data[50, 60] = theirs[50, 60] = 41
    finish(controller)
    assert_same_regions(kept.data, np.where(theirs, theirs, scenes.truth() - 1))
    np.testing.assert_array_equal(kept.data[theirs > 0], theirs[theirs > 0])


def test_undo_restores_all_three_layers_in_one_step(viewer, solved, scribbles):
    keep(solved)
    solved.undo()
    finish(solved)
    assert not viewer.layers["Kept"].data.any()
    np.testing.assert_array_equal(scribbles.data, scenes.strokes())
    assert_same_regions(viewer.layers["Preview"].data, scenes.truth())
    assert not solved.history.can_undo


def test_undo_spares_what_was_painted_since(viewer, solved, scribbles):
    keep(solved)
    kept = viewer.layers["Kept"]
    kept.data[22, 20] = kept.data[0, 0] = 7
    scribbles.data[3, 10] = scribbles.data[8, 60] = SQUARE
    solved.undo()
    finish(solved)
    assert np.argwhere(kept.data).tolist() == [[0, 0], [22, 20]]
    assert scribbles.data[3, 10] == scribbles.data[8, 60] == SQUARE


def test_keeps_are_undone_last_first(viewer, controller, scribbles):
    rounds = []
    for other in (SQUARE, DISC):
        strokes = np.where(scenes.strokes() == other, BACKGROUND, scenes.strokes())
        scribbles.data = strokes
        keep(controller)
        rounds.append(viewer.layers["Kept"].data.copy())
    assert_same_regions(rounds[1], scenes.truth() - 1)
    controller.undo()
    finish(controller)
    np.testing.assert_array_equal(viewer.layers["Kept"].data, rounds[0])
    assert controller.history.can_undo


def test_undo_is_gone_with_its_layer(viewer, solved):
    keep(solved)
    viewer.layers.remove("Kept")
    assert not solved.history.can_undo


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.pad(np.full((1, 1), 255, np.uint8), ((0, 63), (0, 79))), "Convert data type"),
        (da.zeros(scenes.SHAPE, dtype=np.uint8), "Choose another layer"),
        (np.uint8(scenes.truth() == DISC), "Label 2 is painted only on kept pixels"),
    ],
    ids=["ids overflow", "lazy", "strokes on kept pixels"],
)
def test_a_keep_that_cannot_be_done_loses_nothing(viewer, controller, scribbles, data, message):
    before = np.array(data)
    kept = choose_kept(viewer, controller, data)
    keep(controller, KeepAs.OBJECTS)
    assert controller.status.is_error
    assert message in controller.status.text
    np.testing.assert_array_equal(kept.data, before)
    np.testing.assert_array_equal(scribbles.data, scenes.strokes())
