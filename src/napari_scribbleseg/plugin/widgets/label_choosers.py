"""Controls that choose among the labels, by name and colour."""

from collections.abc import Sequence

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.widgets.parts import swatch

_ID = Qt.ItemDataRole.UserRole


class LabelBox(ComboBox):
    """Chooses one label."""

    def __init__(self, title: str, labels: Sequence[int], chosen: int, scribbles: Labels) -> None:
        legend = Legend.of(scribbles)
        super().__init__(label=title, choices=[(legend.name(label), label) for label in labels], value=chosen)
        for index, label in enumerate(labels):
            self.native.setItemIcon(index, swatch(scribbles, label))


class LabelOrder(Container[Widget]):
    """Chooses some labels by ticking them, and their order by dragging."""

    def __init__(self, title: str, labels: Sequence[int], chosen: Sequence[int], scribbles: Labels) -> None:
        super().__init__(label=title, labels=False)
        self.margins = (0, 0, 0, 0)
        self.list = QListWidget()
        self.list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.native.layout().addWidget(self.list)
        self._items: list[QListWidgetItem] = []
        for label in dict.fromkeys([*chosen, *labels]):
            item = QListWidgetItem(swatch(scribbles, label), Legend.of(scribbles).name(label), self.list)
            item.setData(_ID, label)
            item.setCheckState(Qt.CheckState.Checked if label in chosen else Qt.CheckState.Unchecked)
            self._items.append(item)
        model = self.list.model()
        assert model is not None
        for signal in (model.rowsMoved, model.dataChanged):
            signal.connect(lambda: self.changed.emit(self))

    @property
    def value(self) -> list[int]:
        """The ticked labels, from the top."""
        ticked = [item for item in self._items if item.checkState() == Qt.CheckState.Checked]
        return [item.data(_ID) for item in sorted(ticked, key=self.list.row)]
