"""A generated volume with two channels."""

from typing import Any

import numpy as np
from napari.types import FullLayerData
from numpy.typing import NDArray
from scipy import ndimage

from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import scribbles_keywords
from napari_scribbleseg.plugin.samples.drawing import Strokes, paint

_BACKGROUND, _CYTOPLASM, _NUCLEUS = 1, 2, 3
_VOLUME_SHAPE = (32, 128, 128)
_VOXEL_SIZE = (1.0, 0.4, 0.4)
_CELLS = [
    ((15, 14, 14), 10.5),
    ((16, 17, 37), 10.0),
    ((15, 37, 20), 11.0),
    ((17, 40, 41), 8.0),
]  # centre and radius, in world units
_STROKES: Strokes = {
    _BACKGROUND: [[(8, 62), (40, 64), (62, 68), (74, 110)], [(68, 8), (110, 12)]],
    _CYTOPLASM: [[(22, 22), (16, 35), (22, 48)], [(108, 38), (113, 50), (108, 62)], [(30, 80), (24, 92), (30, 104)]],
    _NUCLEUS: [[(35, 29), (35, 41)], [(88, 46), (96, 54)], [(42, 87), (42, 98)]],
}
_LEGEND = Legend(names={_BACKGROUND: "background", _CYTOPLASM: "cytoplasm", _NUCLEUS: "nucleus"})


def cells() -> list[FullLayerData]:
    """Generated cells in two noisy channels, with strokes in one slice on background, cytoplasm and nuclei."""
    rng = np.random.default_rng(0)
    position = np.moveaxis(np.indices(_VOLUME_SHAPE), 0, -1) * _VOXEL_SIZE
    depth = np.min([np.linalg.norm(position - centre, axis=-1) / radius for centre, radius in _CELLS], axis=0)
    bumps = ndimage.gaussian_filter(rng.normal(size=_VOLUME_SHAPE), np.divide(3, _VOXEL_SIZE))
    depth += 0.04 * bumps / bumps.std()

    def fluorescence(stained: NDArray[np.bool_]) -> NDArray[np.uint16]:
        photons = ndimage.gaussian_filter(10.0 + 50.0 * stained, np.divide(0.2, _VOXEL_SIZE))
        return np.asarray(rng.poisson(photons), np.uint16)

    strokes = np.zeros(_VOLUME_SHAPE, np.uint8)
    strokes[(len(strokes) - 1) // 2] = paint(_STROKES, _VOLUME_SHAPE[1:], radius=1)
    geometry: dict[str, Any] = {"scale": _VOXEL_SIZE, "axis_labels": ("z", "y", "x")}
    nuclei = {"name": "Nuclei", "colormap": "magenta", "blending": "additive"}
    return [
        (fluorescence((depth >= 0.5) & (depth < 1)), {"name": "Cytoplasm", "colormap": "green", **geometry}, "image"),
        (fluorescence(depth < 0.5), nuclei | geometry, "image"),
        (strokes, scribbles_keywords(_LEGEND) | geometry, "labels"),
    ]
