import csv

import numpy as np
import pytest
from skimage.measure import regionprops

from napari_scribbleseg import Geometry, measure_labels, write_csv


@pytest.mark.parametrize(("axes", "size"), [("YX", "area (mm^2)"), ("ZYX", "volume (mm^3)")])
def test_measurements_agree_with_scikit_image(axes, size):
    random, shape, spacing = np.random.default_rng(0), (5, 9, 8)[-len(axes) :], (3, 0.5, 0.25)[-len(axes) :]
    labels, image = random.choice([0, 3, 7, 300], shape), random.integers(60000, 65535, shape, np.uint16)
    geometry = Geometry(axes=axes, shape=shape, spacing=spacing, unit="mm")
    table = measure_labels(labels, geometry, channels={"GFP": image}, names={7: "seven"})
    assert (table["label"], table["name"]) == ([3, 7, 300], ["", "seven", ""])
    for row, region in enumerate(regionprops(labels, image, spacing=spacing)):
        wanted = {size: region.area, "pixels": region.num_pixels, "GFP sum": region.image_intensity.sum()}
        wanted |= {f"centroid {axis} (mm)": at for axis, at in zip(axes.lower(), region.centroid, strict=True)}
        wanted |= {f"GFP {name}": region[f"intensity_{name}"] for name in ("mean", "std", "min", "max")}
        assert {heading: table[heading][row] for heading in wanted} == pytest.approx(wanted)


def test_missing_pixels_are_left_out_and_the_border_is_marked():
    labels, image = np.zeros((4, 5), np.uint64), np.full((4, 5), np.nan)
    labels[1, 1:4], labels[3, 0], image[1, 1:3] = 2**40, 1, (np.inf, 4)
    table = measure_labels(labels, channels={"a": image})
    np.testing.assert_array_equal(table["a mean"], [np.nan, 4])
    assert (table["label"], table["area (px^2)"], table["at border"]) == ([1, 2**40], [1, 3], [True, False])


def test_a_time_series_has_a_row_for_each_frame_and_label():
    labels = np.zeros((3, 4, 4), int)
    labels[0, 0], labels[2, :2] = 1, 1
    table = measure_labels(labels, Geometry(axes="TYX", shape=(3, 4, 4), spacing=(10, 2, 2), unit="nm", time_unit="s"))
    assert (table["frame"], table["time (s)"], table["area (nm^2)"]) == ([0, 2], [0, 20], [16, 32])


def test_a_channel_on_another_grid_is_refused():
    with pytest.raises(ValueError, match=r"'a' is \(3, 3\), but the image's is \(2, 2\)"):
        measure_labels(np.ones((2, 2), int), channels={"a": np.ones((3, 3))})


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@A1", "\t=1", ' =A1,"b"\nc'])
def test_a_formula_stays_text_and_a_negative_number_a_number(tmp_path, name):
    table = measure_labels(np.ones((2, 2), int), channels={name: np.full((2, 2), -5)}, names={1: name})
    write_csv(tmp_path / "a.csv", table)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["name"], row[f"'{name} mean"]) == (f"'{name}", "-5.0")
