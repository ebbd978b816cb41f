"""PNG and JPEG, which state no geometry."""

from pathlib import Path

import imagecodecs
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
        is_deep = any(";16" in str(tile[3]) for tile in file.tile) and not file.mode.startswith("I")
        # Pillow would cut colours of 16 bits down to 8.
        pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()) if is_deep else np.array(file))
        channels = held(pixels, "YXC")
        return Picture(
            channels,
            Geometry.plain(channels.shape[1:]),
            is_rgb=file.mode in ("RGB", "RGBA") and not is_deep,
            label_names={} if file.mode == "P" else None,
        )
