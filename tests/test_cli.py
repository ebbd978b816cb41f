import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

from napari_scribbleseg.cli import app

# Runs the command in napari's own event loop, and reports what the window holds before it quits.
WATCHED_DEMO = """
import napari
from napari.qt import get_qapp
from qtpy.QtCore import QTimer
from napari_scribbleseg.cli import app

def report_and_quit():
    viewer = napari.current_viewer()
    (dock,) = viewer.window.dock_widgets.values()
    print([layer.name for layer in viewer.layers], dock.isVisible(), dock.actions_panel.status.value)
    get_qapp().exit()

run = napari.run
napari.run = lambda: (QTimer.singleShot(200, report_and_quit), run())
app(["demo"])
"""


def test_with_a_display_the_demo_opens_the_sample_and_the_dock(display, user_environment):
    demo = subprocess.run(
        [sys.executable, "-c", WATCHED_DEMO], env=user_environment, capture_output=True, text=True, timeout=300
    )
    assert demo.returncode == 0, demo.stderr
    assert "['Tissue', 'Scribbles'] True Press Segment." in demo.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_without_a_display_the_demo_writes_files(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    demo = CliRunner().invoke(app, ["demo"], env={"DISPLAY": None, "WAYLAND_DISPLAY": None})
    assert demo.exit_code == 0
    assert "no display" in demo.stderr
    labels, overlay = (iio.imread(path) for path in demo.stdout.splitlines())
    assert np.unique(labels).tolist() == [1, 2, 3]
    assert overlay.shape == (*labels.shape, 3)


def test_the_3d_demo_writes_a_volume_to_the_folder_given(tmp_path):
    demo = CliRunner().invoke(app, ["demo", "--sample", "3d", "--output", str(tmp_path / "new")])
    assert demo.exit_code == 0
    labels, overlay = map(Path, demo.stdout.splitlines())
    assert labels.parent == overlay.parent == (tmp_path / "new").resolve()
    assert (iio.imread(labels).shape, iio.imread(overlay).shape) == ((32, 128, 128), (128, 128, 3))


def test_a_folder_that_cannot_be_made_is_a_usage_error(tmp_path):
    (tmp_path / "file").touch()
    demo = CliRunner().invoke(app, ["demo", "--output", str(tmp_path / "file" / "folder")])
    assert demo.exit_code == 2
    assert "Invalid value" in demo.stderr


def test_the_demo_applies_the_samples_rule(tmp_path):
    demo = CliRunner().invoke(app, ["demo", "--sample", "rules", "--output", str(tmp_path)])
    labels = iio.imread(demo.stdout.splitlines()[0])
    assert np.unique(labels[ndimage.binary_dilation(labels == 3)]).tolist() == [2, 3]
