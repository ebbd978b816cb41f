from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from napari_scribbleseg.solver import Cancelled, Segmenter, Settings, segment
from napari_scribbleseg.solver.paper_model.model import PaperLearner
from phantoms import two_balls


@pytest.fixture(params=["default", "paper"])
def settings(request):
    return Settings(model=request.param)


def same(first, second):
    return np.mean(first != second) <= 1e-3


@pytest.mark.parametrize(
    ("shape", "channels"), [((90, 100), 0), ((90, 100), 3), ((90, 100), 6), ((48, 50, 52), 0), ((48, 50, 52), 2)]
)
def test_a_phantom_is_found(shape, channels, settings):
    image, scribbles, truth = two_balls(shape, channels)
    result = segment(
        image,
        scribbles,
        channel_axis=-1 if channels else None,
        settings=replace(settings, color_width=4, smoothness=0.3),
    )
    assert all(np.mean(result.labels[truth == label] == label) > 0.9 for label in (1, 2, 3))
    assert result.converged
    assert result.probabilities.shape == (3, *shape)
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, atol=1e-5)
    assert np.array_equal(result.probabilities.argmax(axis=0) + 1, result.labels)
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.astype(np.uint16) + 1000,
        lambda image: image.astype(">i2") * 7 - 1024,
        lambda image: image.astype(np.int64) + 2**40,
        lambda image: image * 1e-9,
        lambda image: np.asfortranarray(image),
        lambda image: image.tolist(),
        lambda image: np.stack([image, image, np.full_like(image, 255)], axis=-1),
        lambda image: np.stack([np.zeros_like(image), image]),
    ],
)
def test_the_same_data_in_another_form_gives_the_same_labels(change, settings):
    image, scribbles, _ = two_balls()
    assert same(
        segment(change(image), scribbles, settings=settings).labels, segment(image, scribbles, settings=settings).labels
    )


def test_units_of_length_and_axes_of_length_one_do_not_matter(settings):
    image, scribbles, _ = two_balls()
    plain = segment(image, scribbles, spacing=(2, 1), settings=settings).labels
    tiny = segment(image[:, None], scribbles[:, None], spacing=(2e-9, 1e-12, 1e-9), settings=settings).labels
    assert np.array_equal(tiny[:, 0], plain)


@pytest.mark.parametrize(("ids", "dtype"), [((255, 3, 9), np.uint8), ((7, 70000, 2**31), np.uint32)])
def test_ids_survive(ids, dtype, settings):
    image, scribbles, _ = two_balls()
    renumber = np.array([0, *ids], dtype)
    result = segment(image, renumber[scribbles], settings=settings)
    assert result.labels.dtype == dtype
    assert result.label_ids == tuple(sorted(ids))
    plain = segment(image, scribbles, settings=settings)
    assert np.array_equal(result.labels, renumber[plain.labels])
    np.testing.assert_allclose(result.probabilities, plain.probabilities[np.argsort(ids)], rtol=1e-5)


def test_missing_and_dead_pixels_change_nothing_else(settings):
    image, scribbles, _ = two_balls((120, 140))
    damaged = image.astype(np.float32)
    damaged[3, 10:14], damaged[60, 38], damaged[30, 5], damaged[100, 70] = np.nan, np.inf, -np.inf, 65535
    result = segment(damaged, scribbles, settings=settings)
    assert same(result.labels, segment(image, scribbles, settings=settings).labels)
    assert np.isfinite([result.energy, result.probabilities.sum(), result.confidence.sum()]).all()


@pytest.mark.parametrize("value", [7.0, np.nan])
def test_an_image_without_content_is_still_divided(value, settings):
    _, scribbles, _ = two_balls()
    result = segment(np.full(scribbles.shape, value), scribbles, settings=settings)
    assert np.array_equal(result.labels[scribbles > 0], scribbles[scribbles > 0])
    assert result.labels.all()


def test_strokes_keep_their_labels_however_few_or_many(settings):
    image, scribbles, truth = two_balls()
    scribbles[10, 10] = 9
    assert segment(image, scribbles, settings=settings).labels[10, 10] == 9
    assert np.array_equal(segment(image, truth, settings=settings).labels, truth)


def test_only_the_masks_box_is_solved_and_the_outside_is_zero(settings):
    image, scribbles, _ = two_balls()
    mask = np.ones(image.shape, bool)
    mask[45:48] = mask[:, 50:52] = False
    padding = [(200, 100), (30, 300)]
    small = segment(image, scribbles, mask=mask, settings=settings)
    large = segment(
        np.pad(image, padding),
        np.pad(scribbles, padding, constant_values=8),
        mask=np.pad(mask, padding),
        settings=settings,
    )
    assert np.array_equal(small.labels > 0, mask)
    assert np.array_equal(large.labels, np.pad(small.labels, padding))
    assert np.array_equal(large.probabilities.sum(axis=0) > 0.5, np.pad(mask, padding))


def test_an_update_is_a_fresh_solve_whatever_came_before(settings):
    image, scribbles, _ = two_balls()
    segmenter = Segmenter(image)
    more = scribbles.copy()
    more[10:13, 20:50] = 4
    for strokes, smoothness in (scribbles, 1), (more, 1), (more, 3), (scribbles * 2, 3), (scribbles, 1):
        chosen = replace(settings, smoothness=smoothness)
        updated, fresh = segmenter.update(strokes, settings=chosen), segment(image, strokes, settings=chosen)
        assert np.array_equal(updated.labels, fresh.labels)
        assert updated.energy == pytest.approx(fresh.energy)


def test_a_new_smoothness_does_not_fit_again(monkeypatch):
    image, scribbles, _ = two_balls()
    segmenter = Segmenter(image)
    first = segmenter.update(scribbles, settings=Settings.paper())
    monkeypatch.delattr(PaperLearner, "fit")
    assert segmenter.update(scribbles, settings=Settings.paper(smoothness=2)).energy > first.energy


def test_threads_may_solve_at_once(settings):
    image, scribbles, _ = two_balls((150, 160))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: segment(image, scribbles, settings=settings).labels, range(8)))
    assert all(np.array_equal(labels, results[0]) for labels in results)


def test_progress_rises_to_one_and_a_cancel_at_any_report_leaves_the_segmenter_usable(settings):
    image, scribbles, _ = two_balls((90, 100))
    seen = []
    expected = segment(image, scribbles, settings=settings, progress=seen.append).labels
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    for moment in seen[:-1]:
        segmenter, cancel = Segmenter(image), Event()
        with pytest.raises(Cancelled):
            segmenter.update(
                scribbles, settings=settings, cancel=cancel, progress=lambda f, m=moment, c=cancel: f >= m and c.set()
            )
        assert np.array_equal(segmenter.update(scribbles, settings=settings).labels, expected)


IMAGE, SCRIBBLES, _ = two_balls((64, 64))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"scribbles": 0 * SCRIBBLES}, ValueError, "no strokes. Paint at least two"),
        ({"scribbles": SCRIBBLES * (SCRIBBLES == 2)}, ValueError, "Only one label, 2, .* Paint a second"),
        ({"scribbles": SCRIBBLES > 0}, ValueError, "Only one label"),
        ({"mask": SCRIBBLES == 0}, ValueError, "no strokes inside the mask"),
        ({"image": np.zeros((65, 64))}, ValueError, r"\(64, 64\).*\(65, 64\).*grid"),
        ({"scribbles": SCRIBBLES * 1.0}, TypeError, "float64.*astype"),
        ({"scribbles": -SCRIBBLES.astype(int)}, ValueError, "label -3"),
        ({"image": np.zeros((64, 64, 64))}, ValueError, "ambiguous.*channel_axis=0.*channel_axis=2"),
        ({"image": np.zeros((12, 64, 64))}, ValueError, "ambiguous.*channel_axis=0"),
        ({"channel_axis": 2}, ValueError, "Name one of its axes"),
        ({"image": IMAGE * 1j}, TypeError, "real numbers"),
        ({"image": np.zeros((2, 2, 2, 2))}, ValueError, "at most three axes"),
        ({"image": np.broadcast_to(0, (4000,) * 3)}, ValueError, "64,000,000,000 pixels.*Crop"),
        ({"settings": {"smoothness": 2}}, TypeError, "Give a `Settings`"),
        ({"cancel": lambda: False}, TypeError, "threading.Event"),
        ({"spacing": (1, 0)}, ValueError, "one positive number for each axis"),
        ({"spacing": (1, 1, 1)}, ValueError, "one positive number for each axis"),
        ({"mask": 0 * SCRIBBLES}, ValueError, "mask is empty"),
        ({"mask": SCRIBBLES[1:]}, ValueError, r"\(63, 64\).*\(64, 64\)"),
    ],
)
def test_bad_input_names_the_cause_and_the_way_out(keywords, error, message):
    with pytest.raises(error, match=message):
        segment(**{"image": IMAGE, "scribbles": SCRIBBLES} | keywords)


@pytest.mark.parametrize(
    "keywords",
    [{"smoothness": -1}, {"smoothness": np.nan}, {"tolerance": "low"}, {"model": "best"}, {"meanings": {1: "blob"}}],
)
def test_bad_settings_are_named(keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}`"):
        Settings(**keywords)
