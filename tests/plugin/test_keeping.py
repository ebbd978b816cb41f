import dask.array as da
import numpy as np
import pytest

from napari_scribbleseg.io.numbering import class_numbers
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.numbering import KeepAs, stroke_numbers
from napari_scribbleseg.plugin.placing import NAMES_KEY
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


def test_classes_that_were_numbered_around_another_background_are_not_mixed(viewer, controller, scribbles):
    scribbles.data = np.where(scenes.strokes() == SQUARE, BACKGROUND, scenes.strokes())
    keep(controller)
    before = viewer.layers["Kept"].data.copy()
    scribbles.data = scenes.strokes() * (scenes.strokes() != DISC)
    LegendEditor(controller).set_background(None)
    keep(controller)
    assert "numbered with label 1 as the background" in controller.status.text
    np.testing.assert_array_equal(viewer.layers["Kept"].data, before)


def test_a_class_never_takes_the_number_of_another_tools_object(viewer, controller):
    theirs = np.zeros(scenes.SHAPE, np.uint8)
    theirs[0] = np.arange(1, 81)
    kept = choose_kept(viewer, controller, theirs.copy())
    keep(controller, KeepAs.CLASSES)
    assert "number 1 is an object already" in controller.status.text
    np.testing.assert_array_equal(kept.data, theirs)


def test_objects_take_their_labels_name_and_a_new_dock_goes_on_numbering_them(viewer, controller):
    LegendEditor(controller).rename(DISC, "disc")
    keep(controller, KeepAs.OBJECTS)
    kept = viewer.layers["Kept"]
    assert kept.metadata[NAMES_KEY] == {kept.data[22, 20]: "disc"}
    assert Controller(viewer).keep_as is KeepAs.OBJECTS


def test_a_large_keep_is_undone_and_leaves_napari_nothing_stale(monkeypatch, viewer, controller):
    monkeypatch.setattr("napari_scribbleseg.plugin.changes._MOST_IN_NAPARIS_HISTORY", 600)
    kept = choose_kept(viewer, controller, np.zeros(scenes.SHAPE[::-1], np.uint8).T)
    kept.brush_size, kept.mode = 3, "erase"
    for label in 9, 0:
        kept.paint((16, 20), label)
    keep(controller)
    kept.undo()
    assert_same_regions(kept.data, scenes.truth() - 1)
    assert kept.mode == "erase"
    controller.undo()
    assert not kept.data.any()


def test_a_colour_reaches_the_strokes_preview_and_the_kept_class(viewer, solved, scribbles):
    disc = scribbles.get_color(DISC)
    LegendEditor(solved).set_color(SQUARE, "#00ff00")
    assert viewer.layers["Preview"].get_color(SQUARE).tolist() == scribbles.get_color(SQUARE).tolist() == [0, 1, 0, 1]
    keep(solved)
    LegendEditor(solved).set_color(SQUARE, "#0000ff")
    assert viewer.layers["Kept"].get_color(SQUARE - 1).tolist() == [0, 0, 1, 1]
    np.testing.assert_array_equal(scribbles.get_color(DISC), disc)
