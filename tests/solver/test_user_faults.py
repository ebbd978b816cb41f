"""Kinds of fault that users meet in similar tools. See also test_devices.py and test_limits.py."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_scribbleseg
from napari_scribbleseg import Segmenter, Settings, segment, segment_object, solve
from phantoms import noisy_costs, two_balls, voronoi

METHODS = {"default": segment, "paper": partial(segment, settings=Settings.paper()), "object": segment_object}
IMAGE, SCRIBBLES, TRUTH = two_balls((64, 70))


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture(params=["default", "object"])
def learning_method(request):
    """The paper's model sees single pixels' colours, in their true proportions."""
    return METHODS[request.param]


def same(first, second):
    return first.shape == second.shape and np.mean(first != second) <= 1e-3


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def is_finite(result):
    return np.isfinite([result.energy, result.gap, result.probabilities.sum(), result.confidence.sum()]).all()


def peak_bytes(work):
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Lazy:
    """An array that counts the values that are read from it."""

    def __init__(self, values):
        self._values, self.shape, self.dtype, self.read = values, values.shape, values.dtype, 0

    def __getitem__(self, index):
        self.read += self._values[index].size
        return self._values[index]


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_unit_of_length_changes_neither_labels_nor_work(method, unit):
    plain, other = (partial(method, IMAGE, SCRIBBLES, spacing=(0.3 * u, 0.1 * u)) for u in (1, unit))
    assert np.array_equal(other().labels, plain().labels)
    assert other().iterations == plain().iterations
    assert peak_bytes(other) < 1.1 * peak_bytes(plain)


@pytest.mark.parametrize("thick_axis", [0, 1, 2])
def test_thick_slices_give_the_same_ball(learning_method, thick_axis):
    image, scribbles, truth = (np.moveaxis(volume, 0, thick_axis) for volume in two_balls((64, 64, 64)))
    spacing = np.where(np.arange(3) == thick_axis, 4, 1)
    slices = tuple(slice(None, None, step) for step in spacing)
    thick = learning_method(image[slices], scribbles[slices], spacing=spacing).labels
    thin = learning_method(image, scribbles).labels
    for label in 2, 3:
        assert dice(thick == label, thin[slices] == label) > 0.95
        assert dice(thick == label, truth[slices] == label) > 0.95


@pytest.mark.parametrize("name", ["scribbles", "mask"])
@pytest.mark.parametrize("shape", [(65, 70), (70, 64), (1, 70)])
def test_arrays_of_other_shapes_are_refused_with_both_shapes(method, name, shape):
    wrong = {"scribbles": SCRIBBLES} | {name: np.resize(SCRIBBLES, shape)}
    for call in partial(method, IMAGE), partial(solve, np.zeros((3, *IMAGE.shape))):
        with pytest.raises(ValueError, match=rf"\({shape[0]}, {shape[1]}\).*\(64, 70\).*Give"):
            call(**wrong)


def test_channels_may_lie_on_any_axis_and_one_weak_channel_is_enough(learning_method):
    image, scribbles, truth = two_balls((90, 100))
    channels = np.random.default_rng(0).normal(0, 1000, (3, *image.shape))
    channels[1] = image
    first = learning_method(channels, scribbles).labels
    assert all(dice(first == label, truth == label) > 0.97 for label in (2, 3))
    for axis, given in (1, None), (2, None), (2, -1), (0, 0):
        assert same(learning_method(np.moveaxis(channels, 0, axis), scribbles, channel_axis=given).labels, first)


@pytest.mark.parametrize(("shape", "advice"), [((64, 64, 64), "=0.*channel_axis=2"), ((12, 64, 64), "=0")])
def test_an_ambiguous_channel_axis_is_refused(method, shape, advice):
    with pytest.raises(ValueError, match=f"ambiguous.*channel_axis{advice}"):
        method(np.zeros(shape), SCRIBBLES[:, :64])


@pytest.mark.parametrize(
    "change",
    [
        lambda image: np.stack([image, image, image, np.full_like(image, 255)], axis=-1),
        lambda image: np.stack([np.zeros_like(image), image]),
        lambda image: np.stack([image, np.full(image.shape, np.nan)]),
        lambda image: image[..., None],
        lambda image: image.astype(np.uint16) + 1000,
        lambda image: image.astype(">i2") * 7 - 1024,
        lambda image: image.astype(np.int64) + 2**40,
        lambda image: image.astype(np.float16),
        lambda image: image * 1e-9,
        lambda image: image * 1e300,
        lambda image: image.tolist(),
        Lazy,
    ],
)
def test_the_same_data_in_another_form_gives_the_same_labels(method, change):
    assert same(method(change(IMAGE), SCRIBBLES).labels, method(IMAGE, SCRIBBLES).labels)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_axis_of_length_one_changes_nothing(method, axis):
    image, scribbles = (np.expand_dims(array, axis) for array in (IMAGE, SCRIBBLES))
    labels = method(image, scribbles, spacing=np.insert([2.0, 1.0], axis, 1e-3)).labels
    assert np.array_equal(labels.squeeze(axis), method(IMAGE, SCRIBBLES, spacing=(2, 1)).labels)


def test_classes_at_1000_and_1040_are_told_apart(learning_method):
    image = np.random.default_rng(0).normal(1000 + 40 * (TRUTH == 2), 5).astype(np.uint16)
    assert dice(learning_method(image, np.where(SCRIBBLES == 3, 1, SCRIBBLES)).labels == 2, TRUTH == 2) > 0.98


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0, 65535])
def test_missing_dead_and_saturated_pixels_change_nothing_else(method, value):
    image, scribbles, _ = two_balls((120, 140))
    damaged = image.astype(np.float32)
    damaged[3, 10:14] = damaged[60, 38] = damaged[30, 5] = damaged[100, 70] = value
    result = method(damaged, scribbles)
    assert same(result.labels, method(image, scribbles).labels)
    assert is_finite(result)


def test_masked_values_are_missing_ones(method):
    hidden = np.ma.masked_array(np.where(np.arange(70) > 60, 255, IMAGE), np.broadcast_to(np.arange(70) > 60, (64, 70)))
    assert method(hidden, SCRIBBLES).energy == method(np.where(hidden.mask, np.nan, IMAGE), SCRIBBLES).energy


@pytest.mark.parametrize(
    "image",
    [
        np.full(IMAGE.shape, 7),
        np.full(IMAGE.shape, np.nan),
        np.where(SCRIBBLES == 2, np.nan, IMAGE),
        np.where(np.arange(70) > 40, np.nan, IMAGE),
        np.where(np.arange(64)[:, None] // 6 == 2, 1e30, IMAGE),
    ],
    ids=["constant", "all missing", "a label's strokes missing", "half missing", "a colour far from all strokes"],
)
def test_no_image_gives_nan(method, image):
    result = method(image, SCRIBBLES)
    assert np.array_equal(result.labels[SCRIBBLES > 0], SCRIBBLES[SCRIBBLES > 0])
    assert is_finite(result)


@pytest.mark.parametrize(
    ("ids", "dtype"), [((1, 255, 3), "u1"), ((1, 70000, 7), "u4"), ((1, 2**64 - 1, 2**63), "u8"), ((1, 300, 9), ">i2")]
)
def test_ids_survive_and_cost_no_memory(method, ids, dtype):
    renumber = np.array([0, *ids], dtype)
    plain, renumbered = partial(method, IMAGE, SCRIBBLES), partial(method, IMAGE, renumber[SCRIBBLES])
    result = renumbered()
    assert (result.labels.dtype, result.label_ids) == (dtype, tuple(sorted(ids)))
    assert np.array_equal(result.labels, renumber[plain().labels])
    np.testing.assert_allclose(result.probabilities, plain().probabilities[np.argsort(renumber[1:])], atol=1e-5)
    assert peak_bytes(renumbered) < 1.2 * peak_bytes(plain)


@pytest.mark.parametrize(
    "keywords",
    [
        {"scribbles": 0 * SCRIBBLES},
        {"scribbles": SCRIBBLES * (SCRIBBLES == 1)},
        {"scribbles": SCRIBBLES * (SCRIBBLES == 2)},
        {"scribbles": SCRIBBLES > 0},
        {"scribbles": SCRIBBLES, "mask": SCRIBBLES == 0},
        {"scribbles": SCRIBBLES, "mask": TRUTH == 1},
    ],
)
def test_too_few_labels_get_a_message_on_what_to_paint(method, keywords):
    with pytest.raises(ValueError, match=r"Paint (at least two|a second|a stroke on the object)") as refusal:
        method(IMAGE, **keywords)
    assert ("mask" in str(refusal.value)) == ("mask" in keywords)


def test_everything_may_be_painted(method):
    assert np.array_equal(method(IMAGE, TRUTH).labels, TRUTH)


def test_forty_labels_are_all_found(learning_method):
    rng = np.random.default_rng(0)
    truth = voronoi((200, 220), 40, rng)
    inner = ndi.minimum_filter(truth, 3) == ndi.maximum_filter(truth, 3)
    image = rng.random((41, 3))[truth] + rng.normal(0, 0.03, (*truth.shape, 3))
    assert np.mean(learning_method(image, truth * inner * (rng.random(truth.shape) < 0.05)).labels == truth) > 0.97


def test_a_label_of_one_pixel_finds_its_object_beside_one_of_5000(method):
    image, _, truth = two_balls((120, 140))
    scribbles = np.zeros_like(truth)
    scribbles[:18] = scribbles[-18:] = 1
    scribbles[60, 38], scribbles[55:65, 95:110] = 2, 3
    labels = method(image, scribbles).labels
    assert np.mean(labels[truth == 2] == 2) > 0.5
    assert np.mean(labels[truth == 3] == 3) > 0.9


@pytest.mark.parametrize("name", [*METHODS, "solve"])
def test_only_the_masks_box_is_read_and_the_outside_is_zero(name):
    image, scribbles, _ = two_balls((20, 20, 20))
    scribbles, mask = np.pad(scribbles, 118, constant_values=1), np.pad(np.ones(image.shape, bool), 118)
    if name == "solve":
        given = Lazy(np.broadcast_to(np.float32([1, 0, 2]).reshape(3, 1, 1, 1), (3, *mask.shape)))
        labels = solve(given, mask=mask).labels
    else:
        given = Lazy(np.pad(image, 118))
        labels = METHODS[name](given, scribbles, mask=mask).labels
    assert given.read <= 3 * image.size
    assert np.array_equal(labels > 0, mask)


def test_nothing_outside_the_masks_box_matters(method):
    mask, padding = np.ones(IMAGE.shape, bool), [(200, 100), (30, 300)]
    mask[45:48] = mask[:, 50:52] = False
    large = method(np.pad(IMAGE, padding), np.pad(SCRIBBLES, padding, constant_values=8), mask=np.pad(mask, padding))
    assert np.array_equal(large.labels, np.pad(method(IMAGE, SCRIBBLES, mask=mask).labels, padding))
    assert np.array_equal(large.probabilities.sum(axis=0) > 0.5, large.labels > 0)


@pytest.mark.parametrize("has_strokes", [True, False])
def test_a_part_of_the_mask_that_is_cut_off_is_labelled(method, has_strokes):
    mask, scribbles = np.ones(IMAGE.shape, bool), SCRIBBLES.copy()
    mask[50:53] = False
    scribbles[53:] *= has_strokes
    result = method(IMAGE, scribbles, mask=mask)
    assert np.array_equal(result.labels > 0, mask)
    assert np.mean(result.labels[53:] == 1) > 0.95
    assert is_finite(result)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_an_update_is_a_fresh_solve_whatever_was_painted_erased_or_set_before(model):
    segmenter, strokes, settings = Segmenter(IMAGE), SCRIBBLES.copy(), Settings(model=model)
    for label, smoothness in (0, 1), (4, 1), (4, 3), (2, 3), (0, 1):
        strokes[10:13, 20:50], chosen = label, replace(settings, smoothness=smoothness)
        updated, fresh = segmenter.update(strokes, settings=chosen), segment(IMAGE, strokes, settings=chosen)
        assert np.array_equal(updated.labels, fresh.labels)
        assert (updated.label_ids, updated.energy) == (fresh.label_ids, pytest.approx(fresh.energy))


def test_an_update_has_the_dtype_of_its_own_scribbles():
    segmenter = Segmenter(IMAGE)
    assert [segmenter.update(SCRIBBLES.astype(dtype)).labels.dtype for dtype in ("u1", "i4")] == ["u1", "i4"]


def test_the_same_call_gives_the_same_labels_also_from_many_threads():
    image, scribbles, truth = two_balls((150, 160))
    calls = [partial(method, image, scribbles) for method in METHODS.values()]
    calls += [partial(Segmenter(image).update, scribbles), partial(solve, noisy_costs(truth, np.random.default_rng(0)))]
    expected = [call().labels for call in calls]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda call: call().labels, calls * 3))
    assert np.array_equal(found, expected * 3)


def test_an_install_that_cannot_be_written_to_works(tmp_path):
    """Files stand where the caches would go, which stops even the superuser. The user has no cache folder either."""
    package = tmp_path / "napari_scribbleseg"
    shutil.copytree(Path(napari_scribbleseg.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in list(package.glob("**/")):
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    code = (
        "import napari_scribbleseg as s; assert s.__file__.startswith(sys.argv[1]); "
        "print(s.gaussian_edge_weights([[0, 1], [0, 1]]).argmin(), s.split_touching([[1, 0, 1]]).tolist())"
    )
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), nowhere) | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", f"import sys; {code}", tmp_path]
    child = subprocess.run(command, env=os.environ | places, capture_output=True, text=True, check=False)
    assert child.stdout == "0 [[1, 0, 2]]\n", child.stderr
