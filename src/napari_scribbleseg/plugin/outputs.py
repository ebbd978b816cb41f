"""Arrays to layers: new layers on the image's grid, and their colours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes

from napari_scribbleseg.plugin.colors import class_colormap
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.inputs import require_room
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.placing import GEOMETRY_KEY
from napari_scribbleseg.plugin.roles import Role
from napari_scribbleseg.plugin.tiled import blank

RESULT_OPACITY = 0.5
_LARGEST_BRUSH = 20


def scribbles_keywords(legend: Legend) -> dict[str, Any]:
    """The name, marks and look of a scribbles layer."""
    return {"name": Role.SCRIBBLES.value, "metadata": Role.SCRIBBLES.metadata | legend.metadata, "opacity": 1.0}


def new_scribbles(image: Image) -> Labels:
    """An empty layer for strokes on `image`."""
    grid = Grid.of(image)
    layer = Labels(blank(grid.shape, np.uint8), **scribbles_keywords(Legend()), **grid.geometry)
    layer.brush_size = min(max(2, max(grid.shape) // 100), _LARGEST_BRUSH)
    return layer


def new_region(image: Image) -> Shapes:
    """An empty layer for the rectangle to segment in."""
    style = {"face_color": "transparent", "edge_color": "cyan", "edge_width": max(1, max(Grid.of(image).shape) / 400)}
    return Shapes(
        ndim=image.ndim, name=Role.REGION.value, metadata=Role.REGION.metadata, **style, **Grid.of(image).geometry
    )


def new_kept(image: Image, scribbles: Labels) -> Labels:
    """An empty layer for finished labels, in which each class has the colour of its strokes."""
    grid = Grid.of(image)
    require_room(image.name, grid.shape)
    return Labels(
        np.zeros(grid.shape, np.uint32),
        name=Role.KEPT.value,
        metadata=Role.KEPT.metadata | {key: value for key, value in image.metadata.items() if key == GEOMETRY_KEY},
        colormap=class_colormap(scribbles, Legend.of(scribbles).background),
        opacity=RESULT_OPACITY,
        **grid.geometry,
    )


def centre_view(viewer: ViewerModel, world: Sequence[float]) -> None:
    """Bring a point into the middle of the canvas, and into the slice that is shown."""
    dims = viewer.dims
    dims.set_point(range(dims.ndim - len(world), dims.ndim), world)
    viewer.scene.camera.center = [dims.point[axis] for axis in dims.displayed]


@contextmanager
def selection_unchanged(viewer: ViewerModel) -> Iterator[None]:
    """Add or remove layers without taking the user away from the layer that they paint in."""
    selected = set(viewer.layers.selection)
    yield
    if set(viewer.layers.selection) != selected:
        viewer.layers.selection = {layer for layer in selected if layer in viewer.layers}
