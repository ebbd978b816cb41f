"""Interruptions, other writers, and clusters."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import count
from threading import Event

import dask.array as da
import numpy as np
import psutil
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster

from napari_scribbleseg import Cancelled, Rule, Settings, open_image, read_labels, save_rules, segment_volume
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.volumes.job import Job
from napari_scribbleseg.volumes.scheduling import connected
from phantoms import spots
from sample_files import write_ome_zarr

IMAGE, SCRIBBLES, _ = spots((330, 420), count=30, noise=20)
SCRIBBLES[2:4, 2:9] = 3
KEYWORDS = {"block_shape": (55, 70), "rules": [Rule(2, 3)], "device": "cpu"}
BLOCKS = 36


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return segment_volume(IMAGE, SCRIBBLES, tmp_path_factory.mktemp("whole") / "a.zarr", **KEYWORDS).labels[:]


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    path, cancel = tmp_path_factory.mktemp("begun") / "a.zarr", Event()
    with pytest.raises(Cancelled):
        segment_volume(
            IMAGE, SCRIBBLES, path, **KEYWORDS, cancel=cancel, progress=lambda done: done > 0.8 and cancel.set()
        )
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "a.zarr"


def receipts(path):
    return sorted((path / ".receipts").glob("[0-9]*"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_cancelled_run_looks_unfinished_and_resumes_with_the_blocks_that_are_left(
    begun, out, expected, monkeypatch, overwrite
):
    shutil.copytree(begun, out)
    with pytest.raises(ValueError, match="unfinished"):
        read_labels(out)
    done, solved, label = len(receipts(out)), [], Job.label
    y, x = map(int, receipts(out)[0].name.split("-")[2:])
    (out / "0" / "c" / str(y // 55) / str(x // 70)).write_bytes(b"lost in a power cut")
    monkeypatch.setattr(Job, "label", lambda job, block: solved.append(block) or label(job, block))
    segment_volume(IMAGE, SCRIBBLES, out, **KEYWORDS, overwrite=overwrite)
    assert 1 < len(solved) == BLOCKS - done + 1 < BLOCKS / 2
    np.testing.assert_array_equal(read_labels(out)[0], expected)


def with_pixel(array, value):
    changed = array.copy()
    changed[0, 0] = value
    return changed


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"image": with_pixel(IMAGE, 0)}, "image"),
        ({"spacing": (1, 2)}, "image"),
        ({"scribbles": with_pixel(SCRIBBLES, 3)}, "strokes"),
        ({"settings": Settings(smoothness=2)}, "settings"),
        ({"rules": []}, "rules"),
        ({"block_shape": (55, 60)}, "block shape"),
    ],
)
def test_changed_inputs_are_refused_and_nothing_is_lost(begun, change, name):
    before = contents(begun)
    with pytest.raises(ValueError, match=f"change in the {name}"):
        segment_volume(**{"image": IMAGE, "scribbles": SCRIBBLES, "output": begun, **KEYWORDS, **change})
    assert contents(begun) == before


def test_a_change_far_from_the_strokes_is_refused_too(out):
    image, cancel = np.tile(IMAGE[:100], (1, 3)), Event()
    scribbles = np.zeros(image.shape, np.uint8)
    scribbles[5, -9:], scribbles[15, -9:] = 1, 2
    with pytest.raises(Cancelled):
        segment_volume(
            image,
            scribbles,
            out,
            block_shape=(100, 100),
            cancel=cancel,
            progress=lambda done: done > 0.96 and cancel.set(),
        )
    with pytest.raises(ValueError, match="change in the image"):
        segment_volume(with_pixel(image, 0), scribbles, out, block_shape=(100, 100))


def test_nothing_is_overwritten_unasked_and_only_labels_ever_are(tmp_path):
    image, scribbles, _ = spots((60, 60))
    for name in "a.zarr", "a.tif":
        segment_volume(image, scribbles, tmp_path / name)
    (tmp_path / "photos.zarr").mkdir()
    (tmp_path / "photos.zarr" / "only copy").write_text("precious")
    before = contents(tmp_path)
    for name, overwrite in ("a.zarr", False), ("a.tif", False), ("photos.zarr", True):
        with pytest.raises(FileExistsError, match="Write elsewhere"):
            segment_volume(image, 2 * scribbles, tmp_path / name, overwrite=overwrite)
    with pytest.raises(ValueError, match="would replace an input"):
        segment_volume(image, tmp_path / "a.zarr", tmp_path / "a.zarr", overwrite=True)
    with pytest.raises(ValueError, match="no strokes"):
        segment_volume(image, 0 * scribbles, tmp_path / "a.zarr", overwrite=True)
    assert contents(tmp_path) == before
    assert segment_volume(image, 2 * scribbles, tmp_path / "a.zarr", overwrite=True).labels[:].max() == 4


def test_a_killed_command_held_off_a_second_writer_and_then_resumes(tmp_path, out, expected):
    tifffile.imwrite(tmp_path / "image.tif", IMAGE)
    tifffile.imwrite(tmp_path / "strokes.tif", SCRIBBLES)
    save_rules(tmp_path / "rules.json", KEYWORDS["rules"])
    arguments = "run image.tif strokes.tif -o a.zarr --rules rules.json --block-shape 55,70 --device cpu"
    command = [sys.executable, "-m", "napari_scribbleseg.cli", *arguments.split()]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            while process.poll() is None and len(receipts(out)) < 3:
                time.sleep(0.002)
            psutil.Process(process.pid).suspend()
            with pytest.raises(BlockingIOError, match="Another run"):
                segment_volume(IMAGE, SCRIBBLES, out, overwrite=True)
        finally:
            process.kill()
    with pytest.raises(ValueError, match="unfinished"):
        read_labels(out)
    subprocess.run(command, cwd=tmp_path, check=True)
    np.testing.assert_array_equal(read_labels(out)[0], expected)


def test_a_cluster_gives_the_same_labels_even_when_a_worker_is_killed(out, expected):
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        victims = list(client.run(lambda: psutil.Process().pid).values())[:1]

        def kill_one(done):
            while done > 0.4 and victims:
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(victims.pop()).kill()

        lazy = da.from_array(IMAGE, 100), da.from_array(SCRIBBLES, 200)
        result = segment_volume(*lazy, out, **KEYWORDS, scheduler=cluster.scheduler_address, progress=kill_one)
    assert not victims
    np.testing.assert_array_equal(result.labels[:], expected)


def test_a_scheduler_that_goes_away_is_explained():
    reports = count()
    with (
        LocalCluster(n_workers=0, processes=False, dashboard_address="127.0.0.1:0") as cluster,
        connected(cluster.scheduler_address, None) as scheduler,
        pytest.raises(ConnectionError, match="is gone"),
    ):
        scheduler.map(abs, [1], 1, Control(lambda _: next(reports) == 1 and cluster.close()))


def test_an_interrupt_stops_the_tasks_that_are_running():
    began, stopped = Event(), []

    def work(item):
        if item:
            began.wait(20)
            raise KeyboardInterrupt
        began.set()
        stopped.append(any(time.sleep(0.01) or scheduler.stop.is_set() for _ in range(2000)))

    with connected(None, None) as scheduler, pytest.raises(KeyboardInterrupt):
        scheduler.map(work, [0, 1], 2, Control())
    assert stopped == [True]


def test_a_task_of_a_stopped_run_cannot_write_into_its_successor(out, monkeypatch):
    (image, scribbles, _), late = spots((60, 60)), []

    def stop_midway(job, block):
        late.append(partial(job.output.write, block, *job.label(block)))
        raise Cancelled

    monkeypatch.setattr(Job, "complete", stop_midway)
    for strokes in scribbles, 2 * scribbles:
        with pytest.raises(Cancelled):
            segment_volume(image, strokes, out, overwrite=True)
    with pytest.raises(BlockingIOError, match="changed during the run"):
        late[0]()
    assert not receipts(out)


def test_resuming_with_less_memory_names_the_way_out(out):
    with pytest.raises(Cancelled):
        segment_volume(
            IMAGE,
            SCRIBBLES,
            out,
            memory="1GiB",
            cancel=(stop := Event()),
            progress=lambda _: out.exists() and stop.set(),
        )
    with pytest.raises(ValueError, match=r"begun with 1\.00 GiB"):
        segment_volume(IMAGE, SCRIBBLES, out, memory="2MB")


@pytest.mark.parametrize("opened", [str, zarr.open_array, da.from_zarr])
def test_an_image_that_vanishes_is_not_read_as_zeros(tmp_path, out, opened):
    zarr.create_array(path := tmp_path / "image.zarr", data=IMAGE)
    with pytest.raises(FileNotFoundError, match="is gone"):
        segment_volume(opened(path), SCRIBBLES, out, progress=lambda _: shutil.rmtree(path, ignore_errors=True))


def test_a_damaged_chunk_stops_a_run_which_resumes_once_it_is_mended(tmp_path, out):
    image, scribbles, truth = spots((60, 60))
    zarr.create_array(path := tmp_path / "image.zarr", data=np.tile(image, 8), chunks=(60, 60))
    chunk, scribbles = path / "c" / "0" / "7", np.pad(scribbles, ((0, 0), (0, 420)))
    sound = chunk.read_bytes()
    chunk.write_bytes(sound[:99])
    with pytest.raises(ValueError, match="damaged"):
        segment_volume(path, scribbles, out, block_shape=(60, 160))
    with pytest.raises(ValueError, match="unfinished"):
        read_labels(out)
    chunk.write_bytes(sound)
    assert np.mean(segment_volume(path, scribbles, out, block_shape=(60, 160)).labels[:] != np.tile(truth, 8)) < 0.03


def test_labels_inside_an_image_are_listed_there_while_they_are_finished(tmp_path):
    (pixels, scribbles, _), stop = spots((60, 60)), Event()
    image = write_ome_zarr(tmp_path / "new.ome.zarr", pixels, "yx", version="0.5")
    first, second = (segment_volume(image, scribbles, image / "labels" / name).path for name in ("cells", "more.zarr"))
    assert open_image(image).label_images == (first, second)
    with pytest.raises(Cancelled):
        segment_volume(
            image, scribbles, first, overwrite=True, cancel=stop, progress=lambda done: done > 0.5 and stop.set()
        )
    assert open_image(image).label_images == (second,)
    older = write_ome_zarr(tmp_path / "old.ome.zarr", pixels, "yx", version="0.4")
    with pytest.raises(ValueError, match="Write beside it"):
        segment_volume(older, scribbles, older / "labels" / "cells")
