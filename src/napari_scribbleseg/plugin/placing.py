"""A layer's geometry as files state it. Rotation and origin stay in the metadata, so that slices stay square."""

from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Image, Labels

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.units import convert, known_unit

GEOMETRY_KEY = "scribbleseg_geometry"
SOURCE_KEY = "scribbleseg_source"
NAMES_KEY = "scribbleseg_names"
NOTES_KEY = "scribbleseg_notes"
_TIME_LABELS = ("t", "time", "frame")


def layer_keywords(geometry: Geometry) -> dict[str, Any]:
    """The scale, units and axis labels of a layer with this geometry."""
    return {
        "scale": geometry.spacing,
        "units": tuple((geometry.time_unit if axis == "T" else geometry.unit) or "pixel" for axis in geometry.axes),
        "axis_labels": tuple(geometry.axes.lower()),
    }


def names_time(layer: Image | Labels) -> bool:
    """Whether the label or the unit of the layer's first axis says that it is time."""
    return layer.ndim > 2 and bool(layer.axis_labels[0].lower() in _TIME_LABELS or known_unit(layer.units[0], "second"))


def current_frame(viewer: ViewerModel, image: Image) -> int | None:
    """The time point that the slider shows, or None if the image is no time series."""
    if not names_time(image):
        return None
    position = image.world_to_data(viewer.dims.point)[0] if image in viewer.layers else 0
    return min(max(0, round(float(position))), int(image.data.shape[0]) - 1)


def geometry_of(layer: Image | Labels) -> Geometry:
    """The layer's scale, units and time axis as they are now, with its file's placement while that still applies."""
    shape = tuple(layer.data.shape[: layer.ndim])
    axes = Geometry.plain(shape).axes
    time_unit = known_unit(layer.units[0], "second")
    if len(shape) == 3 and names_time(layer):
        axes = "TYX"
    unit = known_unit(layer.units[-1], "meter")
    spacing = [
        abs(convert(step, str(own), unit) if unit and known_unit(own, "meter") else step)
        for step, own in zip(layer.scale, layer.units, strict=True)
    ]
    geometry = Geometry(axes=axes, shape=shape, spacing=tuple(spacing), unit=unit, time_unit=time_unit)
    stated: Geometry | None = layer.metadata.get(GEOMETRY_KEY)
    return geometry.placed_as(stated) if stated else geometry


def open_images() -> list[Geometry]:
    """The geometries of the images in the current viewer that have a placement, the topmost first."""
    viewer = napari.current_viewer()
    layers = reversed(viewer.layers) if viewer else ()
    geometries = (geometry_of(layer) for layer in layers if isinstance(layer, Image) and GEOMETRY_KEY in layer.metadata)
    return [geometry for geometry in geometries if geometry.placement]
