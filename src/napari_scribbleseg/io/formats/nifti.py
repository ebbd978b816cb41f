"""NIfTI 1 and 2. Arrays are the transpose of nibabel's, so x comes last."""

import gzip
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.axes import kept_axes
from napari_scribbleseg.io.formats.extras import Extras
from napari_scribbleseg.io.geometry import Geometry, Placement, SecondForm
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import require_series
from napari_scribbleseg.io.stored import Box, RawPixels, StoredArray, held, unpacked
from napari_scribbleseg.io.units import convert, known_unit

_FLIP = np.diag([-1.0, -1, 1, 1])  # between NIfTI's right and front, and DICOM's left and back
_UNITS = {"meter": "meter", "millimeter": "mm", "micrometer": "micron"}
_TIME_UNITS = {"sec": "second", "msec": "millisecond", "usec": "microsecond"}
_SCANNER = 1
_LONGEST_NIFTI1_AXIS = 2**15 - 1


def read(path: Path, series: int) -> Picture:
    """The fourth axis is time if it has a unit of time, and else holds channels."""
    require_series(series, [path.name])
    file: Any = nibabel.load(path, mmap=False)
    header = file.header
    unit, fourth_unit = header.get_xyzt_units()
    is_timed = file.ndim > 3 and file.shape[3] > 1 and fourth_unit in _TIME_UNITS
    channels = _pixels(path, file.dataobj, ("XYZT" if is_timed else "XYZ").ljust(file.ndim, "C")[: file.ndim])
    axes, is_rgb = kept_axes("XYZT"[: 4 if is_timed else min(3, file.ndim)]), file.dataobj.dtype.names is not None
    steps = dict(zip("XYZT", (float(str(step)) or 1 for step in header.get_zooms()), strict=False))
    geometry = {
        "axes": axes,
        "shape": channels.shape[1:],
        "spacing": [steps[axis] for axis in axes],
        "unit": known_unit(unit, "meter") or "millimeter",
        "time_unit": _TIME_UNITS[fourth_unit] if is_timed else None,
        "placement": _placement(header),
    }
    names, notes = _label_names(header), _spacing_notes(header)
    return Picture(channels, Geometry.model_validate(geometry), is_rgb=is_rgb, label_names=names, notes=notes)


def write(path: Path, picture: Picture) -> None:
    """With the geometry in both the qform and the sform, since readers differ in which they take."""
    geometry = picture.geometry if picture.geometry.unit in _UNITS else picture.geometry.in_unit("micrometer")
    lengths = dict(zip(geometry.axes, geometry.shape, strict=True), C=len(picture.channels))
    last = "C" if lengths["C"] > 1 else geometry.axes[0]
    axes = "XYZTC"[: "XYZTC".index(last) + 1]
    pixels = picture.channels.T.reshape([lengths.get(axis, 1) for axis in axes], order="F")
    kind: Any = nibabel.Nifti1Image if max(pixels.shape) <= _LONGEST_NIFTI1_AXIS else nibabel.Nifti2Image
    affine = _FLIP @ geometry.affine
    file = kind(pixels, affine, dtype=pixels.dtype)
    sform = geometry.placement and geometry.placement.sform
    file.set_qform(affine, _SCANNER)
    file.header.set_sform(*((np.array(sform.rows), sform.code) if sform else (affine, _SCANNER)))
    file.header.set_xyzt_units(_UNITS.get(geometry.unit or ""), "sec" if geometry.has_time else None)
    file.header["pixdim"][4] = convert(geometry.step("T"), geometry.time_unit or "second", "second")
    if picture.label_names is not None:
        file.header.set_intent("label")
        line = Extras(label_names=picture.label_names).line
        file.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", line.encode()))
    kind(pixels, None, file.header).to_filename(path)  # given an affine, nibabel would put it into both forms


def _pixels(path: Path, proxy: Any, axes: str) -> Any:
    """A compressed file cannot be read in parts. nibabel's own reading would not test its checksum."""
    shape, dtype, axes = proxy.shape[::-1], proxy.dtype, axes[::-1]
    if dtype.names:  # red, green and blue
        shape, dtype, axes = (*shape, len(dtype)), dtype[0], f"{axes}C"
    scaling = proxy.slope, proxy.inter
    if path.suffix.lower() == ".nii":
        read = partial(_read_scaled, RawPixels(path, proxy.offset, shape, dtype), scaling)
        return StoredArray(path, read, axes, shape, _scaled(np.empty(0, dtype), *scaling).dtype)
    with gzip.open(path) as stream:
        stream.seek(proxy.offset)
        return held(_scaled(unpacked(stream, shape, dtype), *scaling), axes)


def _read_scaled(read: RawPixels, scaling: tuple[float, float], box: Box) -> NDArray[Any]:
    return _scaled(read(box), *scaling)


def _scaled(pixels: NDArray[Any], slope: float, intercept: float) -> NDArray[Any]:
    return pixels if (slope, intercept) == (1, 0) else pixels * np.float32(slope) + np.float32(intercept)


def _placement(header: Any) -> Placement | None:
    """From the form that ITK takes: the sform, unless it leads elsewhere than the scanner or is sheared."""
    (qform, has_qform), (sform, sform_code) = header.get_qform(coded=True), header.get_sform(coded=True)
    if not (has_qform or sform_code):
        return None
    takes_sform = sform_code and (
        not has_qform or np.allclose(qform, sform, atol=1e-4) or (sform_code == _SCANNER and _is_square(sform))
    )
    affine = _FLIP @ (sform if takes_sform else qform)
    second = SecondForm(code=sform_code, rows=sform.tolist()) if sform_code else None
    return Placement.of(affine[:3, 3], affine[:3, :3].T).changed(sform=second)


def _spacing_notes(header: Any) -> tuple[str, ...]:
    """ITK takes the spacing from pixdim, and many others take it from the sform."""
    sform, code = header.get_sform(coded=True)
    stated = header.get_zooms()[:3]
    if not code or np.allclose(implied := np.linalg.norm(sform[:3, : len(stated)], axis=0), stated, 0.01, 0):
        return ()
    used, other = (" x ".join(f"{step:.4g}" for step in steps) for steps in (stated, implied))
    return (f"The file's pixdim gives the spacing {used}, which is used, but its sform {other}. Check which is right.",)


def _is_square(affine: NDArray[Any]) -> bool:
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)


def _label_names(header: Any) -> Mapping[int, str] | None:
    for extension in header.extensions:
        if (names := Extras.parse(extension.content.decode("latin-1")).label_names) is not None:
            return names
    return {} if header.get_intent()[0] == "label" else None
