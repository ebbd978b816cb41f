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


def test_a_new_smoothness_does_not_fit_again(monkeypatch):
    image, scribbles, _ = two_balls()
    segmenter = Segmenter(image)
    first = segmenter.update(scribbles, settings=Settings.paper())
    monkeypatch.delattr(PaperLearner, "fit")
    assert segmenter.update(scribbles, settings=Settings.paper(smoothness=2)).energy > first.energy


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
        ({"scribbles": SCRIBBLES * 1.0}, TypeError, "float64.*astype"),
        ({"scribbles": -SCRIBBLES.astype(int)}, ValueError, "label -3"),
        ({"channel_axis": 2}, ValueError, "Name one of its axes"),
        ({"image": IMAGE * 1j}, TypeError, "real numbers"),
        ({"image": np.zeros((2, 2, 2, 2))}, ValueError, "at most three axes"),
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
    [
        {"smoothness": -1},
        {"smoothness": np.nan},
        {"tolerance": "low"},
        {"model": "best"},
        {"meanings": {1: "blob"}},
        {"meanings": None},
        {"conditional": "no"},
    ],
)
def test_bad_settings_are_named(keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}`"):
        Settings(**keywords)
