import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

from napari_scribbleseg import drop_specks, fill_holes, speck_size, split_touching


def balls(centres, spacing=(1, 1, 1), radius=10):
    """For each pixel of a box of 48 units, the number of the nearest centre within `radius`."""
    points = np.stack(np.meshgrid(*(np.arange(0, 48, step) for step in spacing), indexing="ij"), axis=-1)
    distances = np.linalg.norm(points[..., np.newaxis, :] - centres, axis=-1)
    return (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < radius)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e3])
def test_specks_are_pieces_below_a_physical_size(unit):
    labels = np.array([[7, 7, 7, 0, 7], [0, 9, 9, 0, 0]], ">u2")
    cleaned = drop_specks(labels, 0.6 * unit**2, spacing=(0.1 * unit, 3 * unit))
    assert cleaned.tolist() == [[7, 7, 7, 0, 0], [0, 9, 9, 0, 0]]
    assert labels[0, 4] == 7


def test_many_specks_do_not_lower_the_suggested_size():
    labels = np.zeros((40, 40), bool)
    labels[:10, :20], labels[20::4, ::4] = True, True
    assert speck_size(labels, spacing=(2, 1)) == 20


@pytest.mark.parametrize("shape", [(30, 30), (1, 30, 30), (12, 12, 12)])
def test_holes_in_a_mask_are_those_of_scipy(shape):
    mask = np.random.default_rng(0).random(shape) < 0.7
    np.testing.assert_array_equal(fill_holes(mask).squeeze(), ndimage.binary_fill_holes(mask.squeeze()))


def test_a_gap_between_labels_and_a_large_hole_stay():
    labels = np.full((5, 12), 4)
    labels[:, 9:], labels[2, [1, 3, 4, 5, 8]] = 6, 0
    assert fill_holes(labels, 4, spacing=(2, 1))[2].tolist() == [4, 4, 4, 0, 0, 0, 4, 4, 0, 6, 6, 6]


@pytest.mark.parametrize("spacing", [(1, 1), (1, 1, 1), (3, 1, 1), (1, 1, 2)])
def test_touching_balls_are_cut_between_them(spacing):
    truth = balls(np.array([[24, 24, 15], [24, 27, 32]])[:, -len(spacing) :], spacing)
    found = split_touching(truth > 0, spacing=spacing)
    assert found.max() == 2
    assert max(np.mean(found[truth > 0] == ids) for ids in (truth[truth > 0], 3 - truth[truth > 0])) > 0.97
    np.testing.assert_array_equal(split_touching(truth > 0, spacing=np.multiply(spacing, 1e-9)), found)


@pytest.mark.parametrize("degrees", range(0, 90, 11))
def test_a_long_convex_object_stays_whole(degrees):
    y, x = np.mgrid[-40:40, -40:40]
    turned = (x + 1j * y) * np.exp(1j * np.radians(degrees))
    assert split_touching((turned.real / 35) ** 2 + (turned.imag / 6) ** 2 < 1).max() == 1


@pytest.mark.parametrize("seed", range(4))
def test_parts_are_connected_cover_the_labels_and_never_mix_them(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(10, 40, 40)), 2)
    labels = np.digitize(field, [0, 0.08])
    found = split_touching(labels)
    np.testing.assert_array_equal(found > 0, labels > 0)
    assert label(found).max() == found.max() == len(np.unique(found * 3 + labels)) - 1
    assert split_touching(labels, waist=0).max() == label(labels).max()


def test_the_largest_part_can_keep_the_id():
    labels = np.zeros((48, 60), np.uint8)
    labels[2:14, 2:14], labels[7:9, 14:20], labels[2:22, 20:40], labels[30:, 30:] = 9, 9, 9, 255
    found = split_touching(labels, keep_ids=True)
    assert (found[5, 5], found[10, 30], found[40, 40], found[25, 0]) == (256, 9, 255, 0)


@pytest.mark.parametrize("clean", [lambda labels: drop_specks(labels, 2), fill_holes, split_touching])
def test_empty_and_full_maps_stay_and_images_are_refused(clean):
    for value in 0, 1:
        np.testing.assert_array_equal(clean(np.full((9, 8), value)), np.full((9, 8), value))
    with pytest.raises(TypeError, match="whole numbers"):
        clean(np.zeros((4, 4)))
