import os

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_scribbleseg import Settings, load_project, read_labels
from napari_scribbleseg.io.statements import NeverTouches
from napari_scribbleseg.plugin.autosave import Autosave
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.finishing import CleanUp, Finisher
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.projects import Projects
from napari_scribbleseg.plugin.proofreader import Proofreader
from plugin import scenes
from plugin.scenes import DISC, SQUARE, finish


@pytest.fixture
def worked(viewer, tmp_path):
    """An image from a file, with kept labels, a name, a rule, a setting and new strokes."""
    tifffile.imwrite(tmp_path / "scene.tif", scenes.image())
    controller = opened(tmp_path / "scene.tif", viewer)
    controller.selection.scribbles.data = scenes.strokes()
    LegendEditor(controller).rename(DISC, "disc")
    LegendEditor(controller).set_color(DISC, "#12ab34")
    LegendEditor(controller).add_rule(NeverTouches(label=DISC, other=SQUARE))
    controller.configure(Settings(smoothness=2), "auto")
    controller.keep()
    finish(controller)
    controller.selection.scribbles.paint((22, 20), DISC)
    return controller


def opened(path, viewer=None):
    controller = Controller(viewer or ViewerModel())
    Projects(controller).open(path)
    finish(controller)
    return controller


def saved(controller, folder):
    Projects(controller).save(folder / "work.scribbleseg")
    finish(controller)
    return folder / "work.scribbleseg"


def assert_same_work(found, wanted):
    np.testing.assert_array_equal(found.selection.images[0].data, wanted.selection.images[0].data)
    np.testing.assert_array_equal(found.selection.scribbles.data, wanted.selection.scribbles.data)
    np.testing.assert_array_equal(found.selection.kept.data, wanted.selection.kept.data)
    np.testing.assert_allclose(found.selection.kept.get_color(1), np.array([0x12, 0xAB, 0x34, 255]) / 255, atol=1e-6)
    assert (found.selection.legend, found.settings) == (wanted.selection.legend, wanted.settings)


def test_a_project_comes_back_whole(worked, tmp_path):
    assert_same_work(opened(saved(worked, tmp_path)), worked)


def test_an_object_that_is_open_is_saved_too(worked, tmp_path):
    before = worked.selection.kept.data.copy()
    Proofreader(worked).reopen()
    finish(worked)
    assert worked.history.reopened
    np.testing.assert_array_equal(load_project(saved(worked, tmp_path)).kept.dense(), before)


def test_unsaved_work_is_recovered_once_its_process_is_gone(worked, tmp_path):
    folder, projects = tmp_path / "autosave", Projects(worked)
    autosave = Autosave(worked, projects, folder)
    worked.selection.scribbles.paint((5, 5), 1)
    autosave.save()
    autosave.writing.result()
    assert not Autosave(worked, projects, folder).leftovers

    (path,) = folder.iterdir()
    os.utime(path, (0, 0))  # from before this process began
    later = Controller(ViewerModel())
    recovery = Autosave(later, Projects(later), folder)
    recovery.recover()
    finish(later)
    assert_same_work(later, worked)

    projects.save(tmp_path / "work.scribbleseg")
    finish(worked)
    autosave.writing.result()
    assert not path.exists()


def test_a_failed_autosave_is_reported(worked, tmp_path):
    autosave = Autosave(worked, Projects(worked), tmp_path / "scene.tif" / "autosave")
    worked.selection.scribbles.paint((5, 5), 1)
    autosave.save()
    assert autosave.writing.exception()
    autosave.save()
    assert "Autosave failed" in worked.status.text


def test_export_has_the_names_as_they_are_now(worked, tmp_path):
    LegendEditor(worked).rename(SQUARE, "square")
    Finisher(worked).export(tmp_path / "labels.nrrd")
    finish(worked)
    labels, names = read_labels(tmp_path / "labels.nrrd")
    np.testing.assert_array_equal(labels, worked.selection.kept.data)
    assert names == {1: "disc", 2: "square"}


def test_clean_up_is_one_undo_step(worked):
    kept = worked.selection.kept.data
    clean = kept.copy()
    kept[22, 20], kept[2, 70] = 0, 1
    flawed = kept.copy()
    Finisher(worked).clean_up(CleanUp(fills_holes=True, drops_specks=True))
    finish(worked)
    np.testing.assert_array_equal(kept, clean)
    worked.undo()
    np.testing.assert_array_equal(kept, flawed)


def test_work_is_autosaved_before_another_image_takes_its_place(worked, tmp_path):
    projects, strokes = Projects(worked), worked.selection.scribbles
    autosave = Autosave(worked, projects, tmp_path / "autosave")
    strokes.paint((5, 5), 1)
    projects.open(tmp_path / "scene.tif")
    finish(worked)
    autosave.writing.result()
    (path,) = (tmp_path / "autosave").iterdir()
    np.testing.assert_array_equal(load_project(path).scribbles.dense(), strokes.data)


@pytest.mark.parametrize("when", ["during", "after"])
def test_a_change_during_or_after_saving_is_autosaved(worked, tmp_path, when):
    projects = Projects(worked)
    autosave = Autosave(worked, projects, tmp_path / "autosave")
    projects.save(tmp_path / "work.scribbleseg")
    if when == "during":
        worked.selection.scribbles.paint((5, 5), 1)
    finish(worked)
    if when == "after":
        LegendEditor(worked).rename(SQUARE, "square")
    autosave.save()
    autosave.writing.result()
    assert_same_work(opened(*(tmp_path / "autosave").iterdir()), worked)


def test_each_of_two_images_keeps_its_own_strokes_and_labels(worked, tmp_path):
    selection = worked.selection
    first = selection.images, selection.scribbles, selection.kept
    tifffile.imwrite(tmp_path / "other.tif", -scenes.image())
    Projects(worked).open(tmp_path / "other.tif")
    finish(worked)
    second = selection.images, selection.scribbles, selection.kept
    assert ([image.name for image in second[0]], second[2]) == (["other"], None)
    selection.choose_images(first[0])
    assert (selection.images, selection.scribbles, selection.kept) == first
    selection.choose_scribbles(second[1])
    assert (selection.images, selection.scribbles, selection.kept) == second
