import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from typer.testing import CliRunner

from napari_scribbleseg import (
    Geometry,
    Picture,
    Project,
    Rule,
    SparseLabels,
    read_image,
    read_labels,
    save_project,
    save_rules,
    write_image,
    write_labels,
)
from napari_scribbleseg.cli import app
from napari_scribbleseg.io.picture import ImageSource
from napari_scribbleseg.io.statements import StaysAway
from phantoms import two_balls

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


@pytest.fixture
def painted(tmp_path, monkeypatch):
    """A folder to work in, with an image and its strokes. Returns the strokes and the truth."""
    monkeypatch.chdir(tmp_path)
    image, scribbles, truth = two_balls()
    geometry = Geometry(axes="YX", shape=image.shape, spacing=(0.5, 0.5), unit="micrometer")
    write_image("image.tif", Picture(image[None], geometry))
    write_labels("strokes.tif", scribbles, geometry, names={2: "grey"})
    return scribbles, truth


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.mark.parametrize("options", ["-o out.tif", "-o out.ome.zarr --memory 3MB --smoothness 2 --object 2"])
def test_run_writes_labels_once(painted, options):
    done = command(f"run image.tif strokes.tif {options}")
    labels, names = read_labels(done.stdout.strip())
    assert (done.exit_code, names) == (0, {2: "grey"})
    assert "100%" in done.stderr
    assert np.mean(labels != painted[1]) < 0.02
    again = command(f"run image.tif strokes.tif {options}")
    assert (again.exit_code, again.stdout) == (1, "")
    assert "ask to overwrite" in again.stderr


def test_run_takes_names_background_and_rules_from_a_project(painted):
    rule = StaysAway(label=2, other=3, distance=5.0)
    project = Project(
        geometry=read_image("image.tif").geometry,
        scribbles=SparseLabels.of(painted[0]),
        names={3: "bright"},
        rules=(rule,),
    )
    save_project("work.scribbleseg", project)
    assert command("run image.tif work.scribbleseg -o out.nrrd").exit_code == 0
    labels, names = read_labels("out.nrrd")
    assert names == {2: "bright"}
    assert ndimage.distance_transform_edt(labels != 1)[labels == 2].min() > 10


def test_a_hard_rule_that_the_strokes_break_shows_in_the_exit_code(painted):
    save_rules("rules.json", [Rule(2, 3, within=20)], unit="um")
    done = command("run image.tif strokes.tif -o out.tif --rules rules.json")
    assert done.exit_code == 3
    assert "between 2 and 3 is broken" in done.stderr
    assert Path("out.tif").exists()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("run image.tif strokes.tif -o strokes.tif --overwrite", 1, "would replace an input"),
        ("run image.tif strokes.tif -o out.png", 1, "ends in .zarr"),
        ("run image.tif strokes.tif -o missing/out.tif", 1, "does not exist"),
        ("run image.tif strokes.tif -o out.tif --spacing 1", 2, "for each of Y, X"),
        ("run image.tif strokes.tif -o out.tif --scheduler nonsense://", 1, "No dask scheduler"),
        ("run image.tif strokes.tif -o out.tif --alike 2 --object 2", 2, "also given"),
        ("teach image.tif -o model", 2, "scribbles after each image"),
        ("apply image.tif image.tif -o out", 1, "Cannot load 'image.tif'"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(painted, line, code, message):
    done = command(line)
    assert done.exit_code == code
    assert message in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["image.tif", "strokes.tif"]


def test_apply_reports_a_bad_file_and_labels_the_rest(painted):
    taught = command("teach image.tif strokes.tif -o model --background 1")
    assert taught.exit_code == 0
    assert "depended on it: grey, label 3" in taught.stderr
    done = command("apply model missing.tif image.tif -o out")
    assert done.exit_code == 1
    assert "missing.tif: No such file" in done.stderr
    assert "1 of 2 images" in done.stderr
    assert np.mean(read_labels(done.stdout.strip())[0] + 1 != painted[1]) < 0.02


def test_a_project_chooses_the_series_that_it_was_painted_on(painted):
    picture = read_image("image.tif")
    with tifffile.TiffWriter("two.tif") as file:
        file.write(np.roll(picture.channels[0], 15, 1).astype(np.uint16))
        file.write(picture.channels[0])
    project = Project(geometry=picture.geometry, scribbles=SparseLabels.of(painted[0]), images=(ImageSource(series=1),))
    save_project("work.scribbleseg", project)
    assert command("run two.tif work.scribbleseg -o out.tif").exit_code == 0
    assert np.mean(read_labels("out.tif")[0] + 1 != painted[1]) < 0.02
