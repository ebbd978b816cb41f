"""Blocks against the whole solve, and against phantoms."""

import math
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import zarr
from scipy import ndimage as ndi

from lane_device import StrictCpu
from napari_scribbleseg import (
    Geometry,
    Picture,
    Rule,
    Settings,
    SparseLabels,
    VolumeSegmenter,
    in_order,
    open_image,
    read_labels,
    segment,
    segment_volume,
)
from napari_scribbleseg.solver import devices
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.strokes import Strokes
from napari_scribbleseg.volumes import fitting
from napari_scribbleseg.volumes.scene import windows_of
from napari_scribbleseg.volumes.source import Source
from phantoms import Counted, spots, two_balls


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.ome.zarr"


@pytest.fixture
def small_fit(monkeypatch):
    """Fit from separate windows and a reduced overview, as for a volume that is really large."""
    monkeypatch.setattr(fitting, "for_fitting", lambda _: 12 * 2**20)


def test_an_image_that_fits_gets_the_labels_of_segment(out):
    image, scribbles, _ = two_balls(channels=3)
    for settings in Settings(), Settings.paper():
        result = segment_volume(image, scribbles, out, settings=settings, overwrite=True)
        np.testing.assert_array_equal(result.labels[:], segment(image, scribbles, settings=settings).labels)
        assert result.converged


@pytest.mark.parametrize(
    ("phantom", "spacing", "sides"),
    [
        (spots((300, 331)), None, (97, 110)),
        (two_balls((400, 500), channels=2), None, (128, 160)),
        (two_balls((30, 100, 120)), (3, 1, 1), (10, 33, 40)),
    ],
)
def test_blocks_agree_with_the_whole_solve(out, phantom, spacing, sides):
    image, scribbles, _ = phantom
    result = segment_volume(image, scribbles, out, spacing=spacing, block_shape=sides)
    assert result.block_shape == sides
    assert np.mean(result.labels[:] != segment(image, scribbles, spacing=spacing).labels) < 0.002
    np.testing.assert_array_equal(result.labels[:][scribbles > 0], scribbles[scribbles > 0])


@pytest.mark.usefixtures("small_fit")
def test_a_reduced_overview_finds_all_alike_and_leaves_no_seams(out):
    image, scribbles, truth = spots((700, 720), noise=25)
    wrong = segment_volume(image, scribbles, out, block_shape=(140, 144)).labels[:] != truth
    assert wrong.mean() < 1.2 * np.mean(segment(image, scribbles).labels != truth) < 0.03
    at_border = np.zeros_like(wrong)
    at_border[140::140] = at_border[:, 144::144] = True
    at_border = ndi.binary_dilation(at_border, iterations=4)
    on_outline = ndi.morphological_gradient(truth, 3) > 0
    assert wrong[at_border & on_outline].mean() < 1.25 * wrong[~at_border & on_outline].mean()


@pytest.mark.usefixtures("small_fit")
@pytest.mark.parametrize("radius", [5, 150])
def test_a_declared_object_crosses_blocks_and_leaves_its_twin_alone(out, radius):
    y, x = np.indices((600, 1000))
    marked, twin = (np.hypot(y - 300, x - centre) < radius for centre in (250, 750))
    image = 100.0 * (marked | twin) + np.random.default_rng(0).normal(0, 5, y.shape)
    scribbles = np.zeros(y.shape, np.uint8)
    scribbles[20:23, 20:-20] = scribbles[-23:-20, 20:-20] = 1
    scribbles[298:302, 247:253] = 2
    settings = Settings(meanings={2: "object"})
    found = segment_volume(image, scribbles, out, block_shape=(150, 125), settings=settings).labels[:] == 2
    assert np.sum(found != marked) < 0.15 * marked.sum()
    assert not found[twin].any()


def test_hard_rules_hold_across_block_borders(out):
    rng = np.random.default_rng(0)
    field = ndi.gaussian_filter(rng.normal(size=(200, 210)), 6)
    truth = 1 + (field > 0) + (field > 0.012)
    image = np.choose(truth - 1, [0, 50, 100]) + rng.normal(0, 10, truth.shape)
    image[(truth == 2) & (ndi.gaussian_filter(rng.normal(size=truth.shape), 5) > 0)] = 0
    scribbles = np.where(
        (rng.random(truth.shape) < 0.03) & (image != 0) & (ndi.morphological_gradient(truth, 5) == 0), truth, 0
    )
    scribbles[(truth == 2) & (image != 0) & (rng.random(truth.shape) < 0.03)] = 2

    def too_near(labels):
        return np.sum((ndi.distance_transform_edt(labels != 3) <= 2) & (labels == 1))

    assert too_near(segment(image, scribbles).labels) > 100
    result = segment_volume(image, scribbles, out, rules=[Rule(3, 1, within=2)], block_shape=(50, 53), background=1)
    assert (too_near(result.labels[:] + 1), result.violations, result.converged) == (0, {}, True)


def test_a_rule_of_unbounded_reach_keeps_its_axis_whole(out):
    y, x = np.indices((120, 200))
    truth = 1 + np.digitize(y + 6 * np.sin(x / 15), [30, 60, 90])
    image = 100.0 * (truth % 2) + np.random.default_rng(0).normal(0, 40, y.shape)
    scribbles = np.where((x < 20) & (y % 30 == 15), truth, 0)
    result = segment_volume(image, scribbles, out, rules=in_order([1, 2, 3, 4], (1, 0)), block_shape=(40, 50))
    assert result.block_shape == (120, 50)
    assert np.all(np.diff(result.labels[:].astype(int), axis=0) >= 0)
    assert np.mean(result.labels[:] != truth) < 0.1


def test_strokes_that_break_a_rule_are_counted_once(out):
    image, scribbles, _ = two_balls((80, 90))
    scribbles[40, 44:46] = 1, 3
    result = segment_volume(image, scribbles, out, rules=(rule := Rule(3, 1)), block_shape=(40, 45))
    labels = result.labels[:]
    assert result.violations == {rule: np.sum(ndi.binary_dilation(labels == 3, np.ones((3, 3))) & (labels == 1))}
    assert not result.converged


def test_every_kind_of_array_gives_the_same_labels(tmp_path):
    image, scribbles, _ = spots((150, 140))
    scribbles = scribbles.astype(np.uint32) * 35_000
    stored = zarr.create_array(tmp_path / "image.zarr", data=image.astype(">u2"), chunks=(40, 50))
    pairs = [
        (image, scribbles),
        (stored, zarr.create_array({}, data=scribbles, chunks=(32, 32))),
        ([da.from_array(image, 37), da.from_array(image[::2, ::2])], da.from_array(scribbles, 60)),
        (tmp_path / "image.zarr", SparseLabels.of(scribbles)),
    ]
    first, *rest = (
        segment_volume(*pair, tmp_path / f"{number}.zarr", block_shape=(50, 50)).labels[:]
        for number, pair in enumerate(pairs)
    )
    assert set(np.unique(first)) == {35_000, 70_000}
    for labels in rest:
        np.testing.assert_array_equal(labels, first)


def test_the_output_is_a_pyramid_with_the_geometry_and_names(out):
    image, scribbles, _ = two_balls((10, 140, 150))
    geometry = Geometry(axes="ZYX", shape=image.shape, spacing=(2, 0.5, 0.5), unit="micrometer")
    names = {1: "ground", 2: "grey", 3: "bright"}
    result = segment_volume(Picture(image[None], geometry), scribbles, out, names=names, background=1, memory="16MB")
    assert result.block_shape != image.shape
    opened, (labels, read_names) = open_image(out), read_labels(out)
    assert (opened.geometry, read_names) == (geometry, {1: "grey", 2: "bright"})
    np.testing.assert_array_equal(labels[scribbles > 0], scribbles[scribbles > 0] - 1)
    for level, stride in zip(opened.coarser, (2, 4), strict=True):
        np.testing.assert_array_equal(level[0], labels[:, ::stride, ::stride])


@pytest.mark.parametrize(("name", "sides"), [("a.zarr", None), ("a.tif", None), ("a.nii.gz", (30, 30))])
def test_the_frames_that_have_strokes_are_labelled(tmp_path, name, sides):
    image, scribbles, truth = two_balls()
    series = Picture(
        np.array([[image, image[::-1, ::-1], image]]), Geometry(axes="TYX", shape=(3, 60, 70), spacing=(1, 1, 1))
    )
    result = segment_volume(
        series, np.array([0 * scribbles, scribbles[::-1, ::-1], 0 * scribbles]), tmp_path / name, block_shape=sides
    )
    labels = read_labels(tmp_path / name)[0]
    assert result.frames == (1,)
    assert np.mean(labels[1] != truth[::-1, ::-1]) < 0.02
    assert not labels[::2].any()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_preview_of_a_huge_volume_reads_little_and_fits_once():
    tile, scribbles, truth = spots((56, 56, 56), count=8)
    image, corner = Counted(tile, (4000,) * 3), 56 * 30
    strokes = SparseLabels.at(image.shape, tuple(np.add(np.nonzero(scribbles), corner)), scribbles[scribbles > 0])
    segmenter = VolumeSegmenter(image)
    for start, most in (0, 2**24), (56 * 60, 2**21):
        image.read = 0
        labels = segmenter.update(strokes, (slice(start + 14, start + 15), *[slice(start, start + 112)] * 2)).labels
        assert np.mean(labels != np.tile(truth[14:15], (2, 2))) < 0.03
        assert image.read < most


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"memory": "lots"}, "such as '2GiB'"),
        ({"memory": "10kB"}, "Allow more memory"),
        ({"block_shape": (10,)}, "for each axis"),
        ({"background": 9}, "the labels are 1, 2, 3"),
        ({"rules": [Rule(1, 9)]}, "Paint a stroke of it"),
        ({"settings": Settings.paper(), "block_shape": (30, 30)}, "Choose the default model"),
        ({"scribbles": np.ones((60, 71), int)}, r"\(60, 71\).*\(60, 70\)"),
        ({"scribbles": np.zeros((60, 70), int)}, "no strokes"),
        ({"scribbles": np.ones((60, 70), int)}, "Only one label"),
        ({"scribbles": np.arange(4200).reshape(60, 70), "block_shape": (30, 30)}, "4,199 labels"),
        ({"image": Counted(np.zeros((1, 1, 1)), (10**5,) * 3)}, "the limit is"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(out, keywords, message):
    image, scribbles, _ = two_balls()
    with pytest.raises(ValueError, match=message):
        segment_volume(**{"image": image, "scribbles": scribbles, "output": out, **keywords})
    assert not list(out.parent.iterdir())


def test_a_whole_segmentation_is_no_scribbles(out):
    shape = (1000,) * 3
    scribbles = Counted(np.ones((1, 1, 1), np.uint8), shape)
    with pytest.raises(ValueError, match="not a whole segmentation"):
        segment_volume(Counted(np.zeros((1, 1, 1)), shape), scribbles, out)
    assert scribbles.read < math.prod(shape) / 10


def test_blocks_need_nothing_that_a_gpu_lacks(tmp_path, monkeypatch):
    image, scribbles, _ = two_balls((40, 300))
    scribbles[:, 120:] = 0
    keywords = {
        "block_shape": (40, 150),
        "settings": Settings(meanings={2: "object"}),
        "rules": [Rule(1, 2, penalty=0.1)],
    }
    expected = segment_volume(image, scribbles, tmp_path / "a.tif", **keywords, device="cpu").labels
    monkeypatch.setattr(devices, "_tested_gpu", lambda: devices.Choice(StrictCpu(), "It stands in."))
    assert (
        np.mean(segment_volume(image, scribbles, tmp_path / "b.tif", **keywords, device="cuda").labels != expected)
        < 0.002
    )


def test_changed_channels_of_an_opened_picture_count(tmp_path, out):
    image, scribbles, truth = two_balls()
    zarr.create_array(tmp_path / "image.zarr", data=np.roll(image, 15, 1))
    opened = open_image(tmp_path / "image.zarr")
    moved = replace(opened, channels=da.roll(opened.channels, -15, 2))
    assert np.mean(segment_volume(moved, scribbles, out).labels[:] != truth) < 0.02


def test_an_image_that_is_solved_whole_tells_its_progress(out):
    reports = []
    segment_volume(*two_balls()[:2], out, progress=reports.append)
    assert reports == sorted(reports)
    assert len({done for done in reports if 0.2 < done < 0.9}) > 2


def test_the_windows_of_many_labels_far_apart_keep_to_the_budget():
    source = Source.of(Counted(np.zeros((1, 1), np.uint8), (40_000, 40_000)), None, None)
    places = (1000 * np.arange(40)[:, None] + np.arange(500)).ravel()
    strokes, footprint = (
        Strokes.at(np.array([0 * places, places, places]), places // 1000 + 1),
        Footprint.of(source, 40),
    )
    windows = list(windows_of(source, strokes, footprint, 2**29))
    assert sum(window.box.size for window in windows) * footprint.lesson <= 2**28
    assert {label for window in windows for label in window.taught.labels} == set(range(40))
