"""The layers that belong to the solver: Preview, any violations and, on request, the maps."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils import Colormap, CyclicLabelColormap
from numpy.typing import NDArray

from napari_scribbleseg.plugin.breaches import Breach
from napari_scribbleseg.plugin.colors import CLEAR, color_of, colormap_of
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.outputs import RESULT_OPACITY, selection_unchanged
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.tiled import blank
from napari_scribbleseg.plugin.worker import Map, Outcome

_SHOWS_KEY = "scribbleseg_shows"


class Preview:
    """Shows results. It finds its layers by their marks, never by name, and writes to no others."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._ids: tuple[int, ...] = ()
        self._look: object = None

    @property
    def _layer(self) -> Labels | None:
        """The Preview layer, even if an earlier dock added it."""
        return next(iter(self._layers(Role.PREVIEW)), None)

    def show(self, outcome: Outcome, scribbles: Labels) -> Labels:
        """Replace what is shown with `outcome`, and return the Preview layer."""
        self._ids, grid = outcome.label_ids, outcome.request.snapshot.inputs.grid
        with selection_unchanged(self._viewer):
            layer = self._show_labels(
                Role.PREVIEW, outcome.labels, grid, self._under(scribbles), opacity=RESULT_OPACITY
            )
            self._show_maps(_map_contents(outcome, scribbles), grid, scribbles)
            self._show_violations(outcome.breaches, grid)
        self.recolor(scribbles)
        return layer

    def add_result(self, layer: Labels, scribbles: Labels | None) -> None:
        """Add the labels of a whole image under the strokes, and hide Preview, which would cover a part."""
        if (preview := self._layer) is not None:
            preview.visible = False
        layers = self._viewer.layers
        with selection_unchanged(self._viewer):
            layers.insert(self._under(scribbles) if scribbles and scribbles in layers else len(layers), layer)

    def recolor(self, scribbles: Labels) -> None:
        """Draw each label in the colour of its strokes, and leave the background clear."""
        if (layer := self._layer) is not None:
            background = Legend.of(scribbles).background
            colors = {label: CLEAR if label == background else tuple(color_of(scribbles, label)) for label in self._ids}
            if (look := (layer.unique_id, colors)) != self._look:  # a new colormap redraws the layer and its controls
                self._look, layer.colormap = look, colormap_of(colors)

    def clear(self) -> None:
        """Empty Preview, and remove the violations and the maps."""
        if (layer := self._layer) is not None:
            _replace_data(layer, blank(layer.data.shape, layer.data.dtype))
        self._remove(Role.VIOLATIONS)
        self.remove_maps()

    def toggle(self) -> None:
        """Hide Preview to see the image under it, or show it again."""
        if (layer := self._layer) is not None:
            layer.visible = not layer.visible

    def remove_maps(self) -> None:
        """Remove the probability and uncertainty layers."""
        self._remove(Role.MAP)

    def _layers(self, role: Role) -> list[Any]:
        return [layer for layer in self._viewer.layers if role_of(layer) is role]

    def _remove(self, role: Role, spare: Collection[Image | Labels] = ()) -> None:
        for layer in self._layers(role):
            if layer not in spare:
                with selection_unchanged(self._viewer):
                    self._viewer.layers.remove(layer)

    def _show_labels(self, role: Role, labels: NDArray[Any], grid: Grid, index: int, **style: Any) -> Labels:
        reusable = [layer for layer in self._layers(role) if Grid.of(layer).matches(grid)]
        if reusable:
            layer: Labels = reusable[0]
            _replace_data(layer, labels)
            if not layer.visible:
                layer.visible = True
            self._uncover(layer, index)
        else:
            layer = Labels(labels, name=role.value, metadata=role.metadata, **style, **grid.geometry)
            self._insert(index, layer)
        self._remove(role, spare=[layer])
        return layer

    def _show_violations(self, breaches: Sequence[Breach], grid: Grid) -> None:
        """On top of everything, since rules mostly break under strokes. A pixel's value is its rule's row."""
        if not breaches:
            self._remove(Role.VIOLATIONS)
            return
        rows = blank(grid.shape, np.min_scalar_type(breaches[-1].row))
        for breach in breaches:
            rows[breach.where] = breach.row
        red = CyclicLabelColormap(colors=["transparent", "red"])
        self._show_labels(Role.VIOLATIONS, rows, grid, len(self._viewer.layers), colormap=red, opacity=1.0)

    def _show_maps(self, contents: dict[str, tuple[NDArray[Any], Colormap]], grid: Grid, scribbles: Labels) -> None:
        reusable = {
            layer.metadata[_SHOWS_KEY]: layer for layer in self._layers(Role.MAP) if Grid.of(layer).matches(grid)
        }
        self._remove(Role.MAP, spare=[layer for name, layer in reusable.items() if name in contents])
        for name, (values, colormap) in contents.items():
            if name in reusable:
                _replace_data(reusable[name], values)
                self._uncover(reusable[name], self._under(scribbles))
            else:
                metadata = Role.MAP.metadata | {_SHOWS_KEY: name}
                style = {"colormap": colormap, "contrast_limits": (0, 1), "opacity": 0.8, "rgb": False}
                layer = Image(values, name=name, metadata=metadata, **style, **grid.geometry)
                self._insert(self._under(scribbles), layer)

    def _under(self, scribbles: Labels) -> int:
        """The place under the strokes, unless an image would hide a layer there."""
        layers = self._viewer.layers
        above_images = max((index + 1 for index, other in enumerate(layers) if isinstance(other, Image)), default=0)
        return max(int(layers.index(scribbles)), above_images)

    def _uncover(self, layer: Image | Labels, index: int) -> None:
        """Move it up to `index` if an image was added over it."""
        layers = self._viewer.layers
        place = layers.index(layer)
        if any(isinstance(other, Image) and role_of(other) is None for other in list(layers)[place:index]):
            layers.move(place, index)

    def _insert(self, index: int, layer: Image | Labels) -> None:
        layer.editable = False
        self._viewer.layers.insert(index, layer)


def _replace_data(layer: Image | Labels, data: NDArray[Any]) -> None:
    layer.data = data
    layer.editable = False  # napari resets this with the data


def _map_contents(outcome: Outcome, scribbles: Labels) -> dict[str, tuple[NDArray[Any], Colormap]]:
    """The name, values and colours of each map layer."""
    contents = {}
    if Map.PROBABILITIES in outcome.maps:
        for label, values in zip(outcome.label_ids, outcome.maps[Map.PROBABILITIES], strict=True):
            rgb = color_of(scribbles, label)[:3]
            name = f"Probability of {Legend.of(scribbles).names.get(label, label)}"
            contents[name] = values, Colormap([(*rgb, 0), (*rgb, 1)], name=f"label {label}")
    if Map.UNCERTAINTY in outcome.maps:
        (values,) = outcome.maps[Map.UNCERTAINTY]
        contents["Uncertainty"] = values, Colormap([(1, 1, 0, 0), (1, 1, 0, 1)], name="yellow where high")
    return contents
