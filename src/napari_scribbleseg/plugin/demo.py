"""The demo: a sample in a window or, where none can open, its result in files."""

from pathlib import Path

import imageio.v3 as iio
import napari
import npe2
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels
from numpy.typing import NDArray

from napari_scribbleseg.plugin.scripting import segment_layer

_PLUGIN = "napari-scribbleseg"


def run_window(sample: str) -> None:
    """Show a sample, its strokes and the dock, until the user closes napari."""
    viewer = napari.Viewer()
    viewer.open_sample(_PLUGIN, sample)
    viewer.window.add_plugin_dock_widget(_PLUGIN)
    napari.run()


def write_files(sample: str, folder: Path) -> tuple[Path, Path]:
    """Segment a sample, and return the paths of its labels and of a picture of them."""
    npe2.PluginManager.instance().discover()  # a window would do this itself
    viewer = ViewerModel()
    *images, scribbles = viewer.open_sample(_PLUGIN, sample)
    segmentation = segment_layer(viewer, images, scribbles)
    labels_path, overlay_path = folder / f"{sample}_labels.tif", folder / f"{sample}_overlay.png"
    iio.imwrite(labels_path, segmentation.data)
    iio.imwrite(overlay_path, _overlay(images, [segmentation, scribbles], viewer.dims.current_step[:-2]))
    return labels_path, overlay_path


def _overlay(images: list[Image], labels: list[Labels], plane: tuple[int, ...]) -> NDArray[np.uint8]:
    """One plane in napari's colours, drawn without OpenGL."""
    picture = np.sum([_colors(image, plane) for image in images], axis=0).clip(0, 1)
    for layer in labels:
        rgba = layer.colormap.map(layer.data[plane])
        picture += layer.opacity * rgba[..., 3:] * (rgba[..., :3] - picture)
    return np.asarray(255 * picture.clip(0, 1), np.uint8)


def _colors(image: Image, plane: tuple[int, ...]) -> NDArray[np.floating]:
    values = np.interp(image.data[plane], image.contrast_limits, (0, 1))
    return np.asarray(values if image.rgb else image.colormap.map(values)[..., :3])
