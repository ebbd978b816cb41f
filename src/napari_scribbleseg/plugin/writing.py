"""napari's writer for Labels layers."""

from typing import Any

from napari.layers import Labels, Layer

from napari_scribbleseg.io.exports import write_labels
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.plugin.inputs import full_resolution
from napari_scribbleseg.plugin.placing import GEOMETRY_KEY, NAMES_KEY, geometry_of, open_images


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a Labels layer with its geometry and the names of its labels."""
    needed = {name: attributes[name] for name in ("name", "scale", "units", "axis_labels", "metadata", "multiscale")}
    layer = Layer.create(data, needed, "labels")
    try:
        write_labels(path, full_resolution(layer), _placed(layer), names=layer.metadata.get(NAMES_KEY))
    except ValueError as error:
        raise OSError(str(error)) from error  # napari takes a ValueError for "no such writer", and hides its message
    return [path]


def _placed(layer: Labels) -> Geometry:
    """A layer from napari's own button has no metadata, and takes the placement of the image on its grid."""
    geometry = geometry_of(layer)
    if GEOMETRY_KEY in layer.metadata:
        return geometry
    grid = geometry.frame.shape, geometry.frame.spacing
    placed = {geometry.placed_as(image) for image in open_images() if (image.frame.shape, image.frame.spacing) == grid}
    if len(placed) > 1:
        raise ValueError(
            f"'{layer.name}' fits several open images, which lie differently in the scanner. "
            "Remove those that it does not belong to, and save it again."
        )
    return placed.pop() if placed else geometry
