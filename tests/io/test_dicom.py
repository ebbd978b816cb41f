import shutil
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK

from napari_scribbleseg import Project, SparseLabels, read_image, save_project, write_image, write_labels
from napari_scribbleseg.io.formats.ome_zarr import label_attributes
from sample_files import ORIGIN, PATIENT_ID, PATIENT_NAME, SPACING, itk_read, volume, write_oblique, write_series


def test_shuffled_slices_are_ordered_by_position(tmp_path):
    picture = read_image(write_series(tmp_path, volume()))
    np.testing.assert_array_equal(picture.channels, [volume()])
    assert picture.channels.dtype == np.int16
    assert picture.geometry.spacing == pytest.approx(SPACING)
    assert (picture.name, picture.geometry.unit, picture.notes) == ("CT series 3", "millimeter", ())


def test_a_missing_slice_leaves_the_others_in_place(tmp_path):
    present = [0, 1, 2, 4, 5]
    picture = read_image(write_series(tmp_path, volume()[present], at=present))
    np.testing.assert_array_equal(picture.channels[0, present], volume()[present])
    assert np.ptp(picture.channels[0, 3]) == 0
    assert picture.geometry.spacing == pytest.approx(SPACING)
    assert "gap" in picture.notes[0]
    assert "z = 3" in picture.notes[0]


@pytest.mark.parametrize(("fault", "words"), [({"at": [0, 1, 2, 3.4, 4.8, 6.2]}, "unevenly"), ({"drift": 1}, "21.8°")])
def test_uneven_and_tilted_slices_are_reported(tmp_path, fault, words):
    (note,) = read_image(write_series(tmp_path, volume(), **fault)).notes
    assert words in note


def test_of_two_series_the_larger_is_opened_unless_one_is_chosen(tmp_path):
    write_series(tmp_path, -volume()[:2], SeriesNumber=1)
    small = next(tmp_path.iterdir())
    write_series(tmp_path, volume())
    shutil.copy(small, tmp_path / "copy")
    (tmp_path / "notes.txt").write_text("text")
    picture = read_image(tmp_path)
    np.testing.assert_array_equal(picture.channels, [volume()])
    assert "The others are CT series 1 (2 slices)" in picture.notes[0]
    assert read_image(small, series=1).name == picture.name
    for chosen in read_image(tmp_path, series=1), read_image(small):
        np.testing.assert_array_equal(chosen.channels, [-volume()[:2]])


@pytest.mark.parametrize(("field", "axes"), [("TriggerTime", "TZYX"), ("EchoNumbers", "ZYX")])
def test_repeats_are_time_only_if_the_files_say_so(tmp_path, field, axes):
    for number in 2, 1:
        fields = {"SeriesInstanceUID": "1.2.3", "InstanceNumber": number, field: number}
        write_series(tmp_path, volume() // number, **fields)
    picture = read_image(tmp_path)
    assert picture.geometry.axes == axes
    np.testing.assert_array_equal(picture.channels.squeeze(), [volume(), volume() // 2])


def test_an_enhanced_file_holds_a_whole_volume(tmp_path):
    SimpleITK.WriteImage(itk_read(write_oblique(tmp_path / "a.nrrd", volume().view(np.uint16))), tmp_path / "a.dcm")
    picture = read_image(tmp_path / "a.dcm")
    np.testing.assert_array_equal(picture.channels, [volume().view(np.uint16)])
    assert picture.geometry.spacing == pytest.approx(SPACING)
    assert picture.geometry.placement.origin == pytest.approx(ORIGIN)


def test_compressed_slices_are_decoded(tmp_path):
    for path in write_series(tmp_path, volume()).iterdir():
        file = pydicom.dcmread(path)
        file.compress(pydicom.uid.RLELossless)
        file.save_as(path)
    np.testing.assert_array_equal(read_image(tmp_path).channels, [volume()])


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_a_signed_slice_in_lossless_jpeg_is_exact_and_damage_to_it_ends_no_process(tmp_path, compressor):
    path, pixels = tmp_path / "a.dcm", volume((1, 64, 64))
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(pixels), path, useCompression=True, compressor=compressor)
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(read_image(path).channels.squeeze(), pixels[0])
    content, refusals = path.read_bytes(), 0
    start = content.rindex(b"\xe0\x7f\x10\x00")
    for place in range(start, start + 100):
        path.write_bytes(content[:place] + b"\x7f" + content[place + 1 :])
        try:
            assert read_image(path).geometry.shape[-2:] == (64, 64)
        except ValueError:
            refusals += 1
    assert refusals > 10


def test_a_truncated_slice_is_never_dropped_in_silence(tmp_path):
    last = max(
        write_series(tmp_path, volume()).iterdir(), key=lambda path: pydicom.dcmread(path).ImagePositionPatient[2]
    )
    content = last.read_bytes()
    for length in range(140, len(content), 50):
        last.write_bytes(content[:length])
        try:
            (report,) = read_image(tmp_path).notes
        except ValueError as error:
            report = str(error)
        assert "cut short" in report


@pytest.mark.parametrize("folder", ["scan", PATIENT_ID, "PHANTOMNAME_2"])
def test_nothing_names_the_patient(tmp_path, folder, caplog):
    picture = read_image(write_series(tmp_path / folder, volume()))
    labels, out = picture.channels[0] > 0, tmp_path / "out"
    out.mkdir()
    for suffix in ".nii", ".nrrd", ".tif":
        write_image(out / f"image{suffix}", picture)
        write_labels(out / f"labels{suffix}", labels, picture.geometry)
    project = Project(geometry=picture.geometry, scribbles=SparseLabels.of(labels), images=(picture.source,))
    save_project(tmp_path / "project", project)
    texts = [
        repr(picture),
        repr(label_attributes(picture.geometry, [(1, 1, 1)])),
        caplog.text,
        zipfile.Path(tmp_path / "project", "project.json").read_text(),
    ]
    text = "".join([*texts, *(path.read_text("latin-1") for path in out.iterdir())]).lower()
    assert not any(word.lower() in text for word in [PATIENT_ID, *PATIENT_NAME.split("^")])
    assert (picture.source.path is not None) == (folder == "scan")


@pytest.mark.parametrize(
    ("name", "folder", "is_stored"),
    [("Qi^Xu", "xu_qi", False), ("Qi^Xu", "QiXu1", False), ("Qi^Xu", "luxury", True), ("Zoë-Quux^Y", "ZOE", False)],
)
def test_a_path_names_the_patient_in_any_spelling(tmp_path, name, folder, is_stored):
    path = write_series(tmp_path / folder, volume()[:1], PatientName=name, SpecificCharacterSet="ISO_IR 192")
    assert (read_image(path).source.path is not None) == is_stored


def test_no_refusal_names_the_patient(tmp_path):
    (path,) = write_series(tmp_path / PATIENT_ID, volume()[:1]).iterdir()
    path = path.rename(path.with_name(PATIENT_NAME))
    content, reports = path.read_bytes(), []
    for place in range(0, len(content), 7):
        for damaged in content[:place], content[:place] + b"\xff" + content[place + 1 :]:
            path.write_bytes(damaged)
            try:
                reports.append(repr(read_image(path).notes))
            except ValueError as error:
                reports.append(str(error))
    assert sum("Cannot open" in report for report in reports) > 100
    assert not any(word in report for report in reports for word in [PATIENT_ID, *PATIENT_NAME.split("^")])
