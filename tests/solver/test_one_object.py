"""The growing box, suggested strokes, and corrections to finished objects."""

import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage import data
from skimage.segmentation import find_boundaries

from napari_scribbleseg import segment, segment_object, split_object, suggest_strokes
from phantoms import voronoi


def noisy(bright):
    return 100.0 * bright + np.random.default_rng(0).normal(0, 8, bright.shape)


def ball(shape, centre, radius):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) < radius**2


def dice(found, wanted):
    return 2 * np.sum(found & wanted) / (found.sum() + wanted.sum())


def test_the_box_grows_along_the_object_and_no_further():
    rod, strokes = np.zeros((2, 400, 400), np.uint8)
    rod[40:56, 20:230] = 1
    other = ball(rod.shape, (72, 60), 7)
    strokes[47:50, 24:34], strokes[28:30, 20:40] = 2, 1
    labels = segment_object(noisy(rod | other), strokes).labels
    assert dice(labels == 2, rod > 0) > 0.95
    assert (labels[other] != 2).all()
    assert np.count_nonzero(labels) < labels.size / 4


def test_strokes_in_one_slice_find_a_ball_and_the_mask_is_spared():
    shape = (60, 120, 120)
    wanted, strokes, free = ball(shape, (20, 30, 30), 12), np.zeros(shape, np.uint8), np.ones(shape, bool)
    strokes[20, 29:32, 24:36], strokes[20, 12:14, 15:45] = 7, 3
    free[:, 38:] = False
    labels = segment_object(noisy(wanted), strokes, background=3, mask=free).labels
    assert dice(labels == 7, wanted & free) > 0.9
    assert not labels[~free].any()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_a_dab_fills_a_cell_up_to_its_membrane_among_cells_that_look_the_same(seed, sign):
    rng = np.random.default_rng(seed)
    regions = voronoi((200, 200), 16, rng)
    cells = regions * ~ndi.binary_dilation(find_boundaries(regions))
    image = ndi.gaussian_filter((cells > 0) + rng.normal(0, 0.5, cells.shape), 1)
    own, depth = regions[100, 100], ndi.distance_transform_edt(np.pad(cells, 1))[1:-1, 1:-1]
    neighbours = np.setdiff1d(regions[ndi.binary_dilation(regions == own)], own)[:2]
    strokes = np.zeros(cells.shape, np.uint8)
    for label, (y, x) in zip((2, 1, 1), ndi.maximum_position(depth, cells, [own, *neighbours]), strict=True):
        strokes[y - 1 : y + 2, x - 4 : x + 5] = label
    assert dice(segment_object(sign * image, strokes).labels == 2, cells == own) > 0.93


@pytest.mark.parametrize("blur", [0, 2])
@pytest.mark.parametrize("radius", [8, 30])
def test_a_disc_keeps_its_area(radius, blur):
    """Blurring draws the contour at half height inwards."""
    disc, strokes = ball((140, 140), (70, 70), radius), np.zeros((140, 140), np.uint8)
    strokes[69:72, 66:75], strokes[55 - radius : 58 - radius, 55:85] = 2, 1
    labels = segment_object(noisy(ndi.gaussian_filter(1.0 * disc, blur)), strokes).labels
    assert np.sum(labels == 2) == pytest.approx(disc.sum() - np.pi * blur**2, rel=0.04)


def test_a_coin_is_found_whole_despite_its_relief():
    strokes = np.zeros(data.coins().shape, np.uint8)
    strokes[185:188, 338:356], strokes[150:153, 316:336] = 2, 1
    assert dice(segment_object(data.coins(), strokes).labels == 2, ball(strokes.shape, (186, 347), 31.5)) > 0.97


def test_progress_rises_to_one_while_the_box_grows():
    rod, strokes = np.zeros((2, 60, 400), np.uint8)
    rod[22:38], strokes[29:32, 10:20], strokes[8:11, 5:25], seen = 1, 2, 1, []
    assert (segment_object(noisy(rod), strokes, progress=seen.append).labels[30] == 2).all()
    assert seen == sorted(seen)
    assert (seen[0], seen[-1], seen.count(1)) == (0, 1, 1)


@pytest.mark.parametrize("label", [0, 1, 2])
def test_one_object_needs_both_kinds_of_stroke(label):
    with pytest.raises(ValueError, match="one beside it"):
        segment_object(np.eye(9), label * np.eye(9, dtype=int))


def test_the_first_suggestion_is_the_ambiguous_thing_in_another_slice():
    shape = (12, 64, 64)
    bright, strokes = np.zeros(shape), np.zeros(shape, np.uint8)
    bright[:, :, 40:] = 1
    bright[8:11, 8:24, 28:52] = 0.5
    strokes[2, 5:60, 10:12], strokes[2, 5:60, 52:54] = 1, 2
    places = suggest_strokes(segment(noisy(bright), strokes), 3)
    assert bright[tuple(places[0])] == 0.5
    assert len(np.unique(places, axis=0)) == len(places)


def test_nothing_is_suggested_when_everything_is_painted():
    strokes = 1 + np.eye(8, dtype=np.uint8)
    assert suggest_strokes(segment(noisy(strokes), strokes)).shape == (0, 2)


@pytest.mark.parametrize(("channels", "channel_axis"), [(False, None), (True, None), (True, -1)])
def test_two_strokes_split_touching_discs_at_their_waist(channels, channel_axis):
    left, right = ball((60, 90), (30, 25), 15), ball((60, 90), (30, 55), 19)
    strokes = np.zeros(left.shape, np.uint8)
    strokes[29:32, 20:28] = strokes[29:32, 52:62] = 4
    image = noisy(np.dstack([left | right] * 3) if channels else left | right)
    parts = split_object(image, left | right, strokes, channel_axis=channel_axis)
    assert dice(parts == 1, left) > 0.9
    assert dice(parts == 2, right) > 0.9
    np.testing.assert_array_equal(parts > 0, left | right)
