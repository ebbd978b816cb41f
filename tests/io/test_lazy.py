import pickle

import nrrd
import numpy as np
import psutil
import pytest
import tifffile
import zarr

from napari_scribbleseg import open_image, open_labels, read_image
from sample_files import volume, write_oblique, write_ome_zarr

PIXELS = volume((24, 300, 300))
WRITERS = {
    "tiled.tif": lambda path: tifffile.imwrite(path, PIXELS, tile=(32, 32), compression="zlib"),
    "striped.tif": lambda path: tifffile.imwrite(path, PIXELS, rowsperstrip=8, compression="lzw", metadata=None),
    "big-endian.tif": lambda path: tifffile.imwrite(path, PIXELS, byteorder=">"),
    "a.ome.tif": lambda path: tifffile.imwrite(path, PIXELS, tile=(64, 64), metadata={"axes": "ZYX"}),
    "a.nii": lambda path: write_oblique(path, PIXELS),
    "a.nrrd": lambda path: write_oblique(path, PIXELS),
    "a.nhdr": lambda path: write_oblique(path, PIXELS),
    "plain.zarr": lambda path: zarr.create_array(path, data=PIXELS, chunks=(4, 32, 32)),
    "sharded.zarr": lambda path: zarr.create_array(path, data=PIXELS, chunks=(4, 32, 32), shards=(12, 160, 160)),
    "a.ome.zarr": lambda path: write_ome_zarr(path, PIXELS.transpose(2, 0, 1), "xzy", chunks=(32, 4, 32)),
}
READ_WHOLE = {
    "a.nii.gz": lambda path: write_oblique(path, PIXELS),
    "gzip.nrrd": lambda path: nrrd.write(str(path), PIXELS.T, compression_level=1),
}


@pytest.mark.parametrize("name", WRITERS | READ_WHOLE)
def test_an_opened_image_is_the_read_one_also_after_pickling(tmp_path, name):
    (WRITERS | READ_WHOLE)[name](tmp_path / name)
    opened, whole = open_image(tmp_path / name), read_image(tmp_path / name)
    np.testing.assert_array_equal(whole.channels, [PIXELS])
    assert opened.geometry == whole.geometry
    channels = pickle.loads(pickle.dumps(opened.channels))
    for index in np.s_[:, 3:6, 30:70, 250:], np.s_[0, -1, 90:10:-7, 5], np.s_[0, 2:2], np.s_[0, [4, 1], :9, :9]:
        np.testing.assert_array_equal(channels[index].compute(), whole.channels[index], strict=True)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts the bytes that a process reads")
@pytest.mark.parametrize("name", WRITERS)
def test_a_box_costs_a_small_part_of_the_file(tmp_path, name):
    WRITERS[name](tmp_path / name)
    picture, box = open_image(tmp_path / name), np.s_[:, 8:9, 260:280, 260:280]
    channels = picture.channels
    channels[0, 0, 0, 0].compute()  # imports read files too
    before = psutil.Process().io_counters().read_chars
    np.testing.assert_array_equal(channels[box], picture.stored[box])
    assert channels.blocks[0, 0, 0, 0].nbytes < PIXELS.nbytes / 4  # what is mapped into memory does not count as read
    assert psutil.Process().io_counters().read_chars - before < PIXELS.nbytes / 4
    assert len(pickle.dumps(channels)) < PIXELS.nbytes / 100


def test_the_files_chunks_and_levels_are_kept(tmp_path):
    colours = volume((128, 192, 3)).astype(np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(colours, tile=(32, 48), subifds=1, compression="zlib")
        file.write(colours[::2, ::2], tile=(32, 48), subfiletype=1, compression="zlib")
    picture = open_image(tmp_path / "a.ome.tif")
    assert (picture.is_rgb, picture.channels.chunksize) == (True, (3, 32, 48))
    np.testing.assert_array_equal(picture.coarser[0][1:, :40], np.moveaxis(colours[::2, ::2], 2, 0)[1:, :40])


def test_channels_along_two_axes_are_merged(tmp_path):
    pixels = volume((2, 20, 20, 3)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, photometric="rgb", metadata={"axes": "CYXS"}, compression="zlib")
    np.testing.assert_array_equal(open_image(tmp_path / "a.ome.tif").channels[4, 3:9], pixels[1, 3:9, :, 1])


def test_a_terabyte_opens_and_is_not_read_whole(tmp_path):
    array = zarr.create_array(tmp_path / "a.zarr", shape=(8000,) * 3, chunks=(32,) * 3, dtype="u2")
    array[5000, 5000, 5000] = 7
    assert open_image(tmp_path / "a.zarr").channels[0, 4990:5010, 4990:5010, 4990:5010].sum().compute() == 7
    with pytest.raises(ValueError, match=r"953\.7 GiB.*open_image"):
        read_image(tmp_path / "a.zarr")


def test_opened_labels_are_checked_as_they_are_read(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.array([[0, 300], [2.5, 1]], "f4"), chunks=(1, 2))
    labels, _ = open_labels(tmp_path / "a.zarr")
    np.testing.assert_array_equal(labels[0].compute(), np.array([0, 300], "u4"), strict=True)
    with pytest.raises(ValueError, match="whole numbers"):
        labels.compute()


def test_a_damaged_chunk_is_reported_when_it_is_read(tmp_path):
    WRITERS["plain.zarr"](tmp_path / "a.zarr")
    (tmp_path / "a.zarr/c/0/0/0").write_bytes(b"cut")
    with pytest.raises(ValueError, match=r"Cannot open 'a\.zarr': it is cut short or damaged"):
        open_image(tmp_path / "a.zarr").channels[0, 0].compute()
