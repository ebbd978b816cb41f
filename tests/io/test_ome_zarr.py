import json
import pickle

import numpy as np
import pytest
import zarr

from napari_scribbleseg import Geometry, open_image, open_labels, read_image, read_labels
from napari_scribbleseg.io.formats.ome_zarr import UNFINISHED_KEY, label_attributes
from napari_scribbleseg.io.geometry import Placement
from sample_files import OBLIQUE, volume, write_ome_zarr

STACK = volume((2, 3, 4, 10, 12))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("axes", ["tczyx", "xyzct", "ztxcy"])
def test_axes_in_any_order_keep_their_scale(tmp_path, version, axes):
    order = ["tczyx".index(axis) for axis in axes]
    scale = [(10, 1, 2, 0.5, 0.25)[axis] for axis in order]
    more = {"omero": {"channels": [{"label": name} for name in "ABC"]}}
    path = tmp_path / "a.ome.zarr"
    write_ome_zarr(path, STACK.transpose(order), axes, version=version, scale=scale, levels=2, more=more)
    picture = open_image(path)
    assert picture.geometry == Geometry(
        axes="TZYX", shape=(2, 4, 10, 12), spacing=(10, 2, 0.5, 0.25), unit="micrometer", time_unit="second"
    )
    assert (picture.name, picture.channel_names, picture.label_names) == ("a", ("A", "B", "C"), None)
    np.testing.assert_array_equal(picture.channels, STACK.swapaxes(0, 1))
    np.testing.assert_array_equal(picture.coarser[0], STACK.swapaxes(0, 1)[..., ::2, ::2])


def test_one_frame_of_one_slice_is_a_plane_and_the_groups_transformation_comes_last(tmp_path):
    last = [{"type": "scale", "scale": [1, 1, 1, 2, 3]}, {"type": "translation", "translation": [0, 0, 0, 7, 8]}]
    write_ome_zarr(tmp_path / "a", STACK[:1, :, :1], "tczyx", scale=[1, 1, 1, 5, 5], coordinateTransformations=last)
    picture = read_image(tmp_path / "a" / ".zattrs")
    geometry = picture.geometry
    assert (geometry.axes, geometry.spacing, geometry.placement.origin) == ("YX", (10, 15), (8, 7, 0))
    np.testing.assert_array_equal(picture.channels, STACK[0, :, 0])


@pytest.mark.parametrize(
    ("groups", "paths"),
    [
        ({"": {"bioformats2raw.layout": 3}}, ["0", "1"]),
        ({"": {"bioformats2raw.layout": 3}, "OME": {"series": ["b", "a"]}}, ["b", "a"]),
        (
            {"": {"plate": {"wells": [{"path": "A/1"}]}}, "A/1": {"well": {"images": [{"path": "0"}, {"path": "1"}]}}},
            ["A/1/0", "A/1/1"],
        ),
        ({"": {"labels": ["cells", "nuclei"]}}, ["cells", "nuclei"]),
        ({"": {}}, ["a", "b"]),
    ],
)
def test_the_images_of_a_collection_are_its_series(tmp_path, groups, paths):
    for name, attributes in groups.items():
        zarr.open_group(tmp_path, path=name, mode="a", zarr_format=2).attrs.update(attributes)
    for name, pixels in zip(paths, STACK[:, 0], strict=True):
        write_ome_zarr(tmp_path / name, pixels, "zyx")
    picture = read_image(tmp_path, series=1)
    assert picture.series_names == tuple(paths)
    np.testing.assert_array_equal(picture.channels[0], STACK[1, 0])


def test_an_image_points_to_its_labels_and_is_not_taken_for_them(tmp_path):
    write_ome_zarr(tmp_path, STACK[0, 0] % 9, "zyx")
    zarr.open_group(tmp_path / "labels", mode="a", zarr_format=2).attrs["labels"] = ["cells"]
    write_ome_zarr(tmp_path / "labels/cells", STACK[0, 1] % 5, "zyx", more={"image-label": {}})
    (path,) = open_image(tmp_path).label_images
    np.testing.assert_array_equal(open_labels(path)[0], STACK[0, 1] % 5)
    with pytest.raises(ValueError, match=r"Choose those: .*cells"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    ("shape", "names", "axes", "channels", "is_guess"),
    [
        ((5, 8, 9), None, "ZYX", 1, False),
        ((8, 9, 3), None, "YX", 3, True),
        ((2, 5, 8, 9), None, "ZYX", 2, True),
        ((5, 8, 9), ("time", "Y", "X"), "TYX", 1, False),
    ],
)
def test_a_guess_at_a_plain_arrays_axes_is_reported(tmp_path, shape, names, axes, channels, is_guess):
    zarr.create_array(tmp_path / "a", data=volume(shape), dimension_names=names)
    picture = read_image(tmp_path / "a")
    assert (picture.geometry.axes, len(picture.channels), bool(picture.notes)) == (axes, channels, is_guess)


@pytest.mark.parametrize(("directions", "translation"), [(np.eye(3), [3, 2, 1]), (OBLIQUE, [0, 0, 0])])
def test_written_labels_are_refused_until_they_are_finished(tmp_path, directions, translation):
    labels, names = (volume() % 3).astype(np.uint8), {1: "Ösophagus", 2: "<b>"}
    placement = Placement.of((1, 2, 3), directions)
    geometry = Geometry(axes="ZYX", shape=labels.shape, spacing=(2, 1, 0.5), unit="micrometer", placement=placement)
    group = zarr.open_group(tmp_path, mode="a", attributes={UNFINISHED_KEY: True})
    group.create_array("0", data=labels)
    group.create_array("1", data=labels[:, ::2, ::2])
    for path in tmp_path, tmp_path / "0":
        with pytest.raises(ValueError, match=r"unfinished\. Run the same command again"):
            open_image(path)
    group.attrs.put(label_attributes(geometry, [(1, 1, 1), (1, 2, 2)], names))
    picture = open_image(tmp_path)
    assert (picture.geometry, picture.label_names, len(picture.coarser)) == (geometry, names, 1)
    assert group.attrs["ome"]["multiscales"][0]["datasets"][1]["coordinateTransformations"] == [
        {"type": "scale", "scale": [2, 2, 1]},
        {"type": "translation", "translation": translation},
    ]


@pytest.mark.parametrize("codecs", [{"filters": [{"id": "pickle"}]}, {"compressor": {"id": "pickle"}}])
def test_a_chunk_is_never_unpickled(tmp_path, codecs):
    zarr.create_array(tmp_path, shape=(4, 4), dtype="u1", zarr_format=2, compressors=None)
    (tmp_path / ".zarray").write_text(json.dumps(json.loads((tmp_path / ".zarray").read_text()) | codecs))
    (tmp_path / "0.0").write_bytes(pickle.dumps(np.ones((4, 4), "u1")))
    with pytest.raises(ValueError, match="pickle"):
        read_image(tmp_path)


def test_a_path_that_leads_outside_is_refused(tmp_path):
    write_ome_zarr(tmp_path / "b", STACK[0, 0], "zyx")
    write_ome_zarr(tmp_path / "c", STACK[0, 0], "zyx", datasets=[{"path": "../b/s0"}])
    with pytest.raises(ValueError, match="Cannot open 'c'"):
        open_image(tmp_path / "c")
