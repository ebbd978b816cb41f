"""Carries out each Keep in the viewer, and remembers it for Undo."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels

from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.keeping import Keep, KeepAs
from napari_scribbleseg.plugin.outputs import new_kept, selection_unchanged
from napari_scribbleseg.plugin.selection import Selection

_MOST_UNDOS = 100


class Keeper:
    """The Keeps that can be taken back. One is forgotten when either of its layers is removed."""

    def __init__(self, viewer: ViewerModel, selection: Selection) -> None:
        self._viewer, self._selection = viewer, selection
        self._history: list[Keep] = []
        viewer.layers.events.removed.connect(self._forget)

    @property
    def can_undo(self) -> bool:
        """Whether there is a Keep to take back."""
        return bool(self._history) and self._history[-1].is_revertible

    def keep(self, preview: Labels, keep_as: KeepAs) -> Keep:
        """Move the foreground of `preview` into the chosen layer, or into a new one under it."""
        selection, layers = self._selection, self._viewer.layers
        kept = selection.kept or new_kept(Grid.of(preview), selection.legend.background)
        keep = Keep(preview.data, selection.require_scribbles(), kept, keep_as)
        if kept not in layers:
            with selection_unchanged(self._viewer):
                layers.insert(layers.index(preview), kept)
        keep.apply()
        self._history = [*self._history, keep][-_MOST_UNDOS:]
        selection.choose_kept(kept)
        return keep

    def undo(self) -> Keep:
        """Take back the last Keep, and return it."""
        keep = self._history.pop()
        keep.revert()
        return keep

    def _forget(self, event: Any) -> None:
        self._history = [keep for keep in self._history if event.value not in keep.layers]
