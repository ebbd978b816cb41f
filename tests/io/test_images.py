import bz2
import gzip
from contextlib import suppress

import imagecodecs
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image

from napari_scribbleseg import open_labels, read_image, read_labels
from sample_files import OBLIQUE, ORIGIN, SPACING, itk_read, volume, write_oblique

STACK = np.arange(2 * 3 * 2 * 8 * 9, dtype=np.uint16).reshape(2, 3, 2, 8, 9)


def described(picture):
    geometry = picture.geometry
    return geometry.axes, pytest.approx(geometry.spacing), geometry.unit, geometry.time_unit


@pytest.mark.parametrize("unit", ["micron", "um", "\\u00B5m", "microns", "MICRON"])
def test_an_imagej_hyperstack_keeps_its_axes_and_scale(tmp_path, unit):
    fields = {"axes": "TZCYX", "unit": unit, "spacing": 1.5, "finterval": 10, "tunit": "min"}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 2), metadata=fields, byteorder=">")
    picture = read_image(tmp_path / "a.tif")
    assert described(picture) == ("TZYX", (10, 1.5, 0.5, 0.25), "micrometer", "minute")
    assert picture.channels.dtype.isnative
    np.testing.assert_array_equal(picture.channels, np.moveaxis(STACK, 2, 0))


@pytest.mark.parametrize(("axes", "kept", "channels"), [("CYX", "YX", 3), ("ZYX", "ZYX", 1), ("TYX", "TYX", 1)])
@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_three_planes_are_what_the_file_calls_them(tmp_path, kind, axes, kept, channels):
    tifffile.imwrite(
        tmp_path / "a.tif", STACK[0, :, 0], metadata={"axes": axes}, photometric="minisblack", **{kind: True}
    )
    picture = read_image(tmp_path / "a.tif")
    assert (picture.geometry.axes, len(picture.channels), picture.geometry.unit) == (kept, channels, None)


def test_ome_gives_channel_names_and_lengths_in_one_unit(tmp_path):
    fields = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}, "PhysicalSizeZ": 0.3}
    fields |= {f"PhysicalSize{axis}{key}": value for axis in "XY" for key, value in [("", 80), ("Unit", "nm")]}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK[0], metadata=fields, compression="lzw")
    picture = read_image(tmp_path / "a.ome.tif")
    assert described(picture) == ("ZYX", (300, 80, 80), "nanometer", None)
    assert (picture.name, picture.channel_names) == ("a", ("DAPI", "GFP"))


def test_a_guessed_slice_distance_and_a_choice_of_series_are_reported(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(STACK[0, 0], metadata={"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2})
        file.write(STACK[1, 1, 1], metadata={"PhysicalSizeX": 5, "PhysicalSizeY": 5})
    guess, choice = read_image(tmp_path / "a.ome.tif").notes
    assert "no distance between slices" in guess
    assert "Of 2 series" in choice
    assert read_image(tmp_path / "a.ome.tif", series=1).geometry.spacing == (5, 5)
    with pytest.raises(ValueError, match="from 0 to 1"):
        read_image(tmp_path / "a.ome.tif", series=2)


def test_a_stack_that_was_written_plane_by_plane_is_one_volume(tmp_path):
    for plane in volume():
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").channels, [volume()])


def test_dots_per_inch_are_no_scale(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 9, 3), np.uint8), resolution=(72, 72), resolutionunit="inch")
    picture = read_image(tmp_path / "a.tif")
    assert described(picture) == ("YX", (1, 1), None, None)
    assert picture.is_rgb


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr"])
def test_an_oblique_volume_is_read_as_it_was_written(tmp_path, name):
    picture = read_image(write_oblique(tmp_path / name, volume()))
    np.testing.assert_array_equal(picture.channels, [volume()])
    assert described(picture) == ("ZYX", SPACING, "millimeter", None)
    np.testing.assert_allclose(picture.geometry.placement.origin, ORIGIN)
    np.testing.assert_allclose(picture.geometry.placement.directions, OBLIQUE.T, atol=1e-6)


def test_a_nrrd_in_another_space_lies_where_itk_puts_it(tmp_path):
    header = {"space": "right-anterior-superior", "space directions": 2 * OBLIQUE, "space origin": ORIGIN}
    nrrd.write(str(tmp_path / "a.nrrd"), volume(), header)
    wanted = itk_read(tmp_path / "a.nrrd").TransformIndexToPhysicalPoint((1, 2, 3))
    np.testing.assert_allclose(read_image(tmp_path / "a.nrrd").geometry.affine[:3] @ [1, 2, 3, 1], wanted)


@pytest.mark.parametrize(("unit", "axes", "channels"), [("msec", "TZYX", 1), ("unknown", "ZYX", 2)])
def test_a_fourth_nifti_axis_is_time_only_with_a_unit_of_time(tmp_path, unit, axes, channels):
    file = nibabel.Nifti1Image(volume((5, 4, 3, 2)), np.eye(4))
    file.header.set_xyzt_units("micron", unit)
    file.header.set_slope_inter(0.5, 3)
    file.to_filename(tmp_path / "a.nii")
    picture = read_image(tmp_path / "a.nii")
    assert (picture.geometry.axes, len(picture.channels), picture.geometry.unit) == (axes, channels, "micrometer")
    np.testing.assert_array_equal(picture.channels.squeeze(), volume((5, 4, 3, 2)).T / 2 + 3)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_colour_nifti_has_three_channels(tmp_path, name):
    pixels = volume((5, 4, 2, 3)).astype(np.uint8)
    nibabel.Nifti1Image(pixels.view([(colour, "u1") for colour in "RGB"])[..., 0], np.eye(4)).to_filename(
        tmp_path / name
    )
    np.testing.assert_array_equal(read_image(tmp_path / name).channels, pixels.T)


def test_a_png_keeps_its_depth_and_a_palette_its_indices(tmp_path):
    Image.fromarray(STACK[1, 2, 1]).save(tmp_path / "grey.png")
    np.testing.assert_array_equal(read_image(tmp_path / "grey.png").channels[0], STACK[1, 2, 1])
    indexed = Image.fromarray(np.eye(5, dtype=np.uint8) * 15)
    indexed.putpalette(list(range(255, 0, -1)))
    indexed.save(tmp_path / "a.png")
    picture = read_image(tmp_path / "a.png")
    assert picture.label_names == {}
    np.testing.assert_array_equal(picture.channels[0], np.eye(5) * 15)


@pytest.mark.parametrize(
    ("name", "value", "is_labels"),
    [("ct_seg-manual", 2, True), ("a_cp_masks", 2, True), ("labelled_cells", 2, False), ("seg", 0.5, False)],
)
def test_a_file_holds_labels_if_its_name_and_its_values_say_so(tmp_path, name, value, is_labels):
    path = write_oblique(tmp_path / f"{name}.nii.gz", np.full((2, 3, 4), value, np.float32))
    assert (read_image(path).label_names is not None) == is_labels


def test_slicer_segments_keep_their_names(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 1 1\nencoding: raw\n"
    segments = "Segment0_Name:=Ösophagus\nSegment0_LabelValue:=7\n\n"
    (tmp_path / "a.nrrd").write_bytes(f"{header}{segments}\0\7".encode())
    labels, names = read_labels(tmp_path / "a.nrrd")
    assert (labels.tolist(), names) == ([[[0, 7]]], {7: "Ösophagus"})


def test_cropped_and_reoriented_labels_return_to_the_images_grid(tmp_path):
    labels = np.zeros((6, 10, 12), np.uint8)
    labels[1:4, 2:7, 3:11] = volume((3, 5, 8)) % 5
    source = write_oblique(tmp_path / "a.nrrd", labels)
    geometry, crop = read_image(source).geometry, itk_read(source)[3:11, 2:7, 1:4]
    SimpleITK.WriteImage(SimpleITK.PermuteAxes(crop[::-1, :, ::-1], (1, 2, 0)), tmp_path / "b.nii")
    for read in read_labels, open_labels:
        np.testing.assert_array_equal(read(tmp_path / "b.nii", onto=geometry)[0], labels)
    with pytest.raises(ValueError, match="do not lie on the pixels"):
        read_labels(write_oblique(tmp_path / "c.nii", labels, np.eye(3)), onto=geometry)


WRITERS = {
    "imagej.tif": lambda path, pixels: tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "ZYX"}),
    "imagej-zlib.tif": lambda path, pixels: tifffile.imwrite(path, pixels, imagej=True, compression="zlib"),
    "a.ome.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, compression="zlib", metadata={"axes": "ZYX", "PhysicalSizeX": 2}
    ),
    "shaped.tif": tifffile.imwrite,
    "shaped-zlib.tif": lambda path, pixels: tifffile.imwrite(path, pixels, compression="zlib"),
    "plain.tif": lambda path, pixels: tifffile.imwrite(path, pixels, metadata=None),
    "plain-zlib.tif": lambda path, pixels: tifffile.imwrite(path, pixels, metadata=None, compression="zlib"),
    "a.nii": write_oblique,
    "a.nii.gz": write_oblique,
    "a.nrrd": write_oblique,
    "gzip.nrrd": lambda path, pixels: nrrd.write(str(path), pixels),
    "a.jpg": lambda path, pixels: Image.fromarray(pixels[0].astype(np.uint8)).save(path),
    "a.png": lambda path, pixels: Image.fromarray(pixels[0]).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused_or_has_all_its_pixels(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, volume((6, 20, 20)).view(np.uint16))
    whole, content, refusals = read_image(path), path.read_bytes(), []
    for length in np.linspace(0, len(content) - 1, 40, dtype=int):
        path.write_bytes(content[:length])
        try:
            picture = read_image(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            np.testing.assert_array_equal(picture.channels, whole.channels, err_msg=f"cut at {length}")
            assert picture.geometry == whole.geometry
    assert len(refusals) > 30
    assert all(f"Cannot open '{name}'" in refusal for refusal in refusals)


@pytest.mark.parametrize("name", ["a.nii.gz", "gzip.nrrd", "plain-zlib.tif", "a.png"])
def test_a_changed_byte_among_compressed_pixels_is_noticed(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, volume((2, 40, 40)).view(np.uint16))
    whole, content = read_image(path), path.read_bytes()
    for place in np.random.default_rng(0).integers(len(content) // 8, len(content) // 3, 30):
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with suppress(ValueError):
            np.testing.assert_array_equal(read_image(path).channels, whole.channels)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "text"])
def test_a_nrrd_header_may_skip_into_another_file(tmp_path, encoding):
    pixels = volume((2, 3, 4))
    content = b"abc" + (" ".join(map(str, pixels.flat)).encode() if encoding == "text" else pixels.byteswap().tobytes())
    pack = {"gzip": gzip.compress, "bzip2": bz2.compress}.get(encoding, bytes)
    (tmp_path / "data").write_bytes(b"one\ntwo\n" + pack(content))
    fields = f"type: short\nendian: big\ndimension: 3\nsizes: 4 3 2\nencoding: {encoding}\nline skip: 2\nbyte skip: 3"
    units = 'spacings: 1 1 500\nunits: "um" "um" "nm"'
    (tmp_path / "a.nhdr").write_text(f"NRRD0004\n{fields}\n{units}\ndata file: data\n", newline="\r\n")
    picture = read_image(tmp_path / "a.nhdr")
    np.testing.assert_array_equal(picture.channels, [pixels])
    assert described(picture) == ("ZYX", (0.5, 1, 1), "micrometer", None)


def test_a_coronal_nrrd_slice_has_its_normal(tmp_path):
    header = {"space": "LPS", "space directions": [[2, 0, 0], [0, 0, 3]]}
    nrrd.write(str(tmp_path / "a.nrrd"), volume()[0], header)
    assert read_image(tmp_path / "a.nrrd").geometry.placement.directions[2] == (0, -1, 0)


def test_two_spacings_in_one_nifti_file_and_an_imagej_calibration_are_reported(tmp_path):
    file = nibabel.Nifti1Image(volume(), np.diag([2, 2, 5, 1]))
    file.header["pixdim"][1:4] = 1
    nibabel.Nifti1Image(volume(), None, file.header).to_filename(tmp_path / "a.nii")
    assert "1 x 1 x 1, which is used, but its sform 2 x 2 x 5" in read_image(tmp_path / "a.nii").notes[0]
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, 0, 0], imagej=True, metadata={"cf": 0, "c0": -32768, "c1": 1})
    assert "calibration is not applied" in read_image(tmp_path / "a.tif").notes[0]


@pytest.mark.parametrize("samples", [2, 3, 4])
def test_a_colour_png_keeps_its_16_bits(tmp_path, samples):
    pixels = volume((8, 9, samples)).view(np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").channels, np.moveaxis(pixels, 2, 0))


def test_flipped_labels_of_a_time_series_return_to_the_images_grid(tmp_path):
    labels = (volume((5, 4, 3, 2)) % 7).astype(np.uint8)
    file = nibabel.Nifti1Image(labels, np.eye(4))
    file.header.set_xyzt_units("mm", "sec")
    file.to_filename(tmp_path / "a.nii")
    file.as_reoriented([[0, -1], [1, 1], [2, 1]]).to_filename(tmp_path / "b.nii")
    for read in read_labels, open_labels:
        found, _ = read(tmp_path / "b.nii", onto=read_image(tmp_path / "a.nii").geometry)
        np.testing.assert_array_equal(found, labels.T)


def test_other_files_and_missing_ones_are_named_as_such(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(ValueError, match="format is unknown"):
        read_image(tmp_path / "a.txt")
    with pytest.raises(ValueError, match="no DICOM image"):
        read_image(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_image(tmp_path / "a.tif")
