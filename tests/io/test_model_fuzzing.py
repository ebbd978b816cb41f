import json

import numpy as np
import pytest
from hypothesis import given, settings

from fuzzing import with_one_value_changed
from napari_scribbleseg import Rule, apply_model, load_model, save_model, teach

SQUARE = np.pad(np.ones((16, 16)), 12)
IMAGE = np.random.default_rng(0).normal(SQUARE, 0.1)


@pytest.fixture
def path(tmp_path):
    scribbles = np.zeros(IMAGE.shape, np.uint8)
    scribbles[2:5, 2:38], scribbles[19:22, 14:26] = 1, 2
    rules = [Rule(1, 2, within=2, penalty=0.1)]
    save_model(tmp_path / "a.scribblemodel", teach([(IMAGE, scribbles)], names={2: "square"}, rules=rules))
    return tmp_path / "a.scribblemodel"


def test_a_model_that_is_cut_short_is_refused(path):
    content = path.read_bytes().rstrip()
    for length in np.linspace(0, len(content) - 1, 50, dtype=int):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"Cannot load 'a\.scribblemodel'.*cut short"):
            load_model(path)


def test_any_value_anywhere_gives_labels_or_a_message(path):
    @settings(max_examples=200, derandomize=True, deadline=None, database=None)
    @given(with_one_value_changed(path.read_text(encoding="utf-8")))
    def use(content):
        path.write_text(json.dumps(content), encoding="utf-8")
        try:
            model = load_model(path)
        except ValueError as error:
            refusals.append(str(error))
            return
        try:
            result = apply_model(model, IMAGE)
        except ValueError:  # a sound model, but for other images
            return
        assert set(np.unique(result.labels)) <= set(model.order)
        assert np.isfinite(result.probabilities).all()
        applied.append(model)

    refusals, applied = [], []
    use()
    assert min(len(refusals), len(applied)) > 10
    assert all(refusal.startswith("Cannot load 'a.scribblemodel'") for refusal in refusals)
