"""Images with generated strokes, for File > Open Sample. Neither needs a download."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from napari.types import FullLayerData
from numpy.typing import NDArray
from scipy import ndimage
from skimage import data, draw, morphology

from napari_scribbleseg.plugin.outputs import scribbles_keywords

Path = Sequence[tuple[int, int]]

_STROMA, _GLAND, _LUMEN = 1, 2, 3
_TISSUE_STROKES: dict[int, list[Path]] = {
    _STROMA: [
        [(245, 110), (290, 170), (285, 235), (240, 280), (280, 330)],
        [(340, 195), (420, 205), (475, 235)],
        [(40, 478), (180, 490), (300, 470), (360, 425)],
    ],
    _GLAND: [
        [(70, 35), (150, 110), (215, 190), (130, 235)],
        [(50, 365), (130, 420), (240, 395), (200, 325)],
        [(235, 30), (330, 90), (465, 110)],
        [(350, 295), (400, 340), (465, 330)],
    ],
    _LUMEN: [[(320, 12), (370, 25), (470, 15)], [(105, 330), (145, 352), (180, 370)]],
}

_BACKGROUND, _CYTOPLASM, _NUCLEUS = 1, 2, 3
_VOLUME_SHAPE = (32, 128, 128)
_VOXEL_SIZE = (1.0, 0.4, 0.4)
_CELLS = [
    ((15, 14, 14), 10.5),
    ((16, 17, 37), 10.0),
    ((15, 37, 20), 11.0),
    ((17, 40, 41), 8.0),
]  # centre and radius, in world units
_CELL_STROKES: dict[int, list[Path]] = {
    _BACKGROUND: [[(8, 62), (40, 64), (62, 68), (74, 110)], [(68, 8), (110, 12)]],
    _CYTOPLASM: [[(22, 22), (16, 35), (22, 48)], [(108, 38), (113, 50), (108, 62)]],
    _NUCLEUS: [[(35, 29), (35, 41)], [(88, 46), (96, 54)]],
}


def sample_2d() -> list[FullLayerData]:
    """Colonic glands stained by immunohistochemistry, with strokes on stroma, glands and lumen.

    The image comes with scikit-image, from the Center for Microscopy and Molecular Imaging.
    """
    image = data.immunohistochemistry()
    strokes = _draw(_TISSUE_STROKES, image.shape[:2], radius=3)
    return [(image, {"name": "Tissue"}, "image"), (strokes, scribbles_keywords(), "labels")]


def sample_3d() -> list[FullLayerData]:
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
    strokes[(len(strokes) - 1) // 2] = _draw(_CELL_STROKES, _VOLUME_SHAPE[1:], radius=1)
    geometry: dict[str, Any] = {"scale": _VOXEL_SIZE, "axis_labels": ("z", "y", "x")}
    nuclei = {"name": "Nuclei", "colormap": "magenta", "blending": "additive"}
    return [
        (fluorescence((depth >= 0.5) & (depth < 1)), {"name": "Cytoplasm", "colormap": "green", **geometry}, "image"),
        (fluorescence(depth < 0.5), nuclei | geometry, "image"),
        (strokes, scribbles_keywords() | geometry, "labels"),
    ]


def _draw(strokes: Mapping[int, list[Path]], shape: tuple[int, ...], radius: int) -> NDArray[np.uint8]:
    """Paint each label's paths of (row, column) points with a round brush."""
    labels = np.zeros(shape, np.uint8)
    for label, paths in strokes.items():
        for path in paths:
            for start, end in pairwise(path):
                labels[draw.line(*start, *end)] = label
    thick: NDArray[np.uint8] = morphology.dilation(labels, morphology.disk(radius))
    return thick
