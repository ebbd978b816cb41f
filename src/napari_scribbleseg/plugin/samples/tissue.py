"""A real image in 2D."""

from napari.types import FullLayerData
from skimage import data

from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import scribbles_keywords
from napari_scribbleseg.plugin.samples.drawing import Strokes, paint

_STROMA, _GLAND, _LUMEN = 1, 2, 3
_STROKES: Strokes = {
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
_LEGEND = Legend(names={_STROMA: "stroma", _GLAND: "gland", _LUMEN: "lumen"})


def tissue() -> list[FullLayerData]:
    """Colonic glands stained by immunohistochemistry, with strokes on stroma, glands and lumen.

    The image comes with scikit-image, from the Center for Microscopy and Molecular Imaging.
    """
    image = data.immunohistochemistry()
    strokes = paint(_STROKES, image.shape[:2], radius=3)
    return [(image, {"name": "Tissue"}, "image"), (strokes, scribbles_keywords(_LEGEND), "labels")]
