"""Huge volumes and taught models, without a window."""

import dask.array as da
import numpy as np
import pytest
import zarr

from napari_scribbleseg import load_project
from napari_scribbleseg.io.statements import InOrder
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.autosave import Autosave
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.projects import Projects
from napari_scribbleseg.plugin.proofreader import Proofreader
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.spreading import Destination, Spreader
from napari_scribbleseg.plugin.tools import Tools
from plugin import scenes
from plugin.scenes import DISC, SQUARE, assert_same_regions, catch_up, finish

SIDE, CORNER = 4000, (2000, 1280, 1600)


class Endless:
    """The scene, over and over."""

    shape, dtype, ndim, size = (SIDE,) * 3, np.dtype(np.float32), 3, SIDE**3

    def __getitem__(self, key):
        z, y, x = (np.arange(SIDE)[part] for part in key)
        plane = scenes.image()[np.ix_(np.atleast_1d(y) % 64, np.atleast_1d(x) % 80)].reshape(*y.shape, *x.shape)
        return np.broadcast_to(plane, (*z.shape, *plane.shape))


@pytest.fixture
def huge(viewer):
    """256 GB, with strokes on one scene, which is in view."""
    viewer.add_image(scenes.Counted(Endless()), contrast_limits=(0, 255), visible=False)
    controller = Controller(viewer)
    Tools(controller).create_scribbles()
    viewer.dims.set_point(0, CORNER[0])
    viewer.scene.camera.center, viewer.scene.camera.zoom = np.add(CORNER[1:], (32, 40)), 9
    where = np.nonzero(scenes.strokes()[np.newaxis])
    controller.selection.scribbles.data_setitem(tuple(map(np.add, where, CORNER)), scenes.strokes()[where[1:]])
    return controller


def test_only_the_view_and_the_strokes_surroundings_are_read(viewer, huge):
    pixels = huge.selection.images[0].data
    pixels.boxes.clear()
    huge.segment()
    finish(huge)
    assert huge.scope is Scope.VIEW
    assert_same_regions(viewer.layers["Preview"].data[2000, 1280:1344, 1600:1680], scenes.truth())
    assert 0 < pixels.read < pixels.size / 1000
    assert viewer.layers["Preview"].data.nbytes + huge.selection.scribbles.data.nbytes < 2**22
    huge.keep()
    assert "Run whole" in huge.status.text


def test_the_3d_view_reads_no_huge_strokes(viewer, huge):
    viewer.dims.ndisplay = 3
    catch_up(huge)
    assert huge.status == guidance.OUT_OF_VIEW


def test_huge_strokes_are_undone_autosaved_and_reopened(viewer, huge, tmp_path):
    projects, scribbles = Projects(huge), huge.selection.scribbles
    autosave = Autosave(huge, projects, tmp_path)
    before = scribbles.data.sparse()
    scribbles.paint((2000, 9, 9), 5)
    scribbles.undo()
    autosave.save()
    autosave.writing.result()
    (path,) = tmp_path.iterdir()
    assert path.stat().st_size < 10_000
    assert load_project(path).scribbles.to_bytes() == before.to_bytes()
    viewer.layers.remove(scribbles)
    projects.open(path)
    finish(huge)
    np.testing.assert_array_equal(huge.selection.scribbles.data[2000, 1280:1344, 1600:1680], scenes.strokes())


def test_a_label_that_depended_on_position_is_named_on_teaching_and_applying(viewer, controller, scribbles, tmp_path):
    LegendEditor(controller).rename(DISC, "disc")
    LegendEditor(controller).set_meaning(DISC, "object")
    Spreader(controller).teach([scribbles], tmp_path / "model")
    finish(controller)
    assert "depended on it: disc" in controller.status.text
    Spreader(controller).apply(tmp_path / "model")
    finish(controller)
    assert "depended on it: disc" in controller.status.text
    assert_same_regions(viewer.layers["image labels"].data, scenes.truth() - 1)
    assert controller.selection.scribbles is scribbles


@pytest.mark.parametrize(("label", "name"), [(DISC, "square"), (SQUARE, "disc")])
def test_layers_that_number_their_labels_differently_teach_nothing(controller, scribbles, tmp_path, label, name):
    LegendEditor(controller).rename(DISC, "disc")
    Tools(controller).create_scribbles()
    LegendEditor(controller).rename(label, name)
    Spreader(controller).teach([scribbles, controller.selection.scribbles], tmp_path / "model")
    finish(controller)
    assert "Give each number the same name" in controller.status.text
    assert not (tmp_path / "model").exists()


def test_a_model_from_one_frame_with_a_rule_labels_all_frames_on_disk(viewer, tmp_path):
    viewer.add_image(da.stack([scenes.image()] * 2), axis_labels=("t", "y", "x"), translate=(0, 5, 7))
    scribbles = viewer.add_labels(np.stack([scenes.strokes(), 0 * scenes.strokes()]), translate=(0, 5, 7))
    controller = Controller(viewer)
    LegendEditor(controller).add_rule(InOrder(labels=(DISC, SQUARE), direction=(0, 0, 1)))
    Spreader(controller).teach([scribbles], tmp_path / "model")
    finish(controller)
    Spreader(controller).apply(tmp_path / "model", Destination(tmp_path / "labels.zarr"))
    finish(controller)
    assert not controller.status.is_error, controller.status.text
    assert_same_regions(zarr.open_array(tmp_path / "labels.zarr" / "0")[:], np.stack([scenes.truth() - 1] * 2))
    assert viewer.layers["labels"].translate.tolist() == [0, 5, 7]


def test_news_of_a_job_outlasts_the_solve_that_it_arrives_in(controller, scribbles, tmp_path):
    Spreader(controller).teach([scribbles], tmp_path / "model")
    controller.jobs.current.outcome.result()
    controller.segment()
    finish(controller)
    assert controller.status.text.startswith("Saved the model")


def test_a_long_series_has_tiled_strokes_and_still_keeps_and_reopens(monkeypatch, viewer):
    monkeypatch.setattr("napari_scribbleseg.plugin.tiled.MOST_DENSE_PIXELS", 10_000)
    viewer.add_image(np.stack([scenes.image()] * 10), axis_labels=("t", "y", "x"))
    controller = Controller(viewer)
    Tools(controller).create_scribbles()
    viewer.dims.set_point(0, 9)
    scribbles = controller.selection.scribbles
    scribbles.data[9] = scenes.strokes()
    controller.keep()
    finish(controller)
    assert_same_regions(viewer.layers["Kept"].data[9], scenes.truth() - 1)
    assert scribbles.data.nbytes == 0
    scribbles.paint((9, 22, 20), DISC)
    Proofreader(controller).reopen()
    finish(controller)
    assert viewer.layers["Preview"].data[9, 22, 20]
    for _ in range(2):
        controller.undo()
    assert not viewer.layers["Kept"].data.any()
    assert scribbles.data[9, 45, 60] == SQUARE
