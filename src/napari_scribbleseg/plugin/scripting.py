"""Segment napari layers from a script."""

from collections.abc import Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.layers.utils.stack_utils import stack_to_images

from napari_scribbleseg.plugin.inputs import Inputs, label_ids
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import RESULT_OPACITY, copy_colormap
from napari_scribbleseg.solver import Settings

_SEGMENTER_KEYWORDS = ("spacing", "mask", "device")


def segment_layer(
    viewer: ViewerModel,
    image_layer: Image | Sequence[Image],
    scribbles_layer: Labels,
    *,
    channel_axis: int | None = None,
    **keywords: Any,
) -> Labels:
    """Segment an Image layer from the strokes in a Labels layer, and add the result to the viewer.

    The call blocks until the solve is done.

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
    inputs = Inputs.capture([part for image in images for part in _split(image, channel_axis)], scribbles_layer)
    segmenter = inputs.new_segmenter(**{name: keywords.pop(name) for name in _SEGMENTER_KEYWORDS if name in keywords})
    strokes = inputs.read_strokes()
    legend, painted = Legend.of(scribbles_layer), label_ids(strokes)
    keywords.setdefault("rules", legend.rules(painted))
    keywords["settings"] = legend.settings(keywords.get("settings", Settings()), painted)
    result = segmenter.update(strokes, **keywords)
    layer = Labels(
        result.labels,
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
