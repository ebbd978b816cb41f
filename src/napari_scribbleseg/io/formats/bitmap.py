"""PNG and JPEG, which state no geometry."""

from pathlib import Path

import numpy as np
from PIL import Image

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.refusals import UnreadableError, require_series
from napari_scribbleseg.io.stored import held


def read(path: Path, series: int) -> Picture:
    """A palette image is a label map: its indices are the labels, and its colours are dropped."""
    require_series(series, [path.name])
    try:
        file = Image.open(path, formats=["PNG", "JPEG"])
    except Image.DecompressionBombError as error:
        raise UnreadableError("It declares too many pixels for this format. Crop it, or save it as TIFF.") from error
    with file:
        pixels = np.atleast_3d(np.array(file))
        channels = held(pixels, "YXC")
        return Picture(
            channels,
            Geometry.plain(channels.shape[1:]),
            is_rgb=file.mode in ("RGB", "RGBA"),
            label_names={} if file.mode == "P" else None,
        )
