"""The changes that Undo can take back."""

from typing import Any

from napari.components import LayerList

from napari_scribbleseg.plugin.changes import Change, Reopened
from napari_scribbleseg.plugin.selection import Selection

_MOST_UNDOS = 100


class History:
    """A change is forgotten when one of its layers is removed. An open object goes back when its layers are left."""

    def __init__(self, layers: LayerList, selection: Selection) -> None:
        self._layers, self._selection = layers, selection
        self._changes: list[Change] = []
        layers.events.removing.connect(self._forget)
        selection.changed.connect(self._put_back_if_left)

    @property
    def can_undo(self) -> bool:
        """Whether there is a change to take back."""
        return bool(self._changes) and self._changes[-1].fits

    @property
    def reopened(self) -> Reopened | None:
        """The object that the last change took out of the chosen layers, which the next Keep puts back."""
        if self.can_undo and all(map(self._selection.includes, self._changes[-1].layers)):
            return self._changes[-1].reopened
        return None

    def require_none_open(self) -> None:
        """Refuse another change while an object waits to go back into Kept."""
        if reopened := self.reopened:
            raise ValueError(f"Object {reopened.label} is still open. Press Keep or Undo first.")

    def apply(self, change: Change) -> None:
        """Carry out a change, and remember it."""
        if not change.fits:
            raise ValueError("A layer has changed its shape meanwhile, so nothing was written. Try again.")
        change.apply()
        self._changes = [*self._changes, change][-_MOST_UNDOS:]

    def undo(self) -> Change:
        """Take back the last change, and return it."""
        change = self._changes.pop()
        change.revert()
        return change

    @property
    def _is_open(self) -> bool:
        return self.can_undo and self._changes[-1].reopened is not None

    def _put_back_if_left(self) -> None:
        if self._is_open and self.reopened is None:
            self.undo()

    def _forget(self, event: Any) -> None:
        layer = self._layers[event.index]
        if self._is_open and layer in self._changes[-1].layers:
            self.undo()
        self._changes = [change for change in self._changes if layer not in change.layers]
