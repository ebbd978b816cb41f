import json
import math
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzing import with_one_value_changed
from napari_scribbleseg import (
    Geometry,
    Project,
    Settings,
    SparseLabels,
    load_project,
    read_again,
    read_image,
    save_project,
)
from napari_scribbleseg.io.images import view_image
from napari_scribbleseg.io.statements import StaysAway
from sample_files import volume, write_oblique, write_series

STROKES, KEPT = np.where(volume() > 900, 2, 0), np.where(volume() < 0, 70000, 0)

# Says when part of the new project has been written, and then waits for the kill.
SLOW_SAVE = """
import sys, zipfile
from dataclasses import replace
from napari_scribbleseg import load_project, save_project

def write_and_wait(archive, *arguments, write=zipfile.ZipFile.writestr):
    write(archive, *arguments)
    archive.fp.flush()
    print("writing", flush=True)
    input()

zipfile.ZipFile.writestr = write_and_wait
save_project(sys.argv[1], replace(load_project(sys.argv[1]), names={2: "newer"}))
"""


@pytest.fixture
def project(tmp_path):
    picture, strokes = read_image(write_oblique(tmp_path / "image.nii", volume())), SparseLabels.of(STROKES)
    return Project(
        geometry=picture.geometry,
        scribbles=SparseLabels.of(0 * STROKES),
        kept=SparseLabels.of(KEPT),
        kept_strokes={70000: strokes, 5: strokes},
        kept_names={70000: "Öl"},
        keeps_objects=True,
        images=(picture.source,),
        background=None,
        names={2: "=cell"},
        colors={2: "#00ff7f"},
        meanings={2: "alike"},
        rules=(StaysAway(label=2, other=3, distance=1.5),),
        settings=Settings.paper(color_width=math.inf, smoothness=2),
    )


@pytest.fixture
def path(tmp_path, project):
    save_project(tmp_path / "work.scribbleseg", project)
    return tmp_path / "work.scribbleseg"


def contents(project):
    maps = {"scribbles": project.scribbles, "kept": project.kept, **project.kept_strokes}
    rest = replace(project, scribbles=None, kept=None, kept_strokes={})
    return rest, {key: labels.dense().tolist() for key, labels in maps.items()}


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["project.json"] = json.dumps(json.loads(members["project.json"]) | change)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_everything_comes_back(path, project):
    loaded = load_project(path)
    assert contents(loaded) == contents(project)
    assert loaded.kept_strokes[5] is loaded.kept_strokes[70000]


@pytest.mark.parametrize("seed", range(8))
def test_runs_hold_any_labels(seed):
    random = np.random.default_rng(seed)
    shape = (3, 700, 600) if seed == 0 else tuple(random.integers(1, 6, 3).tolist())
    labels = np.asfortranarray(random.choice([0, 0, 1, 2**40], shape) * (seed != 1))
    indices = tuple(axis[::-1] for axis in np.nonzero(labels))
    for runs in SparseLabels.of(labels), SparseLabels.at(shape, indices, labels[indices]):
        np.testing.assert_array_equal(SparseLabels.from_bytes(shape, runs.to_bytes()).dense(), labels)
        np.testing.assert_array_equal(runs.indices, np.nonzero(labels))
        np.testing.assert_array_equal(runs.values, labels[labels != 0])


def test_the_size_follows_the_strokes_and_not_the_volume(tmp_path):
    shape, line = (40000,) * 3, np.arange(400)
    strokes = SparseLabels.at(shape, (line, line, line), 2)
    save_project(tmp_path / "a", Project(geometry=Geometry.plain(shape), scribbles=strokes))
    assert (tmp_path / "a").stat().st_size < 2000
    np.testing.assert_array_equal(load_project(tmp_path / "a").scribbles.indices, [line] * 3)


def test_a_process_killed_during_a_save_leaves_the_last_project(path, project):
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_SAVE, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline().strip() == b"writing"
        child.kill()
    assert contents(load_project(path)) == contents(project)
    save_project(path, replace(project, names={2: "newest"}))
    assert load_project(path).names == {2: "newest"}


def test_an_image_that_moves_with_the_project_is_found(path, tmp_path):
    (tmp_path / "moved").mkdir()
    for file in path, tmp_path / "image.nii":
        file.rename(tmp_path / "moved" / file.name)
    (source,) = load_project(tmp_path / "moved" / path.name).images
    np.testing.assert_array_equal(read_again(source).channels, [volume()])


def test_an_image_that_moves_alone_is_asked_for(path, project, tmp_path):
    moved = (tmp_path / "image.nii").rename(tmp_path / "moved.nii")
    loaded = load_project(path)
    assert contents(loaded) == contents(project)
    with pytest.raises(FileNotFoundError, match="Locate it"):
        read_again(loaded.images[0])
    with pytest.raises(ValueError, match="not the project's image"):
        read_again(loaded.images[0], moved_to=write_oblique(tmp_path / "other.nii", -volume()))
    np.testing.assert_array_equal(read_again(loaded.images[0], moved_to=moved).channels, [volume()])


def test_a_series_is_found_again_among_new_ones(tmp_path):
    source = read_image(write_series(tmp_path, volume()[:2])).source
    write_series(tmp_path, -volume())
    np.testing.assert_array_equal(read_again(source).channels, [volume()[:2]])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "Update napari-scribbleseg"),
        ({"kept": 99}, "damaged"),
        ({"settings": {"smoothness": -1}}, "smoothness"),
        ({"geometry": {"axes": "YX", "shape": [2, 2], "spacing": [1, 1]}}, "do not fit"),
        ({"geometry": {"axes": "YX", "shape": [10**9, 10**9], "spacing": [1, 1]}}, "more than any image"),
    ],
)
def test_a_fault_is_named(path, change, words):
    rewrite(path, change)
    with pytest.raises(ValueError, match=f"Cannot load 'work.scribbleseg'.*{words}"):
        load_project(path)


def test_damage_is_refused_or_harmless(path, project):
    content, random, refusals = path.read_bytes(), np.random.default_rng(0), []
    for attempt, place in enumerate(random.integers(len(content), size=400)):
        path.write_bytes(content[:place] + random.bytes(1) + content[place + 1 :] * (attempt % 4 > 0))
        try:
            assert contents(load_project(path)) == contents(project)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 200
    assert all(refusal.startswith("Cannot load 'work.scribbleseg'") for refusal in refusals)


def test_any_value_anywhere_gives_a_project_or_a_message(path):
    text = zipfile.Path(path, "project.json").read_text(encoding="utf-8")

    @settings(max_examples=300, derandomize=True, deadline=None, database=None)
    @given(with_one_value_changed(text), st.sampled_from(["image.nii", "\0", "x" * 5000, "../../outside"]))
    def load(content, relative_path):
        with suppress(LookupError, TypeError):
            content["images"][0]["relative_path"] = relative_path
        rewrite(path, content)
        try:
            save_project(path.with_name("again"), load_project(path))
        except ValueError as error:
            refusals.append(str(error))

    refusals = []
    load()
    assert 100 < len(refusals) < 300
    assert all(refusal.startswith("Cannot load") for refusal in refusals)
    assert {each.name for each in path.parent.iterdir()} == {path.name, "again", "image.nii"}


def test_members_are_never_unpacked(path, project):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("../outside", "text")
    before = set(path.parents[1].glob("*")) | set(path.parent.glob("*"))
    assert contents(load_project(path)) == contents(project)
    assert set(path.parents[1].glob("*")) | set(path.parent.glob("*")) == before


def test_a_huge_image_is_found_again_without_being_read(tmp_path):
    for name, value in ("a", 1), ("b", 2):
        zarr.create_array(tmp_path / name, shape=(16000,) * 3, chunks=(1, 200, 200), dtype="u1")[9000, 9000, 9000] = (
            value
        )
    source = view_image(tmp_path / "a").source
    assert read_again(source).stored[0, 9000, 9000, 9000] == 1
    with pytest.raises(ValueError, match="not the project's image"):
        read_again(source, moved_to=tmp_path / "b")
