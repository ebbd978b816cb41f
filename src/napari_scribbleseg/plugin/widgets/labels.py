"""The label list: a brush for each label, what its strokes mean, and which one is the background."""

from functools import partial
from itertools import count

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Labels
from qtpy.QtGui import QColor, QIcon, QPixmap

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.outputs import color_of
from napari_scribbleseg.plugin.roles import background_of
from napari_scribbleseg.plugin.widgets.parts import button, offer, plain_text, row, shrinkable

_MEANINGS = {"object": "this object", "alike": "all that look like this"}
_MOST_ROWS = 64
_SWATCH_SIZE = 14
_BRUSH_WIDTH = 86


class LabelRow(Container[Widget]):
    """One label's brush and meaning."""

    def __init__(self, controller: Controller, label: int) -> None:
        self._controller = controller
        self.label_id = label
        self.brush = button(str(label), "Paint with this label.", partial(controller.paint_with, label))
        self.brush.native.setCheckable(True)
        self.brush.native.setFixedWidth(_BRUSH_WIDTH)
        self.brush.native.setStyleSheet("text-align: left")
        self.meaning = shrinkable(
            ComboBox(
                tooltip="Whether these strokes mark only the objects that they touch, such as an organ, or are "
                "examples of many that look alike, such as nuclei. Auto infers it from the strokes."
            )
        )
        super().__init__(widgets=[self.brush, self.meaning], layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        self.meaning.changed.connect(lambda meaning: controller.set_meaning(label, meaning))

    def render_state(self, scribbles: Labels) -> None:
        """Show the label's colour, and the meaning that was chosen or inferred."""
        controller, label = self._controller, self.label_id
        swatch = QPixmap(_SWATCH_SIZE, _SWATCH_SIZE)
        swatch.fill(QColor.fromRgbF(*color_of(scribbles, label)))
        self.brush.native.setIcon(QIcon(swatch))
        self.brush.native.setChecked(label == scribbles.selected_label)
        inferred = controller.inferred_meanings.get(label)
        automatic = "Auto" if inferred is None else f"Auto: {_MEANINGS[inferred]}"
        choices = [(automatic, None), *((text.capitalize(), meaning) for meaning, text in _MEANINGS.items())]
        offer(self.meaning, choices, controller.meanings.get(label))
        self.meaning.enabled = controller.settings.model != "paper"


class LabelsPanel(Container[Widget]):
    """A row for each label in use. Rows outlast their strokes, which every Keep clears."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._scribbles: Labels | None = None
        self._in_use: set[int] = set()
        self.rows: Container[LabelRow] = Container(labels=False)
        self.rows.margins = (0, 0, 0, 0)
        self._overflow = plain_text()
        self.add_button = button("Add label", "Paint with the next free label.", self._add_label)
        self.background = shrinkable(
            ComboBox(tooltip="Preview leaves this label clear. Keep leaves it out, and numbers the classes from 1.")
        )
        super().__init__(widgets=[self.rows, self._overflow, row(self.add_button, self.background)], labels=False)
        self.add_button.native.setFixedWidth(_BRUSH_WIDTH)
        self.background.changed.connect(controller.set_background)

    def render_state(self) -> None:
        """Show the labels of the chosen scribbles layer."""
        scribbles = self._controller.selection.scribbles
        self.visible = scribbles is not None
        if scribbles is None:
            return
        self._note_labels_in_use(scribbles)
        labels = sorted({*self._in_use, background_of(scribbles) or 0, int(scribbles.selected_label)} - {0})
        shown = labels[:_MOST_ROWS]
        if shown != [label_row.label_id for label_row in self.rows]:
            self._rebuild_rows(shown)
        for label_row in self.rows:
            label_row.render_state(scribbles)
        self._overflow.value = f"and {len(labels) - len(shown):,} more labels"
        self._overflow.visible = len(labels) > len(shown)
        choices = [(f"Background is {label}", label) for label in labels]
        offer(self.background, [*choices, ("No background", None)], background_of(scribbles))

    def _note_labels_in_use(self, scribbles: Labels) -> None:
        if scribbles is not self._scribbles:
            self._scribbles, self._in_use = scribbles, set()
        self._in_use.update(self._controller.painted)
        if len(self._in_use) < 2:
            self._in_use.update((1, 2))

    def _rebuild_rows(self, labels: list[int]) -> None:
        """Reuse the rows that stay, since a click on one of them may be what led here."""
        old = {label_row.label_id: label_row for label_row in self.rows}
        for label in old.keys() - set(labels):
            self.rows.remove(old[label])
        for index, label in enumerate(labels):
            if label not in old:
                self.rows.insert(index, LabelRow(self._controller, label))

    def _add_label(self) -> None:
        taken = self._in_use | {label_row.label_id for label_row in self.rows}
        label = next(label for label in count(1) if label not in taken)
        self._in_use.add(label)
        self._controller.paint_with(label)
