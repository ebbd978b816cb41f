"""Small files of the kinds that users bring, written by other libraries than the ones that are tested."""

import numpy as np
import pydicom
import SimpleITK
import zarr
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

PATIENT_NAME, PATIENT_ID = "Phantomname^Testgiven", "ID4711"
OBLIQUE = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()
ORIGIN, SPACING = np.array([-31.5, 12.25, 140.0]), (2.5, 0.8, 0.6)


def volume(shape=(6, 10, 12)):
    return np.random.default_rng(0).integers(-1000, 1000, shape).astype(np.int16)


def write_oblique(path, pixels, direction=OBLIQUE):
    image = SimpleITK.GetImageFromArray(pixels)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin(ORIGIN)
    image.SetDirection(direction.ravel())
    SimpleITK.WriteImage(image, path)
    return path


def write_series(folder, pixels, *, at=None, drift=0, **fields):
    """An oblique CT, with names and instance numbers in random order. `at` gives positions, in slices."""
    folder.mkdir(exist_ok=True)
    series, numbers = generate_uid(), np.random.default_rng(1).permutation(len(pixels))
    for place, plane, number in zip(at or range(len(pixels)), pixels, numbers, strict=True):
        file = pydicom.Dataset()
        file.set_pixel_data((plane + 1024).astype(np.uint16), "MONOCHROME2", 16)
        position = ORIGIN + place * (SPACING[0] * OBLIQUE[:, 2] + drift * OBLIQUE[:, 1])
        defaults = {
            "SOPClassUID": CTImageStorage,
            "SeriesInstanceUID": series,
            "SeriesNumber": 3,
            "InstanceNumber": int(number),
            "Modality": "CT",
            "PatientName": PATIENT_NAME,
            "PatientID": PATIENT_ID,
            "SeriesDescription": PATIENT_NAME,
            "PixelSpacing": list(SPACING[1:]),
            "SliceThickness": 7,
            "ImagePositionPatient": position.round(6).tolist(),
            "ImageOrientationPatient": OBLIQUE.T[:2].round(9).ravel().tolist(),
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
        }
        file.update(defaults | fields)
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        file.save_as(folder / f"{number}-{file.SOPInstanceUID[-6:]}", enforce_file_format=True)
    return folder


def itk_read(path):
    return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path)


def assert_same_grid(path, source):
    found, wanted = itk_read(path), itk_read(source)
    assert found.GetSize() == wanted.GetSize()
    for part in "GetSpacing", "GetOrigin", "GetDirection":
        np.testing.assert_allclose(getattr(found, part)(), getattr(wanted, part)(), atol=2e-5, err_msg=part)


def write_ome_zarr(path, pixels, axes, *, version="0.4", scale=None, chunks="auto", levels=1, more=None, **multiscale):
    """As the specification has it. Lengths are in micrometres, and each level has every other pixel of y and x."""
    kinds = {"t": {"type": "time", "unit": "second"}, "c": {"type": "channel"}}
    group, datasets = zarr.open_group(path, mode="a", zarr_format=2 if version == "0.4" else 3), []
    for level in range(levels):
        strides = [2**level if axis in "yx" else 1 for axis in axes]
        group.create_array(f"s{level}", data=pixels[tuple(np.s_[::n] for n in strides)], chunks=chunks)
        steps = np.multiply(scale or 1.0, strides).tolist()
        datasets.append({"path": f"s{level}", "coordinateTransformations": [{"type": "scale", "scale": steps}]})
    described = [{"name": axis} | kinds.get(axis, {"type": "space", "unit": "micrometer"}) for axis in axes]
    ome = {"multiscales": [{"version": version, "axes": described, "datasets": datasets} | multiscale]} | (more or {})
    group.attrs.update(ome if version == "0.4" else {"ome": ome | {"version": version}})
    return path
