import numpy as np
import pytest

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.finishing import Finisher
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.proofreader import Proofreader
from napari_scribbleseg.plugin.tools import Tools
from plugin import scenes
from plugin.scenes import DISC, SQUARE, assert_same_regions, catch_up, finish

THEIRS = np.array([0, 0, 40, 7], np.uint16)[scenes.truth()]
IN_DISC, IN_SQUARE = (22, 20), (45, 58)


@pytest.fixture
def kept(viewer, controller, scribbles):
    scribbles.data, scribbles.brush_size = 0 * scribbles.data, 6
    controller.selection.choose_kept(viewer.add_labels(THEIRS.copy()))
    controller.set_live(True)
    return controller.selection.kept


def correct(controller, action, *dabs):
    for place in dabs:
        controller.selection.scribbles.paint(place, DISC)
    action(Proofreader(controller))
    finish(controller)


def keep(controller):
    controller.keep()
    finish(controller)


@pytest.mark.parametrize(
    ("action", "dabs", "ids"),
    [
        (Proofreader.delete, [IN_DISC], [0, 0, 7, 7]),
        (Proofreader.delete, [IN_DISC, IN_SQUARE], [0, 0, 0, 0]),
        (Proofreader.merge, [IN_DISC, IN_SQUARE], [7, 7, 7, 7]),
        (Proofreader.split, [(45, 51), (45, 61)], [40, 40, 41, 7]),
        (Proofreader.reopen, [IN_SQUARE], [40, 40, 0, 0]),
    ],
)
def test_each_correction_is_one_undo_step(controller, scribbles, kept, action, dabs, ids):
    correct(controller, action, *dabs)
    assert kept.data[[22, 22, 45, 45], [12, 28, 49, 68]].tolist() == ids
    assert not kept.data[THEIRS == 0].any()
    assert scribbles.data.any() == (action is Proofreader.reopen)
    controller.undo()
    finish(controller)
    np.testing.assert_array_equal(kept.data, THEIRS)
    assert all(scribbles.data[place] for place in dabs)
    assert controller.status == guidance.ON_KEPT
    assert not controller.history.can_undo


def test_the_rim_of_the_brush_points_at_nothing(controller, scribbles, kept):
    kept.data[34:56, 60:70], scribbles.brush_size = 8, 10
    correct(controller, Proofreader.delete, (45, 56))
    assert np.unique(kept.data).tolist() == [0, 8, 40]


@pytest.mark.parametrize(
    ("action", "dabs", "message"),
    [
        (Proofreader.delete, [], "No stroke lies on a kept object"),
        (Proofreader.reopen, [(5, 70)], "No stroke lies on a kept object"),
        (Proofreader.merge, [IN_DISC], "only on object 40"),
        (Proofreader.split, [IN_DISC], "takes two strokes"),
        (Proofreader.reopen, [IN_DISC, IN_SQUARE], "on 2 objects"),
    ],
)
def test_an_unclear_correction_changes_nothing(controller, kept, action, dabs, message):
    correct(controller, action, *dabs)
    assert message in controller.status.text
    np.testing.assert_array_equal(kept.data, THEIRS)


def test_a_reopened_object_has_its_shape_and_goes_back_as_it_was(viewer, controller, kept):
    correct(controller, Proofreader.reopen, IN_DISC)
    np.testing.assert_array_equal(viewer.layers["Preview"].data > 0, THEIRS == 40)
    correct(controller, Proofreader.delete)
    assert "Object 40 is still open" in controller.status.text
    keep(controller)
    np.testing.assert_array_equal(kept.data, THEIRS)


def test_a_corrected_object_keeps_its_id(controller, scribbles, kept):
    kept.data[:22] = 0
    correct(controller, Proofreader.reopen, (27, 20))
    scribbles.paint((22, 40), 1)
    catch_up(controller)
    keep(controller)
    assert_same_regions(kept.data, THEIRS)


def test_reopen_brings_back_the_strokes_that_made_the_object(viewer, controller, scribbles):
    strokes = np.where(scenes.strokes() == SQUARE, 1, scenes.strokes())
    scribbles.data, controller.keep_as = strokes.copy(), KeepAs.OBJECTS
    keep(controller)
    shape = viewer.layers["Kept"].data > 0
    correct(controller, Proofreader.reopen, (16, 20))
    np.testing.assert_array_equal(scribbles.data, strokes)
    np.testing.assert_array_equal(viewer.layers["Preview"].data == DISC, shape)


@pytest.mark.parametrize(
    "leave",
    [
        lambda controller: controller.selection.choose_kept(None),
        lambda controller: controller.viewer.layers.remove("strokes"),
        lambda controller: Tools(controller).create_scribbles(),
    ],
    ids=["another Kept", "scribbles deleted", "new scribbles"],
)
def test_an_open_object_goes_back_when_its_layers_are_left(controller, kept, leave):
    correct(controller, Proofreader.reopen, IN_DISC)
    leave(controller)
    np.testing.assert_array_equal(kept.data, THEIRS)


def test_nothing_is_exported_without_the_open_object(controller, kept, tmp_path):
    correct(controller, Proofreader.reopen, IN_DISC)
    Finisher(controller).export(tmp_path / "labels.tif")
    finish(controller)
    assert "Object 40 is still open" in controller.status.text
    assert not (tmp_path / "labels.tif").exists()
