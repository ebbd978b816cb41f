import threading

import numpy as np
import pytest
from napari.layers import Layer

from napari_scribbleseg import Segmenter, Settings, segment_layer
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.worker import Map
from plugin import scenes
from plugin.scenes import DISC, SQUARE, assert_same_regions, finish


@pytest.fixture
def updates(monkeypatch):
    """The segmenter, thread and settings of each call into the real solver."""
    calls, update = [], Segmenter.update

    def record(segmenter, scribbles, **keywords):
        calls.append((segmenter, threading.current_thread(), keywords["settings"]))
        return update(segmenter, scribbles, **keywords)

    monkeypatch.setattr(Segmenter, "update", record)
    return calls


def names(viewer):
    return [layer.name for layer in viewer.layers]


def segment(controller):
    controller.segment()
    finish(controller)


def test_the_status_leads_from_an_empty_viewer_to_a_result(viewer):
    controller = Controller(viewer)
    assert controller.status == guidance.NO_IMAGE
    viewer.add_image(scenes.image(), scale=(2, 3))
    assert controller.status == guidance.NO_SCRIBBLES
    Tools(controller).create_scribbles()
    scribbles = viewer.layers.selection.active
    assert (scribbles.mode, scribbles.selected_label, list(scribbles.scale)) == ("paint", 1, [2, 3])
    assert "background" in controller.status.text
    scribbles.paint((3, 3), 1)
    scenes.catch_up(controller)
    assert "object" in controller.status.text
    scribbles.data = scenes.strokes()
    scenes.catch_up(controller)
    assert controller.status == guidance.READY
    controller.segment()
    assert "compiles" in controller.status.text
    finish(controller)
    assert "Keep" in controller.status.text


def test_preview_is_added_once_under_the_strokes_and_cannot_be_painted(viewer, solved, scribbles):
    preview = viewer.layers["Preview"]
    assert_same_regions(preview.data, scenes.truth())
    preview.name = "renamed"
    scribbles.data = np.where(scribbles.data == SQUARE, 9, scribbles.data)
    segment(solved)
    assert names(viewer) == ["image", "renamed", "strokes"]
    assert preview.data[50, 60] == 9
    assert not preview.editable


def test_preview_has_the_colours_of_the_strokes_and_a_clear_background(viewer, solved, scribbles):
    preview = viewer.layers["Preview"]
    np.testing.assert_allclose(preview.get_color(DISC), scribbles.get_color(DISC))
    assert preview.get_color(1)[3] == 0
    LegendEditor(solved).set_background(DISC)
    assert (preview.get_color(1)[3], preview.get_color(DISC)[3]) == (1, 0)


@pytest.mark.parametrize("name", ["Preview", "Uncertainty"])
def test_a_duplicate_of_a_solvers_layer_is_left_alone(viewer, controller, name):
    controller.show_maps([Map.UNCERTAINTY])
    segment(controller)
    data, *keywords_and_kind = viewer.layers.pop(name).as_layer_data_tuple()
    duplicate = viewer.add_layer(Layer.create(np.full_like(data, 5), *keywords_and_kind))
    segment(controller)
    assert np.all(duplicate.data == 5)
    assert duplicate in viewer.layers
    assert len(viewer.layers) == 5


def test_an_unexpected_failure_is_raised_and_the_next_solve_works(monkeypatch, viewer, controller):
    def fail(*_, **__):
        raise RuntimeError("The driver crashed.")

    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "update", fail)
        with pytest.raises(RuntimeError):
            segment(controller)
    assert (controller.run, controller.status.text) == (None, "The driver crashed.")
    segment(controller)
    assert "Preview" in viewer.layers


def test_a_solve_changes_neither_the_selected_layer_nor_the_tool(viewer, controller, scribbles):
    scribbles.mode = "erase"
    controller.show_maps(list(Map))
    for action in (controller.segment, controller.keep):
        action()
        finish(controller)
        assert (viewer.layers.selection.active, scribbles.mode) == (scribbles, "erase")


def test_the_segmenter_is_reused_off_the_calling_thread_until_the_image_changes(updates, solved, image, scribbles):
    scribbles.paint((10, 60), 1)
    segment(solved)
    image.data = image.data + 1
    segment(solved)
    image.data[0, 0] += 1
    segment(solved)
    segmenters, threads, _ = zip(*updates, strict=True)
    assert [segmenters.index(segmenter) for segmenter in segmenters] == [0, 0, 2, 3]
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    "change",
    [
        lambda controller: controller.selection.scribbles.paint((10, 60), 1),
        lambda controller: controller.configure(Settings(smoothness=2), "auto"),
        lambda controller: LegendEditor(controller).set_meaning(DISC, "object"),
    ],
    ids=["stroke", "setting", "meaning"],
)
def test_a_change_puts_preview_out_of_date(solved, change):
    change(solved)
    scenes.catch_up(solved)
    assert solved.status == guidance.OUT_OF_DATE


def test_undoing_a_stroke_makes_preview_current_again(solved, scribbles):
    edits = []
    scribbles.paint((10, 60), 1)
    scenes.catch_up(solved)
    solved.watcher.edited.connect(lambda: edits.append(True))
    scribbles.undo()
    assert edits
    scenes.catch_up(solved)
    assert "Keep" in solved.status.text


def test_an_overruled_meaning_reaches_the_solver_while_its_label_is_painted(updates, controller):
    LegendEditor(controller).set_meaning(DISC, "alike")
    LegendEditor(controller).set_meaning(77, "object")
    segment(controller)
    assert dict(updates[-1][2].meanings) == {DISC: "alike"}
    assert DISC not in controller.inferred_meanings
    LegendEditor(controller).set_meaning(DISC, None)
    segment(controller)
    assert not updates[-1][2].meanings
    assert controller.inferred_meanings == dict(controller.result.meanings)


def test_a_script_gets_the_layers_meanings_under_its_own(viewer, updates, controller, image, scribbles):
    for label in (DISC, SQUARE):
        LegendEditor(controller).set_meaning(label, "alike")
    segment_layer(viewer, image, scribbles, settings=Settings(meanings={SQUARE: "object"}))
    assert updates[-1][2].meanings == {DISC: "alike", SQUARE: "object"}


def test_maps_come_on_request_follow_the_result_and_go(viewer, updates, solved, image, scribbles):
    solved.show_maps(list(Map))
    finish(solved)
    assert len(updates) == 1
    assert viewer.layers["Probability of 2"].data[22, 20] > 0.9
    np.testing.assert_array_equal(viewer.layers["Uncertainty"].data, 1 - solved.result.confidence)
    assert solved.selection.image_choices == [image]
    scribbles.data = scribbles.data * (scribbles.data != SQUARE)
    segment(solved)
    assert set(names(viewer)) == {"image", "strokes", "Preview", "Uncertainty", "Probability of 1", "Probability of 2"}
    solved.show_maps([])
    assert names(viewer) == ["image", "Preview", "strokes"]


def test_a_second_controller_takes_over_the_same_layers(viewer, solved):
    LegendEditor(solved).set_background(None)
    second = Controller(viewer)
    second.keep()
    finish(second)
    assert names(viewer) == ["image", "Kept", "Preview", "strokes"]
    assert_same_regions(viewer.layers["Kept"].data, scenes.truth())
    assert Controller(viewer).selection.kept is viewer.layers["Kept"]


def test_preview_stays_pending_when_another_layer_is_chosen_to_keep_in(viewer, solved):
    solved.selection.choose_kept(viewer.add_labels(np.uint8(np.indices(scenes.SHAPE)[0] == 0)))
    finish(solved)
    assert solved.shown is not None
    assert solved.status == guidance.OUT_OF_DATE


def test_preview_comes_out_from_under_the_next_image(viewer, solved):
    solved.selection.choose_images([viewer.add_image(scenes.image(), name="next")])
    Tools(solved).create_scribbles()
    assert not viewer.layers["Preview"].data.any()
    viewer.layers["Scribbles"].data = scenes.strokes()
    segment(solved)
    assert names(viewer) == ["image", "strokes", "next", "Preview", "Scribbles"]
