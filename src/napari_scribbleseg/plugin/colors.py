"""The colours of labels. The scribbles layer holds them, and the other layers follow it."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils import CyclicLabelColormap, DirectLabelColormap
from napari.utils.colormaps import label_colormap
from napari.utils.colormaps.standardize_color import rgb_to_hex, transform_color
from numpy.typing import NDArray

CLEAR = (0.0, 0.0, 0.0, 0.0)
_DEFAULT = label_colormap(49)
_LONGEST_CYCLE = 5 * 49


def color_of(scribbles: Labels, label: int) -> NDArray[np.floating]:
    """The RGBA colour of a label's strokes, even while "show selected" hides them."""
    colormap = copy_colormap(scribbles) if scribbles.show_selected_label else scribbles.colormap
    return np.array(colormap.map(label))


def copy_colormap(scribbles: Labels) -> CyclicLabelColormap | DirectLabelColormap:
    """A copy of the strokes' colours. A shared colormap would leak "show selected" from layer to layer."""
    colormap = scribbles.colormap
    if isinstance(colormap, DirectLabelColormap):
        return DirectLabelColormap(color_dict=dict(colormap.color_dict))
    return CyclicLabelColormap(colors=colormap.colors)


def colormap_of(colors: Mapping[int, Any]) -> CyclicLabelColormap:
    """These colours, in a cycle that is long enough to keep their labels apart.

    A `DirectLabelColormap` would hold the interface for most of a second, while napari compiles its look-up.
    """
    length = next(
        length for length in count(_LONGEST_CYCLE) if len({label % length for label in colors}) == len(colors)
    )
    cycle = np.zeros((length + 1, 4), np.float32)
    for label, color in colors.items():
        cycle[(label - 1) % length + 1] = color
    return CyclicLabelColormap(colors=cycle)


def class_colormap(scribbles: Labels | None, background: int | None) -> CyclicLabelColormap:
    """The strokes' colours, or else napari's, by the number that each label has as a class."""
    return CyclicLabelColormap(colors=_cycle(scribbles, without=background))


def set_colors(scribbles: Labels, colors: Mapping[int, str]) -> None:
    """Draw these labels in other colours, each given as "#rrggbb"."""
    if isinstance(scribbles.colormap, DirectLabelColormap):
        scribbles.colormap = DirectLabelColormap(color_dict={**scribbles.colormap.color_dict, **colors})
    elif colors:
        cycle = _cycle(scribbles)
        cycle[[(label - 1) % _LONGEST_CYCLE + 1 for label in colors]] = transform_color(list(colors.values()))
        scribbles.colormap = CyclicLabelColormap(colors=cycle)


def chosen_colors(scribbles: Labels) -> dict[int, str]:
    """The colours that are not napari's default, for `set_colors`."""
    own, default = _cycle(scribbles), _cycle(None)
    differs = (own != default).any(axis=1) & (own[:, 3] > 0)
    return {int(label): str(rgb_to_hex(own[label])[0])[:7] for label in np.flatnonzero(differs)}


def _cycle(scribbles: Labels | None, without: int | None = None) -> NDArray[np.floating]:
    colormap = _DEFAULT if scribbles is None else copy_colormap(scribbles)
    labels = [label for label in range(_LONGEST_CYCLE + 1) if label != without]
    is_direct = isinstance(colormap, DirectLabelColormap)
    return np.array(list(map(colormap.map, labels)) if is_direct else colormap.map(np.array(labels)))
