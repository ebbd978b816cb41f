"""What an annotator may count on, shown on generated images."""

import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_scribbleseg.solver import Settings, segment
from phantoms import two_balls


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def nuclei(marked, noise=0.3):
    """Sixteen discs, strokes of label 2 on the marked ones and of label 1 between them, and the discs' numbers."""
    (row, column), (y, x) = np.divmod(np.indices((256, 256)), 64)
    discs = (4 * row + column + 1) * (np.hypot(y - 32, x - 32) < 14)
    scribbles = 2 * (np.isin(discs, marked) & (abs(y - 32) < 2) & (abs(x - 32) < 9))
    scribbles[62:65, 10:150] = 1
    return (discs > 0) + np.random.default_rng(0).normal(0, noise, discs.shape), scribbles, discs


def hard_balls(shape=(90, 100), channels=0):
    image, scribbles, truth = two_balls(shape, channels)
    return image + np.random.default_rng(1).normal(0, 60, image.shape), scribbles, truth


@pytest.mark.parametrize("marked", [[1, 6], [1, 6, 12]])
def test_strokes_on_several_objects_find_all_that_look_alike(marked):
    image, scribbles, discs = nuclei(marked)
    result = segment(image, scribbles)
    assert result.meanings[2] == "alike"
    assert dice(result.labels == 2, discs > 0) > 0.98


def test_a_stroke_on_one_object_finds_that_object():
    image, scribbles, discs = nuclei([1])
    result = segment(image, scribbles)
    assert result.meanings == {1: "object", 2: "object"}
    assert dice(result.labels == 2, discs == 1) > 0.9


@pytest.mark.parametrize("noise", [0.02, 0.3])
@pytest.mark.parametrize("marked", [[1], [1, 6, 12]])
@pytest.mark.parametrize("background", [{}, {1: "object"}, {1: "alike"}])
@pytest.mark.parametrize("meaning", ["object", "alike"])
def test_the_user_overrules_the_meaning(meaning, background, marked, noise):
    image, scribbles, discs = nuclei(marked, noise)
    meanings = {**background, 2: meaning}
    result = segment(image, scribbles, settings=Settings(meanings={**meanings, 9: "alike"}))
    assert result.meanings.keys() == {1, 2}
    assert meanings.items() <= result.meanings.items()
    assert dice(result.labels == 2, discs > 0 if meaning == "alike" else np.isin(discs, marked)) > 0.97


def test_a_correction_removes_one_object_and_leaves_the_rest():
    image, scribbles, discs = nuclei([1, 6, 12])
    image[discs == 16] += 1.5
    assert np.all(segment(image, scribbles).labels[ndi.binary_erosion(discs == 16)] == 2)
    scribbles[223:226, 215:233] = 1
    assert dice(segment(image, scribbles).labels == 2, (discs > 0) & (discs < 16)) > 0.97


def test_textures_of_one_brightness_are_told_apart():
    rng, (y, x) = np.random.default_rng(0), np.indices((160, 200))
    truth = np.hypot(y - 80, x - 100) < 50
    coarse = ndi.gaussian_filter(rng.normal(size=truth.shape), 2)
    scribbles = np.zeros(truth.shape, int)
    scribbles[10:13, 20:180], scribbles[79:82, 65:135] = 1, 2
    image = np.where(truth, coarse / coarse.std(), rng.normal(size=truth.shape))
    assert dice(segment(image, scribbles).labels == 2, truth) > 0.85


@pytest.mark.parametrize("shape", [(2,), (50,), (2, 2), (3, 70), (2, 2, 2), (40, 2, 3)])
def test_tiny_images_are_divided_at_their_step(shape):
    truth = 1 + (np.indices(shape)[0] >= shape[0] // 2)
    scribbles = np.zeros_like(truth)
    scribbles[0], scribbles[-1] = 1, 2
    assert np.array_equal(segment(truth * 10.0, scribbles).labels, truth)


@pytest.mark.parametrize("change", [lambda image: image * 1e-6 + 3, lambda image: -image])
def test_scale_offset_and_sign_of_a_noisy_image_do_not_matter(change):
    image, scribbles, _ = hard_balls()
    assert np.mean(segment(change(image), scribbles).labels != segment(image, scribbles).labels) < 1e-3


def test_errors_lie_where_confidence_is_low():
    image, scribbles, truth = hard_balls((200, 220))
    result = segment(image, scribbles)
    wrong = result.labels != truth
    assert wrong.sum() > 20
    assert np.mean(result.confidence[wrong] <= np.quantile(result.confidence, 0.1)) > 0.8
