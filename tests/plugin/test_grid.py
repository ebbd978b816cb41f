import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Image, Labels

from napari_scribbleseg.plugin.grid import Grid


def grid(shape=(20, 30), **geometry):
    return Grid.of(Labels(np.zeros(shape, np.uint8), **geometry))


@pytest.mark.parametrize(
    ("geometry", "spacing"),
    [
        ({"scale": (4, 0.5)}, (4, 0.5)),
        ({"scale": (-4, 0.5), "rotate": 30, "translate": (100, -7)}, (4, 0.5)),
        ({"affine": np.diag([3.0, 2, 1])}, (3, 2)),
        ({"scale": (2, 500), "units": ("um", "nm")}, (2000, 500)),
        ({"scale": (4e-9, 1e-9)}, (4e-9, 1e-9)),
    ],
)
def test_spacing_is_the_length_of_a_step_in_the_world(geometry, spacing):
    np.testing.assert_allclose(grid(**geometry).spacing, spacing)


def test_an_rgb_axis_is_not_part_of_the_grid():
    assert Grid.of(Image(np.zeros((40, 50, 3), np.uint8))).shape == (40, 50)


@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
def test_grids_are_compared_in_pixels_whatever_their_size(size):
    assert grid(scale=(size, size)).matches(grid(scale=(size, size), translate=(size / 1e4, 0)))
    assert not grid(scale=(size, size)).matches(grid(scale=(size, size), translate=(size / 2, 0)))
    assert not grid(scale=(size, size)).matches(grid(scale=(size, 1.01 * size)))


def test_grids_in_different_units_can_match():
    assert grid(scale=(2, 2), units=("um", "um")).matches(grid(scale=(2000, 2000), units=("nm", "nm")))


def test_a_coarse_pixel_fills_all_the_fine_pixels_that_it_covers():
    coarse = np.array([[1, 0], [0, 2]], np.uint8)
    fine = grid((2, 2), scale=(3, 3), translate=(1, 1)).resample(coarse, onto=grid((6, 6)))
    np.testing.assert_array_equal(fine, np.kron(coarse, np.ones((3, 3))))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0.2, 3), st.floats(0, 360), st.integers(0, 9), st.integers(0, 9))
def test_one_painted_pixel_lands_where_napari_draws_it(scale, angle, row, column):
    painted = Labels(np.zeros((10, 10), np.uint32), scale=(scale, scale), rotate=angle, translate=(50.25, 50.25))
    painted.data[row, column] = 70000
    moved = Grid.of(painted).resample(painted.data, onto=grid((100, 100)))
    landed = np.argwhere(moved == 70000)
    assert len(landed) > 0
    assert np.linalg.norm(landed - painted.data_to_world((row, column)), axis=1).max() <= 0.71 * max(scale, 1)
