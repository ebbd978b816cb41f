"""A generated image that one rule repairs."""

from collections.abc import Iterable

import numpy as np
from napari.types import FullLayerData
from numpy.typing import NDArray
from scipy import ndimage

from napari_scribbleseg.io.statements import StaysAway
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import scribbles_keywords
from napari_scribbleseg.plugin.samples.drawing import Strokes, paint

_BACKGROUND, _MYELIN, _AXON = 1, 2, 3
_SHAPE = (320, 320)
_PIXEL_SIZE_UM = 0.1
_SHEATH_WIDTH = 6
_FIBRES = [
    # row, column, radius of the axon, and the angles in degrees at which its sheath fades
    (62, 60, 36, []),
    (52, 162, 28, [60]),
    (66, 258, 34, [200, 20]),
    (160, 48, 26, [100]),
    (156, 150, 40, [300, 130]),
    (166, 262, 31, []),
    (258, 66, 37, [170]),
    (266, 168, 27, [10]),
    (262, 260, 33, [250]),
]
_GAP_DEGREES = 22
_BACKGROUND_STROKES = [
    [(10, 114), (104, 116), (114, 80), (116, 12)],
    [(116, 304), (114, 222), (206, 210), (216, 300)],
    [(212, 14), (208, 110), (300, 120)],
]
_LEGEND = Legend(
    names={_BACKGROUND: "background", _MYELIN: "myelin", _AXON: "axon"},
    statements=(StaysAway(label=_AXON, other=_BACKGROUND, distance=0.5),),
)


def fibres() -> list[FullLayerData]:
    """Nerve fibres in cross-section, whose sheaths fade in places, with a rule that closes them."""
    labels, stain = anatomy()
    brightness = np.choose(labels - 1, [90, 90 + 110 * stain, 50])
    noise = np.random.default_rng(0).normal(0, 12, _SHAPE)
    image = np.asarray((ndimage.gaussian_filter(brightness, 1) + noise).clip(0, 255), np.uint8)
    geometry = {"scale": (_PIXEL_SIZE_UM,) * 2, "units": ("um",) * 2}
    return [
        (image, {"name": "Fibres"} | geometry, "image"),
        (paint(_strokes(), _SHAPE, radius=1), scribbles_keywords(_LEGEND) | geometry, "labels"),
    ]


def anatomy() -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """The true labels, and how strongly myelin is stained at each pixel, from 0 to 1."""
    labels, stain = np.full(_SHAPE, _BACKGROUND, np.uint8), np.ones(_SHAPE)
    rows, columns = np.indices(_SHAPE)
    for row, column, radius, gaps in _FIBRES:
        offset = (columns - column) + 1j * (rows - row)
        fibre = np.abs(offset) < radius + _SHEATH_WIDTH
        labels[fibre] = np.where(np.abs(offset[fibre]) < radius, _AXON, _MYELIN)
        for gap in gaps:
            degrees_off = np.angle(offset[fibre] * np.exp(-1j * np.radians(gap)), deg=True)
            stain[fibre] *= 1 - 0.85 * np.exp(-((degrees_off / _GAP_DEGREES) ** 4))
    return labels, stain


def _strokes() -> Strokes:
    """On every other fibre, a line across the axon and an arc on a well-stained part of the sheath."""

    def points(row: int, column: int, radius: float, degrees: Iterable[float]) -> list[tuple[int, int]]:
        return [(round(row + radius * np.sin(a)), round(column + radius * np.cos(a))) for a in np.radians([*degrees])]

    axons, sheaths = [], []
    for row, column, radius, gaps in _FIBRES[::2]:
        start = min(gaps, default=90) + 50
        axons.append(points(row, column, 0.8 * radius, (45, 225)))
        sheaths.append(points(row, column, radius + _SHEATH_WIDTH / 2, range(start, start + 61, 12)))
    return {_BACKGROUND: _BACKGROUND_STROKES, _MYELIN: sheaths, _AXON: axons}
