"""The part of an image that the user has drawn a box around, or is looking at."""

from itertools import product

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Shapes

from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.placing import current_frame, names_time
from napari_scribbleseg.solver.one_object import Box, bounding_box

_LONGEST_SIDE_IN_VIEW = {2: 2048, 3: 512}  # by the number of axes in space
_STEP_IN_PLANE, _SLICES = 32, 8


def frame_shape(image: Image) -> tuple[int, ...]:
    """The shape without a time axis."""
    return Grid.of(image).shape[names_time(image) :]


def drawn_box(region: Shapes | None, image: Image) -> Box | None:
    """The box around all shapes. Shapes in one slice reach through the volume, and those in several span them."""
    if region is None or not region.data or region.ndim != image.ndim:
        return None
    corners = np.array([image.world_to_data(region.data_to_world(corner)) for corner in np.concatenate(region.data)])
    shape, is_flat = Grid.of(image).shape, np.ptp(corners, axis=0) < 0.5
    return bounding_box(np.where(is_flat, 0, corners.min(axis=0)), np.where(is_flat, shape, corners.max(axis=0)), shape)


def box_in_view(viewer: ViewerModel, image: Image, last: Box | None) -> Box | None:
    """What the canvas shows of a few slices, or its middle if that is much. Small moves leave it at `last`."""
    dims, camera, shape = viewer.dims, viewer.scene.camera, np.array(Grid.of(image).shape)
    if dims.ndisplay != 2:
        return None
    points = np.tile(dims.point, (4, 1))
    points[:, dims.displayed] = camera.center[-2:] + np.array(list(product((-0.5, 0.5), repeat=2))) * np.divide(
        viewer.canvas.size, camera.zoom
    )
    corners = np.rint([image.world_to_data(point) for point in points])
    lows, highs = corners.min(axis=0).clip(min=0), np.minimum(corners.max(axis=0) + 1, shape)
    if np.any(lows >= highs):
        return None
    longest = _LONGEST_SIDE_IN_VIEW[3 if np.greater(frame_shape(image), 1).sum() > 2 else 2]
    surplus = (highs - lows - longest).clip(min=0) / 2
    steps = np.where(np.ptp(corners, axis=0) > 0, _STEP_IN_PLANE, _SLICES)
    starts, stops = (lows + surplus) // steps * steps, np.ceil((highs - surplus) / steps) * steps
    if (frame := current_frame(viewer, image)) is not None:
        starts[0], stops[0] = frame, frame + 1
    box = bounding_box(starts, stops - 1, shape.tolist())
    return last if last and _is_close_around(last, box) else box


def _is_close_around(outer: Box, inner: Box) -> bool:
    return len(outer) == len(inner) and all(
        0 <= small.start - large.start <= _STEP_IN_PLANE and 0 <= large.stop - small.stop <= _STEP_IN_PLANE
        for large, small in zip(outer, inner, strict=True)
    )
