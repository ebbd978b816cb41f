"""Segment napari layers from a script."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.layers.utils.stack_utils import stack_to_images

from napari_scribbleseg.plugin.colors import copy_colormap
from napari_scribbleseg.plugin.inputs import Inputs
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import RESULT_OPACITY
from napari_scribbleseg.plugin.placing import current_frame
from napari_scribbleseg.plugin.snapshot import Snapshot
from napari_scribbleseg.solver import Settings, segment


def segment_layer(
    viewer: ViewerModel,
    image_layer: Image | Sequence[Image],
    scribbles_layer: Labels,
    *,
    channel_axis: int | None = None,
    **keywords: Any,
) -> Labels:
    """Segment an Image layer from the strokes in a Labels layer, and add the result to the viewer.

    The call blocks until the solve is done. Of a time series, it segments the frame that the viewer shows.

    Parameters
    ----------
    viewer
        A `napari.Viewer`, or a `ViewerModel` with no window.
    image_layer
        The image, or several layers on one grid as its channels. RGB layers count as three or four channels.
    scribbles_layer
        The strokes, with 0 for unmarked. On another grid, they are mapped through world coordinates.
    channel_axis
        The axis that holds channels, for a layer that shows them along a slider.
    **keywords
        As for `segment`. `spacing` defaults to the image's scale, and `rules` and the labels' meanings to those
        that the dock has stored on the scribbles layer.

    Returns
    -------
    Labels
        A new layer on the image's grid, with the strokes' own ids and colours. ``metadata["violations"]`` lists
        the rules that it breaks, as `Result.violations` does.

    Raises
    ------
    ValueError, TypeError
        If the layers do not belong together or cannot be segmented. No layer has changed.
    """
    images = list(image_layer) if isinstance(image_layer, Sequence) else [image_layer]
    channels = [part for image in images for part in _split(image, channel_axis)]
    inputs = Inputs.capture(channels, scribbles_layer)
    inputs = replace(inputs, frame=current_frame(viewer, channels[0]))
    inputs.check()
    inputs.require_room()
    snapshot, legend = Snapshot.of(inputs), Legend.of(scribbles_layer)
    keywords = {"spacing": inputs.grid.spacing, "rules": legend.rules(snapshot.painted), **keywords}
    keywords["settings"] = legend.settings(keywords.get("settings", Settings()), snapshot.painted)
    result = segment(inputs.image, snapshot.free_strokes(), channel_axis=0, **keywords)
    layer = Labels(
        inputs.placed(result.labels),
        name=f"{images[0].name} segmentation",
        metadata={"violations": result.violations},
        colormap=copy_colormap(scribbles_layer),
        opacity=RESULT_OPACITY,
        **inputs.grid.geometry,
    )
    viewer.add_layer(layer)
    return layer


def _split(image: Image, channel_axis: int | None) -> list[Image]:
    if channel_axis is None or image.rgb:
        return [image]
    channels: list[Image] = stack_to_images(image, channel_axis)
    return channels
