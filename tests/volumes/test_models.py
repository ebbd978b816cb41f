"""Teaching, applying and saving models."""

import errno
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage as ndi

from napari_scribbleseg import (
    Geometry,
    Picture,
    Rule,
    Settings,
    apply_model,
    apply_to_files,
    apply_to_volume,
    load_model,
    read_labels,
    save_model,
    teach,
)
from napari_scribbleseg.volumes import batches
from napari_scribbleseg.volumes.scene import spots_of
from napari_scribbleseg.volumes.source import Source
from phantoms import Counted, spots, two_balls
from sample_files import write_ome_zarr, write_series

VERSION_1 = Path(__file__).with_name("version_1.scribblemodel")
OTHER, _, TRUTH = spots((150, 170), seed=5)


@pytest.fixture(scope="module")
def model():
    return teach([spots((120, 130))[:2]], names={2: "ball"}, background=1, settings=Settings(smoothness=0.9))


def errors(labels, truth=TRUTH):
    return np.sum(labels != truth) / np.sum(truth == 2)


@pytest.mark.parametrize("image", [OTHER, OTHER * 37.3 - 1024, OTHER / 4000], ids=["same", "brighter", "dimmer"])
def test_a_model_labels_another_image_at_any_exposure(model, image):
    assert errors(apply_model(model, image).labels) < 0.1
    assert model.notes == ()


@pytest.mark.parametrize("blur", [0, 0.6])
def test_an_empty_image_stays_empty(model, blur):
    noise = ndi.gaussian_filter(np.random.default_rng(0).normal(0, 4, (200, 200)), blur)
    assert np.all(apply_model(model, 1000 + noise).labels == 1)
    assert np.all(apply_model(model, np.full((50, 50), 1000)).labels == 1)


def test_a_lone_object_in_a_large_image_is_found(model):
    image, _, truth = spots((600, 600), count=1, noise=4)
    assert errors(apply_model(model, image).labels, truth) < 0.2


def test_each_image_may_teach_other_labels():
    image, scribbles, _ = two_balls(channels=3)
    taught = teach([(image, np.where(scribbles == label, 0, scribbles)) for label in (2, 3)], names={3: "bright"})
    other, _, truth = two_balls((70, 80), channels=3, seed=1)
    assert np.mean(apply_model(taught, other[:, ::-1]).labels != truth[:, ::-1]) < 0.02
    assert taught.positional == (1, 2, 3)
    assert "label 2, bright" in taught.notes[0]


def test_every_frame_is_labelled_whole_or_in_blocks(model, tmp_path):
    geometry = Geometry(axes="TYX", shape=(2, *OTHER.shape), spacing=(1, 1, 1))
    series = Picture(np.array([[OTHER, OTHER[::-1] // 2]]), geometry)
    whole = apply_to_volume(model, series, tmp_path / "a.tif").labels
    assert errors(whole + 1, np.array([TRUTH, TRUTH[::-1]])) < 0.1
    assert np.mean(apply_to_volume(model, series, tmp_path / "a.zarr", block_shape=(50, 60)).labels[:] != whole) < 0.001
    assert read_labels(tmp_path / "a.zarr")[1] == {1: "ball"}


def test_the_rules_of_a_model_follow_the_unit_of_each_image():
    image, scribbles, _ = two_balls()

    def measured(step, unit):
        return Picture(image[None], Geometry(axes="YX", shape=image.shape, spacing=(step, step), unit=unit))

    taught = teach([(measured(0.5, "micrometer"), scribbles)], rules=[Rule(2, 3, within=5)])
    labels = apply_model(taught, measured(500, "nanometer")).labels
    assert 10 < ndi.distance_transform_edt(labels != 2)[labels == 3].min() < 14
    with pytest.raises(ValueError, match="micrometers, but the image is measured in pixels"):
        apply_model(taught, measured(1, None))


def test_images_of_another_kind_are_refused(model):
    with pytest.raises(ValueError, match="is 2D with 3 channels, but the model was taught on 2D with 1 channel"):
        apply_model(model, np.zeros((9, 9, 3)), channel_axis=-1)
    with pytest.raises(ValueError, match="Image 2 is 3D"):
        teach([two_balls()[:2], two_balls((9, 30, 30))[:2]])


def test_a_saved_model_gives_the_same_result(tmp_path):
    rules = (Rule(2, 3, within=math.inf, direction=(0, -1)), Rule(2, 3, footprint=np.ones((3, 5)), penalty=0.5))
    image, scribbles, _ = two_balls(channels=4)
    taught = teach([(image, scribbles)], rules=rules, names={2: "=grey"}, background=1)
    save_model(tmp_path / "a", taught)
    loaded = load_model(tmp_path / "a")
    assert (loaded.rules, loaded.names, loaded.background, loaded.notes) == (rules, {2: "=grey"}, 1, taught.notes)
    np.testing.assert_array_equal(apply_model(loaded, image).probabilities, apply_model(taught, image).probabilities)


def test_a_model_of_version_1_still_labels_its_phantom():
    assert errors(apply_model(load_model(VERSION_1), OTHER).labels) < 0.1


def test_a_model_whose_tables_do_not_fit_together_is_refused(tmp_path):
    content = json.loads(VERSION_1.read_text())
    tables = [*content["look"].values(), *(content[name] for name in content if name.startswith(("colour_", "mixing")))]
    for table in (part for whole in tables if isinstance(whole, list) for part in (whole, whole[-1])):
        last = table.pop()
        (tmp_path / "damaged").write_text(json.dumps(content))
        table.append(last)
        with pytest.raises(ValueError, match="do not fit together"):
            load_model(tmp_path / "damaged")


def test_one_bad_file_does_not_stop_a_batch_and_the_same_call_resumes(model, tmp_path):
    images, out = tmp_path / "images", tmp_path / "images" / "labels"
    for name in "a/1.tif", "b/1.tif", "b/2.tif", "b/2.tiff":
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(images / name, OTHER)
    (images / "a" / "0.tif").write_bytes((images / "a" / "1.tif").read_bytes()[:999])
    (images / "a" / "notes.txt").write_text("no image")

    def failures(**keywords):
        outcomes = apply_to_files(model, [images], out, **keywords)
        return {outcome.image.relative_to(images).as_posix(): outcome.error for outcome in outcomes if outcome.error}

    first = failures()
    assert "cut short" in first.pop("a/0.tif")
    assert "the same name" in first.pop("b/2.tiff")
    assert not first
    written = {path: path.stat().st_mtime_ns for path in out.glob("[ab]/*")}
    assert len(written) == 3
    assert all(errors(read_labels(path)[0] + 1) < 0.1 for path in written)

    tifffile.imwrite(images / "a" / "0.tif", OTHER)
    tifffile.imwrite(images / "b" / "1.tif", OTHER[::-1])
    assert set(second := failures()) == {"b/1.tif", "b/2.tiff"}
    assert "overwrite" in second["b/1.tif"]
    assert all(path.stat().st_mtime_ns == then for path, then in written.items())
    assert set(failures(overwrite=True)) == {"b/2.tiff"}
    assert errors(read_labels(out / "b" / "1_labels.tif")[0][::-1] + 1) < 0.1


def test_odd_folders_give_each_image_once(model, tmp_path):
    screen = tmp_path / "screen"
    (screen / "notes").mkdir(parents=True)
    (screen / "notes" / "layout.csv").write_text("well,dose")
    tifffile.imwrite(write_series(screen / "scan", OTHER[None]) / "thumbnail.tif", OTHER)
    (screen / "scan" / "again").symlink_to(screen)
    reported = []
    outcomes = apply_to_files(model, screen, tmp_path / "out", report=reported.append)
    assert [(outcome.image.name, outcome.error) for outcome in outcomes] == [("scan", None), ("thumbnail.tif", None)]
    assert sorted(reported) == outcomes


def test_labels_inside_an_image_do_not_count_as_a_change_of_it(model, tmp_path):
    image = write_ome_zarr(tmp_path / "a.ome.zarr", OTHER, "yx", version="0.5")
    series = write_series(tmp_path / "scan", OTHER[None])
    for given, folder in [(image, image / "labels"), (series, series)] * 2:
        assert apply_to_files(model, given, folder)[0].error is None


def test_another_image_of_the_same_name_size_and_age_is_not_taken_for_done(model, tmp_path):
    failures = []
    for name, pixels in ("a", OTHER), ("b", OTHER[::-1]):
        (tmp_path / name).mkdir()
        tifffile.imwrite(path := tmp_path / name / "1.tif", pixels)
        os.utime(path, (0, 0))
        failures.append(apply_to_files(model, path, tmp_path / "out")[0].error)
    assert failures[0] is None
    assert "exists" in failures[1]


def test_an_error_of_any_kind_stays_with_its_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "open_image", lambda path: {}[path.name])
    for name in "1.tif", "2.tif":
        (tmp_path / name).touch()
    assert ["KeyError" in outcome.error for outcome in apply_to_files(model, tmp_path, tmp_path / "out")] == [True] * 2


def test_the_sample_of_an_image_with_many_channels_is_small():
    image = Counted(np.zeros((1, 1, 1, 1), np.float32), (60, 200, 200, 200))
    spots_of(Source.of(image, None, 0))
    assert 0 < 4 * image.read <= 2**27


def test_a_folder_that_may_not_be_read_does_not_stop_a_batch(model, tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    tifffile.imwrite(tmp_path / "open.tif", OTHER)

    def refusing(method, folder_of):
        def guarded(path, **keywords):
            if folder_of(path) == tmp_path / "locked":
                raise PermissionError(errno.EACCES, "Permission denied")
            return method(path, **keywords)

        return guarded

    monkeypatch.setattr(Path, "stat", refusing(Path.stat, lambda path: path.parent))
    monkeypatch.setattr(Path, "iterdir", refusing(Path.iterdir, lambda path: path))
    outcomes = apply_to_files(model, tmp_path, tmp_path / "out")
    assert [(each.image.name, bool(each.error)) for each in outcomes] == [("locked", True), ("open.tif", False)]
