"""Notices edits to the chosen layers."""

from typing import Any
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Layer
from psygnal import Signal

from napari_scribbleseg.plugin.selection import Selection

_EDIT_EVENTS = {"paint", "data", "visible", "selected_label", "colormap"}


class Watcher:
    """Undo and a new scale announce themselves only as a redraw, but so does every move of a slider."""

    edited = Signal()
    """A chosen layer may have changed. napari says so many times, and even before it writes the pixels."""
    written = Signal()
    """The edit is painting or erasing, by the user or by the plugin."""
    painted = Signal()
    """That happened in the scribbles."""
    moved = Signal()
    """The canvas shows another place."""

    def __init__(self, viewer: ViewerModel, selection: Selection) -> None:
        self._dims, self._selection = viewer.dims, selection
        self._views: WeakKeyDictionary[Layer, object] = WeakKeyDictionary()
        viewer.layers.events.connect(self._on_layer_event)
        viewer.layers.events.removed.connect(self._on_removal)
        for events in viewer.dims.events, viewer.scene.camera.events:
            events.connect(self._on_move)

    def _on_move(self) -> None:
        self.moved.emit()

    def _on_layer_event(self, event: Any) -> None:
        layer = event.sources[0]
        if not (isinstance(layer, Layer) and self._selection.includes(layer)):
            return
        if event.type == "paint":
            self.written.emit()
            if layer is self._selection.scribbles:
                self.painted.emit()
        if event.type in _EDIT_EVENTS or (event.type == "set_data" and self._shows_same_slice(layer)):
            self.edited.emit()

    def _on_removal(self, event: Any) -> None:
        if self._selection.includes(event.value):
            self.edited.emit()

    def _shows_same_slice(self, layer: Layer) -> bool:
        view = self._dims.displayed, [self._dims.point[axis] for axis in self._dims.not_displayed]
        before, self._views[layer] = self._views.get(layer, view), view
        return before == view
