"""Make the window screenshots in docs/images: `xvfb-run -a -s '-screen 0 1400x900x24' python docs/screenshots.py`."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import imageio.v3 as iio
import napari
from qtpy.QtTest import QTest

IMAGES = Path(__file__).parent / "images"


def open_segmented(sample):
    viewer = napari.Viewer()
    viewer.window.resize(1280, 760)
    viewer.open_sample("napari-scribbleseg", sample)
    _, dock = viewer.window.add_plugin_dock_widget("napari-scribbleseg")
    QTest.qWait(300)
    viewer.reset_view()
    dock.labels_panel.rows[1].brush.native.click()
    dock.actions_panel.segment_button.native.click()
    while dock.controller.run is not None:
        QTest.qWait(50)
    return viewer, dock


def save(viewer, name):
    QTest.qWait(300)
    iio.imwrite(IMAGES / name, viewer.screenshot(canvas_only=False, flash=False)[..., :3], optimize=True)
    viewer.close()


def main():
    viewer, _ = open_segmented("sample_2d")
    save(viewer, "window-2d.png")

    viewer, _ = open_segmented("sample_rules")
    save(viewer, "window-rules.png")

    viewer, dock = open_segmented("sample_3d")
    dock.settings_panel.unfold.value = True
    viewer.dims.ndisplay = 3
    viewer.scene.camera.angles = (-20, 25, 15)
    save(viewer, "window-3d.png")

    jobs = IMAGES.parents[1] / "tests" / "plugin" / "window" / "test_jobs.py"
    environment = os.environ | {"SCRIBBLESEG_SCREENSHOTS": str(IMAGES)}
    subprocess.run([sys.executable, "-m", "pytest", jobs], env=environment, check=True)


if __name__ == "__main__":
    # The dock is to offer nobody's unsaved work.
    with (
        TemporaryDirectory() as empty,
        mock.patch("napari_scribbleseg.plugin.widgets.files.autosave_folder", return_value=Path(empty)),
    ):
        main()
