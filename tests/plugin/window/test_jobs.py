"""The manual's jobs, from file to file. With SCRIBBLESEG_SCREENSHOTS set to a folder, each leaves a picture there."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from napari.layers import Labels
from napari.utils.key_bindings import coerce_keybinding
from PIL import Image
from qtpy.QtWidgets import QFileDialog, QMessageBox
from scipy import ndimage
from scipy.spatial import KDTree

from napari_scribbleseg import load_model, read_labels
from napari_scribbleseg.plugin.chores import Reins
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.placing import NAMES_KEY
from napari_scribbleseg.plugin.request import Scope
from plugin.scenes import assert_same_regions
from plugin.window.user import LEFT, LONG_ENOUGH_TO_COMPILE_MS, User
from sample_files import assert_same_grid, write_series


class Annotator(User):
    """Also answers file dialogs."""

    def __init__(self, monkeypatch, *arguments):
        super().__init__(*arguments)
        self._monkeypatch = monkeypatch
        monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)

    def answer(self, path):
        for dialog in "getOpenFileName", "getSaveFileName":
            self._monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    def choose_file(self, button, path):
        self.answer(path)
        self.press_and_wait(button)
        self.wait()

    def open(self, path):
        self.choose_file(self.dock.files_panel.open_button, path)
        self.dock.controller.selection.scribbles.brush_size = 3

    def stroke(self, label, *pixels):
        """Along these pixels of the slice that is shown. `User.drag` does the same with the mouse, but slowly."""
        scribbles = self.dock.controller.selection.scribbles
        with scribbles.block_history():
            for start, end in zip(pixels, pixels[1:] or pixels, strict=False):
                for pixel in np.linspace(start, end, 1 + np.abs(np.subtract(start, end)).max()):
                    scribbles.paint((*self.viewer.dims.current_step[:-2], *pixel), label, refresh=False)
        scribbles.refresh()

    def name(self, row, text):
        self.type(self.dock.labels_panel.rows[row].name_box, f"{text}\r")

    def photograph(self, name):
        self.wait()
        assert not self.dock.controller.status.is_error, self.dock.controller.status.text
        if folder := os.environ.get("SCRIBBLESEG_SCREENSHOTS"):
            self.qtbot.wait(300)
            picture = Image.fromarray(self.viewer.screenshot(canvas_only=False, flash=False)[..., :3])
            picture.quantize(128, Image.Quantize.FASTOCTREE).save(Path(folder) / f"job-{name}.png", optimize=True)


@pytest.fixture
def user(monkeypatch, qtbot, viewer, open_dock):
    return Annotator(monkeypatch, qtbot, viewer, open_dock())


def balls(shape, centres, radius, spacing=1):
    """Numbered from 1. Where two overlap, the nearer centre wins."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances, nearest = KDTree(np.multiply(centres, spacing)).query(places)
    return (nearest + 1) * (distances < radius)


def noisy(values, noise):
    return (
        ndimage.gaussian_filter(1.0 * values, 0.5) + np.random.default_rng(0).normal(0, noise, values.shape)
    ).round()


def test_count_nuclei_in_an_imagej_stack(user, viewer, tmp_path):
    centres = [(7, 20, 20), (7, 22, 62), (7, 64, 24), (7, 64, 41), (6, 72, 76)]
    nuclei = balls((15, 96, 96), centres, 5, spacing=(1, 0.5, 0.5))
    channels = [noisy(100 + 400 * (nuclei > 0), 20), noisy(100 + 20 * nuclei, 5)]
    metadata = {"axes": "ZCYX", "spacing": 1, "unit": "um"}
    stack = np.stack(channels, 1).astype(np.uint16)
    tifffile.imwrite(tmp_path / "nuclei.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)

    user.open(tmp_path / "nuclei.tif")
    user.name(1, "nucleus")
    user.stroke(1, (42, 6), (42, 90), (6, 86))
    user.stroke(2, (20, 15), (20, 25))
    user.stroke(2, (22, 57), (22, 67))
    user.stroke(2, (72, 72), (72, 80))
    user.photograph("nuclei")
    user.press_and_wait(user.dock.finishing_panel.clean_up_button)
    dialog = user.dialog()
    dialog.split.value = True
    user.confirm(dialog)
    user.press_and_wait(user.dock.finishing_panel.measure_button)
    assert user.dialog().count.value == "5 rows"
    user.choose_file(user.dialog().save_button, tmp_path / "nuclei.csv")

    with (tmp_path / "nuclei.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["name"] for row in rows} == {"nucleus"}
    np.testing.assert_allclose([float(row["volume (µm^3)"]) for row in rows], 4 / 3 * np.pi * 5**3, rtol=0.25)
    means = sorted(float(row["nuclei channel 2 mean"]) for row in rows)
    np.testing.assert_allclose(means, 100 + 20 * np.arange(1, 6), rtol=0.1)


def test_label_two_organs_in_a_dicom_series_for_nnunet(user, tmp_path):
    organs = balls((13, 80, 110), [(6, 36, 28), (6, 42, 80)], 13, spacing=(2.5, 0.8, 0.6))
    series = write_series(tmp_path / "ct", noisy(np.array([-80, 60, 170])[organs], 10))

    user.open(next(series.iterdir()))
    user.press(user.dock.labels_panel.add_button)
    user.name(1, "liver")
    user.name(2, "kidney")
    user.stroke(1, (8, 8), (8, 100), (8, 54), (72, 54), (72, 8), (72, 100))
    user.stroke(2, (36, 16), (36, 40))
    user.stroke(3, (42, 68), (42, 92))
    user.photograph("organs")
    user.choose_file(user.dock.finishing_panel.case_button, tmp_path)

    labels = tmp_path / "labelsTr" / "case_001.nii.gz"
    assert_same_grid(labels, series)
    assert_same_grid(labels, tmp_path / "imagesTr" / "case_001_0000.nii.gz")
    assert_same_regions(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(labels)), organs)
    assert json.loads((tmp_path / "dataset.json").read_text())["labels"] == {"background": 0, "liver": 1, "kidney": 2}


def test_label_touching_cells_one_at_a_time(user, viewer, tmp_path):
    centres = np.argwhere(np.ones((4, 4))) * 44 + 22 + np.random.default_rng(0).integers(-6, 7, (16, 2))
    cells = balls((176, 176), centres, np.inf)
    is_membrane = ndimage.maximum_filter(cells, 3) != ndimage.minimum_filter(cells, 3)
    tifffile.imwrite(tmp_path / "em.tif", noisy(180 - 130 * is_membrane, 8).astype(np.uint8))

    user.open(tmp_path / "em.tif")
    actions, finished = user.dock.actions_panel, np.zeros_like(cells)
    actions.scope.value, actions.keep_as.value = Scope.OBJECT, KeepAs.OBJECTS
    for number, cell in enumerate([6, 7, 11], 1):
        centre = centres[cell - 1]
        user.stroke(1, *centre + 33 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]))
        user.stroke(2, centre - 9, centre + 9)
        user.stroke(2, *centre + 9 * np.array([(1, -1), (-1, 1)]))
        for _ in range(6):
            user.wait()
            assert not user.dock.controller.status.is_error, user.dock.controller.status.text
            missed = ndimage.distance_transform_edt(
                (cells == cell) & (viewer.layers["Preview"].data == 1) & ~is_membrane
            )
            if missed.max() > 2:
                user.stroke(2, centre, np.unravel_index(missed.argmax(), missed.shape))
        user.photograph("cells")
        user.key("k")
        kept = viewer.layers["Kept"].data
        np.testing.assert_array_equal(kept * (kept != number), finished)
        assert_same_regions((kept == number) & ~is_membrane, (cells == cell) & ~is_membrane)
        finished = kept.copy()


def test_proofread_two_thousand_objects(user, viewer, tmp_path):
    centres = np.argwhere(np.ones((40, 50))) * 20 + 10
    centres[1] = 10, 23
    truth = balls((800, 1000), centres, 7.5)
    theirs = np.where(truth == 2, 1, truth)  # two as one
    theirs[30:38, 40:60] *= 40  # one as two
    theirs[38:43, 18:23] = 3000  # dirt
    theirs[:10, 60:80] = 0  # half missed
    tifffile.imwrite(tmp_path / "cells.tif", noisy(40 + 150 * (truth > 0), 6).astype(np.uint8))
    tifffile.imwrite(tmp_path / "cells_masks.tif", theirs.astype(np.uint16))

    user.open(tmp_path / "cells.tif")
    user.open(tmp_path / "cells_masks.tif")
    kept = viewer.layers["cells_masks"]
    viewer.scene.camera.center, viewer.scene.camera.zoom = (50, 45), 6
    user.stroke(2, (10, 8))
    user.stroke(2, (10, 25))
    user.key("g")
    user.stroke(2, (26, 50), (34, 50))
    user.key("j")
    user.stroke(2, (40, 20))
    user.key("d")
    user.stroke(2, (13, 70))
    user.key("r")
    user.stroke(1, (20, 60), (20, 80), (1, 80))
    user.photograph("proofreading")
    user.key("k")
    user.choose_file(user.dock.finishing_panel.export_button, tmp_path / "proofread.tif")

    found = tifffile.imread(tmp_path / "proofread.tif")
    assert len(np.unique(found)) == 2001
    assert_same_regions(found == found[10, 6], truth == 1)
    assert_same_regions(found == found[10, 27], truth == 2)
    assert_same_regions(found == 4, truth == 4)
    np.testing.assert_array_equal(found[20:], truth[20:])
    for _ in range(5):
        user.key("u")
    np.testing.assert_array_equal(kept.data, theirs)


def test_label_a_time_series_frame_by_frame(user, viewer, tmp_path):
    cell = np.stack([balls((80, 100), [(40, 25 + 22 * time)], 15) for time in range(3)])
    movie = np.stack([noisy(40 + 150 * frame, 8) for frame in cell]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TYX", "finterval": 30})

    user.open(tmp_path / "movie.tif")
    assert user.dock.layers_panel.is_time.value
    for time in range(3):
        viewer.dims.set_current_step(0, time)
        user.stroke(1, (10, 10), (10, 90))
        user.stroke(2, (40, 17 + 22 * time), (40, 33 + 22 * time))
        user.photograph("time-series")
        user.key("k")
        assert_same_regions(viewer.layers["Kept"].data, cell * (np.arange(3) <= time)[:, None, None])


def test_label_a_volume_that_stays_on_disk(monkeypatch, user, viewer, tmp_path):
    for module in "tiled", "inputs":
        monkeypatch.setattr(f"napari_scribbleseg.plugin.{module}.MOST_DENSE_PIXELS", 2**16)
    centres = np.argwhere(np.ones((1, 5, 5))) * 44 + (12, 24, 24) + np.random.default_rng(0).integers(-2, 3, (25, 3))
    cells = balls((24, 224, 224), centres, 10) > 0
    pixels = noisy(60 + 120 * cells, 10).astype(np.uint8)
    group = zarr.open_group(tmp_path / "cells.ome.zarr", mode="w", zarr_format=2)
    levels = []
    for step in 1, 2:
        group.create_array(str(step), data=pixels[:, ::step, ::step], chunks=(8, 32, 32))
        scale = {"type": "scale", "scale": [0.5, 0.5 * step, 0.5 * step]}
        levels.append({"path": str(step), "coordinateTransformations": [scale]})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]

    def look_at(*pixel):
        viewer.scene.camera.center, viewer.scene.camera.zoom = np.multiply(pixel, 0.5), 12
        user.qtbot.waitUntil(lambda: viewer.layers["Preview"].data[11, *pixel], timeout=LONG_ENOUGH_TO_COMPILE_MS)
        user.wait()

    user.open(tmp_path / "cells.ome.zarr" / ".zattrs")
    (image,) = user.dock.controller.selection.images
    actions, spreading = user.dock.actions_panel, user.dock.spreading_panel
    assert image.multiscale
    assert actions.scope.value == Scope.VIEW
    viewer.scene.camera.center, viewer.scene.camera.zoom = (22, 22), 12
    user.name(1, "cell")
    user.stroke(1, (46, 10), (46, 80))
    user.press(user.dock.labels_panel.rows[1].brush)
    for _, y, x in centres[[0, 1, 5]]:
        user.drag(viewer.layers["Scribbles"], (11, y, x - 5), (11, y, x + 5))
    user.photograph("huge-volumes")
    preview = viewer.layers["Preview"]
    assert_same_regions(preview.data[11, :64, :64], 1 + cells[11, :64, :64])
    assert not preview.data[:, 160:].any()
    look_at(190, 190)
    assert_same_regions(preview.data[11, 170:, 170:], 1 + cells[11, 170:, 170:])

    with monkeypatch.context() as patch:
        patch.setattr(Reins, "report", lambda reins, _: reins.cancelled.wait())
        user.qtbot.mouseClick(user.open_dialog(spreading.run_button).ok_button, LEFT)
        user.press_and_wait(actions.cancel_button)
    assert actions.status.value.startswith("Cancelled")
    for overwrites in False, True:
        dialog = user.open_dialog(spreading.run_button)
        assert dialog.ok_button.isEnabled() != overwrites
        dialog.overwrite.value = overwrites
        user.confirm(dialog)
        (labels,) = [layer for layer in viewer.layers if isinstance(layer, Labels) and layer.multiscale]
    np.testing.assert_allclose(labels.extent.world, image.extent.world)
    assert labels.metadata[NAMES_KEY] == {1: "cell"}
    written = zarr.open_array(tmp_path / "cells_labels.ome.zarr" / "0")[:]
    np.testing.assert_array_equal(labels.data[0], written)
    assert_same_regions(written, cells)


def test_teach_on_two_images_and_apply_to_every_frame_of_a_third(user, viewer, tmp_path):
    random = np.random.default_rng(0)
    centres = np.argwhere(np.ones((2, 3))) * 36 + 24 + random.integers(-5, 6, (5, 6, 2))
    cells = np.stack([balls((84, 120), own, 9) > 0 for own in centres])
    pixels = np.stack([noisy(40 + 150 * frame, 8) for frame in cells]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "movie.tif", pixels[2:], imagej=True, metadata={"axes": "TYX"})
    spreading = user.dock.spreading_panel

    for number in range(2):
        tifffile.imwrite(tmp_path / f"well {number}.tif", pixels[number])
        user.open(tmp_path / f"well {number}.tif")
        user.name(1, "cell")
        user.stroke(1, (4, 4), (4, 110))
        user.stroke(1, (42, 4), (42, 110))
        for centre in centres[number, :3]:
            user.stroke(2, centre - 3, centre + 3)
    user.answer(tmp_path / "cells.scribblemodel")
    dialog = user.open_dialog(spreading.teach_button)
    assert "2 images" in dialog.summary.value
    user.confirm(dialog)
    assert load_model(tmp_path / "cells.scribblemodel").names == {2: "cell"}

    for layer in viewer.layers:
        layer.visible = False
    user.open(tmp_path / "movie.tif")
    user.choose_file(spreading.apply_button, tmp_path / "cells.scribblemodel")
    user.dock.scroll_area.ensureWidgetVisible(spreading.native)
    user.photograph("models")
    assert_same_regions(viewer.layers["movie labels"].data, cells[2:])
    user.choose_file(user.dock.finishing_panel.export_button, tmp_path / "labels.tif")
    labels, names = read_labels(tmp_path / "labels.tif")
    assert names == {1: "cell"}
    np.testing.assert_array_equal(labels, viewer.layers["movie labels"].data)


def test_the_keys_work_and_none_is_napari_s(user, viewer, image, scribbles):
    user.key("s")
    user.key("w")
    assert scribbles.selected_label == 2
    for key in "hnta":
        user.key(key)
    assert {"Uncertainty", "Suggestion"} < {layer.name for layer in viewer.layers}
    assert not viewer.layers["Preview"].visible
    assert not user.dock.controller.is_live
    ours = set(viewer.keymap)
    assert coerce_keybinding("K") in ours
    assert ours.isdisjoint({*Labels.class_keymap, *type(viewer).class_keymap})
    viewer.window.remove_dock_widget(user.dock)
    assert not viewer.keymap
