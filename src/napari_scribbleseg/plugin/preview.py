"""The layers that belong to the solver: Preview and, on request, the probabilities and the confidence."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils import Colormap, DirectLabelColormap
from numpy.typing import NDArray

from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.outputs import RESULT_OPACITY, color_of, selection_unchanged
from napari_scribbleseg.plugin.roles import Role, background_of, role_of
from napari_scribbleseg.solver import Result

_SHOWS_KEY = "scribbleseg_shows"


class Map(StrEnum):
    """The attributes of a `Result` that can be shown as Image layers."""

    PROBABILITIES = "probabilities"
    CONFIDENCE = "confidence"


class Preview:
    """Shows results. It finds its layers by their marks, never by name, and writes to no others."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._label_ids: tuple[int, ...] = ()

    @property
    def layer(self) -> Labels | None:
        """The Preview layer, even if an earlier dock added it."""
        return next((layer for layer in self._viewer.layers if role_of(layer) is Role.PREVIEW), None)

    def show(self, result: Result, grid: Grid, scribbles: Labels, maps: Collection[Map]) -> None:
        """Replace what is shown with `result`."""
        self._label_ids = result.label_ids
        with selection_unchanged(self._viewer):
            layer = self.layer
            if layer is not None and Grid.of(layer).matches(grid):
                _replace_data(layer, result.labels)
                layer.visible = True
            else:
                if layer is not None:
                    self._viewer.layers.remove(layer)
                self._add(_new_preview(result.labels, grid), scribbles)
            self._show_maps(_map_contents(result, scribbles, maps), grid, scribbles)
        self.recolor(scribbles)

    def recolor(self, scribbles: Labels) -> None:
        """Draw each label in the colour of its strokes, and leave the background clear."""
        if (layer := self.layer) is not None:
            colors = {label: color_of(scribbles, label) for label in self._label_ids}
            clear = dict.fromkeys([None, 0, background_of(scribbles)], "transparent")
            layer.colormap = DirectLabelColormap(color_dict=colors | clear)

    def clear(self) -> None:
        """Empty Preview and remove the maps."""
        if (layer := self.layer) is not None:
            _replace_data(layer, np.zeros_like(layer.data))
        self.remove_maps()

    def remove_maps(self, spare: Collection[Image] = ()) -> None:
        """Remove the probability and confidence layers, except those in `spare`."""
        with selection_unchanged(self._viewer):
            for layer in self._map_layers():
                if layer not in spare:
                    self._viewer.layers.remove(layer)

    def _map_layers(self) -> list[Image]:
        return [layer for layer in self._viewer.layers if role_of(layer) is Role.MAP]

    def _show_maps(self, contents: dict[str, tuple[NDArray[Any], Colormap]], grid: Grid, scribbles: Labels) -> None:
        reusable = {layer.metadata[_SHOWS_KEY]: layer for layer in self._map_layers() if Grid.of(layer).matches(grid)}
        self.remove_maps(spare=[layer for name, layer in reusable.items() if name in contents])
        for name, (values, colormap) in contents.items():
            if name in reusable:
                _replace_data(reusable[name], values)
            else:
                metadata = Role.MAP.metadata | {_SHOWS_KEY: name}
                style = {"colormap": colormap, "contrast_limits": (0, 1), "opacity": 0.8, "rgb": False}
                self._add(Image(values, name=name, metadata=metadata, **style, **grid.geometry), scribbles)

    def _add(self, layer: Image | Labels, scribbles: Labels) -> None:
        """Put `layer` under the strokes, unless an image would hide it there."""
        layer.editable = False
        layers = self._viewer.layers
        above_images = max(index for index, other in enumerate(layers) if isinstance(other, Image)) + 1
        layers.insert(max(layers.index(scribbles), above_images), layer)


def _new_preview(labels: NDArray[Any], grid: Grid) -> Labels:
    role = Role.PREVIEW
    return Labels(labels, name=role.value, metadata=role.metadata, opacity=RESULT_OPACITY, **grid.geometry)


def _replace_data(layer: Image | Labels, data: NDArray[Any]) -> None:
    layer.data = data
    layer.editable = False  # napari resets this with the data


def _map_contents(result: Result, scribbles: Labels, maps: Collection[Map]) -> dict[str, tuple[NDArray[Any], Colormap]]:
    """The name, values and colours of each map layer."""
    contents = {}
    if Map.PROBABILITIES in maps:
        for label, values in zip(result.label_ids, result.probabilities, strict=True):
            rgb = color_of(scribbles, label)[:3]
            contents[f"Probability of {label}"] = values, Colormap([(*rgb, 0), (*rgb, 1)], name=f"label {label}")
    if Map.CONFIDENCE in maps:
        contents["Confidence"] = result.confidence, Colormap([(1, 1, 0, 1), (1, 1, 0, 0)], name="yellow where low")
    return contents
