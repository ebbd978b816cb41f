"""The stored pixels of one DICOM file.

imagecodecs decodes the kinds of JPEG. GDCM, which pydicom would take, aborts the whole process on a damaged one.
"""

import math
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import convert_color_space

from napari_scribbleseg.io.refusals import UnreadableError

_JPEG_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_END_OF_IMAGE = b"\xff\xd9"


def stored_pixels(path: Path) -> NDArray[Any]:
    """With the axes frames, rows, columns and samples. Colours are RGB."""
    file = pydicom.dcmread(path)
    syntax, shape = file.file_meta.TransferSyntaxUID, (file.Rows, file.Columns, file.get("SamplesPerPixel", 1))
    if syntax in uid.MPEGTransferSyntaxes:
        raise UnreadableError("It holds a compressed video. Export it as single frames.")
    if syntax not in _JPEG_SYNTAXES:
        return file.pixel_array.reshape(-1, *shape)
    frames = generate_frames(file.PixelData, number_of_frames=int(file.get("NumberOfFrames") or 1))
    pixels = np.stack([_decoded(frame, file, shape) for frame in frames])
    if file.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422") and syntax not in uid.JPEGTransferSyntaxes:
        return convert_color_space(pixels, "YBR_FULL", "RGB")
    return _with_sign(pixels, file)


def _decoded(frame: bytes, file: pydicom.Dataset, shape: tuple[int, int, int]) -> NDArray[Any]:
    syntax = file.file_meta.TransferSyntaxUID
    if _END_OF_IMAGE not in frame[len(frame) // 2 :]:
        raise EOFError("a frame lacks its end")  # libjpeg would fill the rest with grey
    room: Any = bytearray(math.prod(shape) * max(2, file.BitsAllocated // 8))  # bounds what a damaged frame can claim
    if syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame, out=room)
    elif syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(frame, out=room)
    elif shape[2] == 1:
        pixels = imagecodecs.jpeg8_decode(frame, out=room)
    else:
        space = "RGB" if file.PhotometricInterpretation == "RGB" else "YCbCr"
        pixels = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace="RGB", out=room)
    if np.atleast_3d(pixels).shape != shape:
        raise ValueError(f"a frame has the shape {pixels.shape}, and not {shape}")
    return np.atleast_3d(pixels)


def _with_sign(pixels: NDArray[Any], file: pydicom.Dataset) -> NDArray[Any]:
    """Whether a number is signed is for the header to say, as most kinds of JPEG cannot."""
    if file.PixelRepresentation == 0:
        return pixels
    signed = pixels.view(f"i{pixels.itemsize}")
    spare = max(0, 8 * pixels.itemsize - int(file.BitsStored))
    return np.asarray(signed << spare >> spare)
