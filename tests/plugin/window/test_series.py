import numpy as np
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QFileDialog

from plugin.window.user import User
from sample_files import volume, write_ome_zarr, write_series


def test_another_series_of_the_folder_is_chosen_in_the_dock(qtbot, viewer, open_dock, monkeypatch, tmp_path):
    chosen = next(write_series(tmp_path / "scan", -volume()[:2], SeriesNumber=1).iterdir())
    write_series(tmp_path / "scan", volume())
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(chosen), ""))
    user = User(qtbot, viewer, open_dock())
    panel, selection = user.dock.files_panel, user.dock.controller.selection
    assert not panel.series.visible
    user.press_and_wait(panel.open_button)
    assert panel.series.visible
    assert panel.series.current_choice == "1 of 2: CT series 1 (2 slices)"
    qtbot.keyClick(panel.series.native, Qt.Key.Key_Down)
    user.wait()
    np.testing.assert_array_equal(selection.require_image().data, volume())
    assert panel.series.current_choice == "2 of 2: CT series 3 (6 slices)"
    viewer.layers.clear()
    user.wait()
    assert not panel.series.visible


def test_slices_that_are_dropped_on_the_window_are_one_layer(viewer, monkeypatch, tmp_path):
    paths = [path.rename(path.with_suffix(".dcm")) for path in list(write_series(tmp_path, volume()).iterdir())]
    answers = [("Scribble Segmentation", False)]
    monkeypatch.setattr("napari._qt.dialogs.qt_reader_dialog.QtReaderDialog.get_user_choices", lambda _: answers.pop())
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    no_keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    viewer.window._qt_viewer.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *no_keys))
    (layer,) = viewer.layers
    np.testing.assert_array_equal(layer.data, volume())


def test_a_zarr_image_is_opened_by_a_file_at_its_top_and_nothing_is_saved_inside_it(
    qtbot, viewer, open_dock, monkeypatch, tmp_path
):
    path, suggested = write_ome_zarr(tmp_path / "a.zarr", volume(), "zyx", version="0.5"), []
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path / "zarr.json"), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: suggested.append(given[2]) or ("", ""))
    user = User(qtbot, viewer, open_dock())
    user.press_and_wait(user.dock.files_panel.open_button)
    user.press_and_wait(user.dock.files_panel.save_button)
    assert suggested == [str(tmp_path / "a.scribbleseg")]
