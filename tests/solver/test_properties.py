"""What holds for any image and strokes, tried on generated ones."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

from napari_scribbleseg import Rule, Settings, segment, segment_object, solve
from phantoms import voronoi

LABELS = 4
SEEDED = settings(max_examples=15, deadline=None, derandomize=True)
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: np.broadcast_to(array, array.shape),  # Read-only.
]


def from_greys(image, scribbles, background, channel_axis, **keywords):
    costs = abs(image[..., 0] / 20 - np.arange(1, LABELS + 1).reshape(-1, *[1] * scribbles.ndim))
    return solve(costs, scribbles=scribbles, **keywords)


def whole_image(image, scribbles, background, model, **keywords):
    return segment(image, scribbles, settings=Settings(model=model), **keywords)


LEARNING = {name: partial(whole_image, model=name) for name in ("default", "paper")} | {"object": segment_object}
METHODS = LEARNING | {"solve": from_greys}


@st.composite
def problems(draw):
    """Noisy regions with values up to 127, a few marked pixels of each label, and keywords."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([(5, 7), (1, 40), (33, 48), (60, 25), (3, 20, 26), (24, 9, 25)]))
    truth = voronoi(shape, LABELS, rng)
    noise = rng.normal(0, draw(st.sampled_from([0, 3, 15])), (*shape, draw(st.integers(1, 3))))
    scribbles = (truth * (rng.random(shape) < draw(st.sampled_from([0, 0.02, 0.3])))).astype(np.uint8)
    for label in range(1, LABELS + 1):
        scribbles.flat[rng.choice(np.flatnonzero(truth == label))] = label
    keywords = {
        "spacing": rng.choice([1, 1, 2.5], len(shape)),
        "mask": (rng.random(shape) < 0.9) | (scribbles > 0) if draw(st.booleans()) else None,
        "channel_axis": -1,
        "background": 1,
    }
    return (20 * truth[..., None] + noise).clip(0, 127).astype(np.uint8), scribbles, keywords


@pytest.mark.parametrize("name", LEARNING)
@SEEDED
@given(problems(), st.lists(st.integers(1, 2**31), min_size=LABELS, max_size=LABELS, unique=True))
def test_renumbering_only_renumbers(name, problem, ids):
    image, scribbles, keywords = problem
    renumber, plain = np.array([0, *ids]), METHODS[name](image, scribbles, **keywords)
    renumbered = METHODS[name](image, renumber[scribbles], **keywords | {"background": ids[0]})
    assert np.array_equal(renumbered.labels, renumber[plain.labels])
    np.testing.assert_allclose(renumbered.probabilities, plain.probabilities[np.argsort(ids)], atol=1e-6)


@pytest.mark.parametrize("name", METHODS)
@SEEDED
@given(
    problems(),
    st.sampled_from(["i1", "u2", ">u2", ">i4", "u8", "f4", ">f4", "f8", ">f8", "g"]),
    st.sampled_from(["i1", ">u2", "u4", ">i8"]),
    st.sampled_from(LAYOUTS),
)
def test_dtype_byte_order_and_layout_do_not_matter(name, problem, dtype, label_dtype, layout):
    image, scribbles, keywords = problem
    plain = METHODS[name](image, scribbles, **keywords).labels
    mask = None if keywords["mask"] is None else layout(keywords["mask"].astype(label_dtype))
    other = METHODS[name](
        layout(image.astype(dtype)), layout(scribbles.astype(label_dtype)), **keywords | {"mask": mask}
    )
    assert other.labels.dtype == label_dtype
    assert np.mean(other.labels != plain) <= 1e-3


@pytest.mark.parametrize("name", METHODS)
@SEEDED
@given(problems())
def test_strokes_keep_their_labels_and_no_input_changes(name, problem):
    image, scribbles, keywords = problem
    scribbles.flat[::11] = np.where(scribbles.flat[::11], scribbles.flat[::11], 2)  # Strokes against the image.
    before, inside = (image.copy(), scribbles.copy()), True if keywords["mask"] is None else keywords["mask"]
    result = METHODS[name](image, scribbles, **keywords)
    marked = (scribbles > 0) & inside
    assert np.array_equal(result.labels[marked], scribbles[marked])
    assert not (result.labels * ~np.asarray(inside)).any()
    assert np.array_equal(result.probabilities.argmax(axis=0) + 1 == result.labels, result.labels > 0)
    assert all(map(np.array_equal, before, (image, scribbles)))


@pytest.mark.parametrize("name", METHODS)
@SEEDED
@given(problems(), st.permutations(range(1, LABELS + 1)), st.floats(2.5, 5))
def test_a_hard_rule_holds_but_between_strokes(name, problem, labels, radius):
    image, scribbles, keywords = problem
    label, avoid, *_ = labels
    result = METHODS[name](image, scribbles, rules=[Rule(label, avoid, within=radius)], **keywords)

    def near(chosen):
        return ndi.distance_transform_edt(~chosen, keywords["spacing"]) <= radius

    is_label, breaking = result.labels == label, near(result.labels == label) & (result.labels == avoid)
    assert sum(violation.pixels for violation in result.violations) == breaking.sum()
    assert scribbles[breaking].all()
    assert scribbles[is_label & near(result.labels == avoid)].all()
