import pytest

from plugin.window.user import User


@pytest.fixture(scope="session")
def qapp_args(display):
    """Check the display before pytest-qt starts Qt, which would abort without one."""
    return ["napari"]


@pytest.fixture(autouse=True)
def autosave_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("napari_scribbleseg.plugin.widgets.files.autosave_folder", lambda: tmp_path / "autosave")
    return tmp_path / "autosave"


@pytest.fixture
def viewer(make_napari_viewer, npe2pm):
    """A real window, in place of the `ViewerModel` that the other fixtures would fill."""
    npe2pm.register("napari-scribbleseg")
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1200, 700)
    return viewer


@pytest.fixture
def open_dock(viewer):
    return lambda: viewer.window.add_plugin_dock_widget("napari-scribbleseg")[1]


@pytest.fixture
def dock(scribbles, open_dock):
    dock = open_dock()
    dock.actions_panel.live.value = False
    return dock


@pytest.fixture
def user(qtbot, viewer, dock):
    return User(qtbot, viewer, dock)
