import json

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

from napari_scribbleseg import Geometry, Picture, read_image, read_labels, write_image, write_labels, write_nnunet_case
from sample_files import OBLIQUE, assert_same_grid, itk_read, volume, write_oblique, write_series

LABELS = np.array([0, 3, 255])[volume() % 3]
NAMES = {3: "liver", 255: 'Öl: "=\\ <b>&\n', 9: "absent"}
SUFFIXES = [".tif", ".ome.tif", ".nii", ".nii.gz", ".nrrd"]


def with_two_forms(folder, sform_code):
    qform = np.diag([0.5, 2, 3, 1])
    file = nibabel.Nifti1Image(volume().T, qform)
    file.set_qform(qform, 1)
    file.header.set_sform(nibabel.affines.from_matvec(OBLIQUE, [4, 5, 6]) @ qform, sform_code)
    nibabel.Nifti1Image(volume().T, None, file.header).to_filename(folder / "a.nii")
    return folder / "a.nii"


SOURCES = {
    "oblique NIfTI": lambda folder: write_oblique(folder / "a.nii.gz", volume()),
    "oblique NRRD": lambda folder: write_oblique(folder / "a.nrrd", volume()),
    "mirrored": lambda folder: write_oblique(folder / "a.nii", volume(), OBLIQUE * [1, -1, 1]),
    "oblique DICOM": lambda folder: write_series(folder / "a", volume()),
    "sform in the scanner": lambda folder: with_two_forms(folder, 1),
    "sform in an atlas": lambda folder: with_two_forms(folder, 4),
}


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("kind", SOURCES)
def test_simpleitk_finds_the_sources_geometry(tmp_path, kind, suffix):
    source = SOURCES[kind](tmp_path)
    picture = read_image(source)
    write_labels(tmp_path / f"labels{suffix}", LABELS, picture.geometry, names=NAMES)
    write_image(tmp_path / f"image{suffix}", picture)
    for name, pixels in ("labels", LABELS), ("image", volume()):
        assert_same_grid(tmp_path / f"{name}{suffix}", source)
        np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(itk_read(tmp_path / f"{name}{suffix}")), pixels)


@pytest.mark.parametrize("code", [1, 4])
def test_nibabel_finds_the_sources_affine(tmp_path, code):
    source = with_two_forms(tmp_path, code)
    write_labels(tmp_path / "b.nii", LABELS, read_image(source).geometry)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "b.nii").affine, nibabel.load(source).affine)


@pytest.mark.parametrize("highest", [255, 256, 70000])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_numbers_names_and_placement_survive(tmp_path, suffix, highest):
    geometry = read_image(write_oblique(tmp_path / "a.nrrd", volume())).geometry
    labels = np.where(LABELS == 255, highest, LABELS)
    write_labels(tmp_path / f"b{suffix}", labels, geometry, names=NAMES)
    found, names = read_labels(tmp_path / f"b{suffix}", onto=geometry)
    np.testing.assert_array_equal(found, labels)
    assert names == NAMES
    np.testing.assert_allclose(read_image(tmp_path / f"b{suffix}").geometry.affine, geometry.affine, atol=1e-5)


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "TZYX"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_layout_keeps_its_pixels_and_steps(tmp_path, suffix, channels, axes):
    shape, spacing = (2, 3, 5, 4)[-len(axes) :], (7, 2, 0.5, 0.25)[-len(axes) :]
    time_unit = "second" if "T" in axes else None
    geometry = Geometry(axes=axes, shape=shape, spacing=spacing, unit="micrometer", time_unit=time_unit)
    pixels = volume((channels, *shape)).view(np.uint16)
    write_image(tmp_path / f"a{suffix}", Picture(pixels, geometry))
    found = read_image(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(found.channels.reshape(pixels.shape), pixels)
    assert [found.geometry.step(axis) for axis in axes] == pytest.approx(spacing)
    assert (len(found.channels), found.geometry.unit, found.geometry.time_unit) == (channels, "micrometer", time_unit)


def test_imagej_finds_the_scale_and_slicer_the_segments(tmp_path):
    geometry = Geometry(axes="ZYX", shape=LABELS.shape, spacing=(2, 0.5, 0.25), unit="micrometer")
    for name in "a.tif", "a.seg.nrrd":
        write_labels(tmp_path / name, LABELS, geometry, names={3: "liver"})
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.pages.first.resolution == (4, 2)
        assert file.imagej_metadata.items() >= {"spacing": 2, "unit": "micron", "slices": 6}.items()
    field = itk_read(tmp_path / "a.seg.nrrd").GetMetaData
    assert [field(f"Segment{n}_{key}") for n in "01" for key in ("Name", "LabelValue")] == [
        "liver",
        "3",
        "label 255",
        "255",
    ]


@pytest.mark.parametrize(
    ("name", "labels", "words"),
    [("a.png", LABELS, "ends in"), ("a.nii", LABELS[1:], r"\(5, 10, 12\)"), ("a.nii", LABELS / 2, "whole numbers")],
)
def test_a_refused_export_leaves_the_old_file(tmp_path, name, labels, words):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=words):
        write_labels(tmp_path / name, labels, Geometry.plain(LABELS.shape))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_dataset_for_nnunet_has_consecutive_classes_and_one_grid(tmp_path):
    source, dataset = write_series(tmp_path / "ct", volume()), tmp_path / "Dataset001"
    picture, labels = read_image(source), LABELS % 255
    write_nnunet_case(dataset, "first", picture, labels, names={3: "liver"})
    write_nnunet_case(dataset, "second", picture, labels // 3, names={1: "spleen"})
    with pytest.raises(ValueError, match="'liver' in the dataset"):
        write_nnunet_case(dataset, "third", picture, labels, names={3: "kidney"})
    with pytest.raises(ValueError, match="cannot name a case"):
        write_nnunet_case(dataset, "../third", picture, labels)
    assert json.loads((dataset / "dataset.json").read_text()) == {
        "channel_names": {"0": "CT"},
        "labels": {"background": 0, "spleen": 1, "label 2": 2, "liver": 3},
        "file_ending": ".nii.gz",
        "numTraining": 2,
    }
    paths = dataset / "imagesTr" / "first_0000.nii.gz", dataset / "labelsTr" / "first.nii.gz"
    assert_same_grid(paths[0], source)
    np.testing.assert_array_equal(*(nibabel.load(path).affine for path in paths))


@pytest.mark.parametrize(
    ("unit", "factor"), [("meter", 1e-10), ("nanometer", 0.1), ("nanometer", 1e6), ("angstrom", 1)]
)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_spacing_survives_in_any_unit(tmp_path, suffix, unit, factor):
    geometry = Geometry(axes="ZYX", shape=LABELS.shape, spacing=np.multiply((7, 1.3, 0.9), factor).tolist(), unit=unit)
    write_labels(tmp_path / f"a{suffix}", LABELS, geometry)
    found = read_image(tmp_path / f"a{suffix}").geometry.in_unit(unit)
    np.testing.assert_allclose(found.spacing, geometry.spacing, rtol=1e-6)


@pytest.mark.parametrize("content", ["[]", '{"labels": ["a"]}', '{"labels": '])
def test_a_damaged_nnunet_index_is_named_and_kept(tmp_path, content):
    (tmp_path / "dataset.json").write_text(content)
    with pytest.raises(ValueError, match=r"Cannot load 'dataset\.json'"):
        write_nnunet_case(tmp_path, "a", Picture(volume()[None], Geometry.plain(LABELS.shape)), LABELS)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


def test_lazy_labels_beyond_the_memory_are_refused_unread(tmp_path):
    labels = zarr.create_array({}, shape=(40000,) * 3, dtype="u1")
    with pytest.raises(ValueError, match=r"\(40000, 40000, 40000\).*more memory"):
        write_labels(tmp_path / "a.tif", labels)
