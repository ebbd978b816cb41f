import napari
import npe2
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from napari.layers import Image, Labels

from napari_scribbleseg import read_image, read_labels, write_labels
from napari_scribbleseg.io.formats.ome_zarr import UNFINISHED_KEY
from napari_scribbleseg.plugin.placing import geometry_of
from napari_scribbleseg.plugin.reading import get_reader
from sample_files import (
    OBLIQUE,
    SPACING,
    assert_same_grid,
    itk_read,
    volume,
    write_oblique,
    write_ome_zarr,
    write_series,
)

PLUGIN = "napari-scribbleseg"


@pytest.fixture
def open_file(viewer, monkeypatch):
    manager = npe2.PluginManager()
    manager.discover()
    monkeypatch.setattr(npe2.PluginManager, "instance", lambda: manager)
    monkeypatch.setattr(napari, "current_viewer", lambda: viewer)
    return lambda path: viewer.open(path, plugin=PLUGIN)


def test_a_hyperstack_gives_a_layer_for_each_channel(open_file, tmp_path):
    pixels, fields = volume((2, 3, 2, 8, 4)).view(np.uint16), {"axes": "TZCYX", "unit": "um", "finterval": 10}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(4, 2), metadata=fields | {"spacing": 3})
    layers = open_file(tmp_path / "a.tif")
    np.testing.assert_array_equal([layer.data for layer in layers], np.moveaxis(pixels, 2, 0))
    for layer in layers:
        assert (layer.scale.tolist(), layer.axis_labels) == ([10, 3, 0.5, 0.25], ("t", "z", "y", "x"))
        assert list(map(str, layer.units)) == ["second", *["micrometer"] * 3]
        assert geometry_of(layer) == read_image(tmp_path / "a.tif").geometry


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_an_oblique_series_is_painted_squarely_and_saved_in_its_place(viewer, open_file, tmp_path, order):
    (image,) = open_file(write_series(tmp_path / "ct", volume()))
    labels = viewer.add_labels(np.zeros(image.data.shape, np.uint8), scale=image.scale, units=image.units)
    viewer.dims.order, labels.brush_size = order, 1
    labels.paint(labels.world_to_data(np.multiply((2, 3, 4), SPACING)), 5)
    assert np.argwhere(labels.data).tolist() == [[2, 3, 4]]
    labels.save(str(tmp_path / "a.nii.gz"), plugin=PLUGIN)
    assert_same_grid(tmp_path / "a.nii.gz", tmp_path / "ct")
    assert itk_read(tmp_path / "a.nii.gz")[4, 3, 2] == 5


def test_labels_that_fit_two_scans_are_not_saved_with_a_guess(viewer, open_file, tmp_path):
    for name, direction in ("a.nrrd", OBLIQUE), ("b.nrrd", np.eye(3)):
        (image,) = open_file(write_oblique(tmp_path / name, volume(), direction))
    labels = viewer.add_labels(np.ones(image.data.shape, np.uint8), scale=image.scale, units=image.units)
    with pytest.raises(OSError, match="several open images"):
        labels.save(str(tmp_path / "c.nrrd"), plugin=PLUGIN)


def test_a_label_file_opens_as_labels_and_keeps_its_names(open_file, tmp_path):
    write_labels(tmp_path / "a.nrrd", volume() > 0, names={1: "liver"})
    (layer,) = open_file(tmp_path / "a.nrrd")
    assert isinstance(layer, Labels)
    layer.save(str(tmp_path / "b.tif"), plugin=PLUGIN)
    assert read_labels(tmp_path / "b.tif")[1] == {1: "liver"}


def test_labels_that_are_stored_flipped_lie_on_the_open_image(open_file, tmp_path):
    source = write_oblique(tmp_path / "a.nii", volume())
    SimpleITK.WriteImage((itk_read(source) > 0)[:, ::-1, :], tmp_path / "a_seg.nii")
    open_file(source)
    np.testing.assert_array_equal(open_file(tmp_path / "a_seg.nii")[0].data, volume() > 0)


def test_a_scale_and_a_time_axis_that_the_user_sets_are_taken():
    layer = Image(volume(), scale=(2, 500, 0.5), units=("pixel", "nm", "um"), axis_labels=("Time", "y", "x"))
    geometry = geometry_of(layer)
    assert (geometry.axes, geometry.spacing, geometry.unit) == ("TYX", (2, 0.5, 0.5), "micrometer")


def test_stacks_and_other_folders_are_left_to_napari(tmp_path):
    assert get_reader(["a.tif", "b.tif"]) is get_reader(str(tmp_path)) is None


def test_ome_zarr_opens_as_multiscale_layers_with_its_labels(open_file, tmp_path):
    pixels, path = volume((2, 4, 16, 16)), tmp_path / "a.ome.zarr"
    write_ome_zarr(path, pixels, "czyx", scale=[1, 2, 0.5, 0.5], levels=2)
    zarr.open_group(path / "labels", mode="a", zarr_format=2).attrs["labels"] = ["cells"]
    write_ome_zarr(path / "labels/cells", pixels[0] % 7, "zyx", scale=[2, 0.5, 0.5], levels=2, more={"image-label": {}})
    layers = open_file(path)
    assert [type(layer) for layer in layers] == [Image, Image, Labels]
    for layer, wanted in zip(layers, [*pixels, pixels[0] % 7], strict=True):
        assert (layer.multiscale, layer.scale.tolist()) == (True, [2, 0.5, 0.5])
        np.testing.assert_array_equal(layer.data[1], wanted[:, ::2, ::2])


def test_a_volume_beyond_the_memory_opens_unread(open_file, tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(2**20, 512, 512), chunks=(64, 512, 512), dtype="u2")[9, 2, 3] = 5
    (layer,) = open_file(tmp_path / "a.zarr")
    assert (layer.data.shape, np.asarray(layer.data[9, 2, 3])) == ((2**20, 512, 512), 5)


@pytest.mark.parametrize("stack", [False, True])
def test_many_dropped_slices_open_each_series_once(viewer, open_file, tmp_path, stack):
    write_series(tmp_path, volume())
    write_series(tmp_path, -volume()[:3], SeriesNumber=4)
    paths = [path.rename(path.with_suffix(".dcm")) for path in list(tmp_path.iterdir())]
    viewer.open(paths, stack=stack, plugin=PLUGIN)
    assert sorted((layer.name, len(layer.data)) for layer in viewer.layers) == [("CT series 3", 6), ("CT series 4", 3)]


def test_labels_of_a_part_lie_on_it_and_unfinished_ones_do_not_bar_the_image(open_file, tmp_path):
    def moved(*origin):
        return [{"type": "translation", "translation": origin}]

    write_ome_zarr(tmp_path, volume()[0], "yx", coordinateTransformations=moved(100, 200))
    zarr.open_group(tmp_path / "labels", mode="a", zarr_format=2).attrs["labels"] = ["part", "begun"]
    write_ome_zarr(tmp_path / "labels/part", np.ones((2, 2), "u1"), "yx", coordinateTransformations=moved(103, 204))
    zarr.open_group(tmp_path / "labels/begun", mode="a", zarr_format=2).attrs[UNFINISHED_KEY] = True
    image, labels = open_file(tmp_path)
    assert image.world_to_data(labels.data_to_world((0, 0))).tolist() == [3, 4]
