"""The label list: a brush and a name for each label, what its strokes mean, and which one is the background."""

from bisect import bisect_left
from functools import partial
from itertools import count

from magicgui.widgets import ComboBox, Container, LineEdit, Widget
from napari.layers import Labels
from qtpy.QtWidgets import QColorDialog

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.widgets.parts import button, offer, qt_color, row, shrinkable, swatch, wrapping_text

_MEANINGS = {"object": "this object", "alike": "all like this"}
_MOST_ROWS = 64
_BRUSH_WIDTH = 36
_COLOR_WIDTH = 24
_MEANING_WIDTH = 160


class LabelRow(Container[Widget]):
    """One label's colour, brush, name and meaning."""

    def __init__(self, controller: Controller, tools: Tools, label: int) -> None:
        self._controller, self._editor = controller, LegendEditor(controller)
        self.label_id = label
        self.brush = button(
            str(label), "Paint with this label. Q and W step through the labels.", partial(tools.paint_with, label)
        )
        self.brush.native.setCheckable(True)
        self.brush.native.setMinimumWidth(_BRUSH_WIDTH)
        self.color_button = button("", "Choose this label's colour.", self._choose_color)
        self.color_button.native.setFixedWidth(_COLOR_WIDTH)
        self.name_box = LineEdit(tooltip="What rules call this label.")
        self.name_box.native.setPlaceholderText("name")
        self.meaning = ComboBox(
            tooltip="Whether these strokes mark only the objects that they touch, such as an organ, or are "
            "examples of many that look alike, such as nuclei. Auto infers it from the strokes."
        )
        self.meaning.native.setFixedWidth(_MEANING_WIDTH)
        widgets: list[Widget] = [self.color_button, self.brush, self.name_box, self.meaning]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        self.name_box.native.editingFinished.connect(self._rename)
        self.meaning.changed.connect(partial(self._editor.set_meaning, label))

    def render_state(self, scribbles: Labels) -> None:
        """Show the label's colour and name, and the meaning that was chosen or inferred."""
        controller, label = self._controller, self.label_id
        legend = controller.selection.legend
        self.color_button.native.setIcon(swatch(scribbles, label))
        self.brush.native.setChecked(label == scribbles.selected_label)
        if not self.name_box.native.isModified():  # or it would wipe out what is being typed
            self.name_box.value = legend.names.get(label, "")
        inferred = controller.inferred_meanings.get(label)
        automatic = "Auto" if inferred is None else f"Auto: {_MEANINGS[inferred]}"
        choices = [(automatic, None), *((text.capitalize(), meaning) for meaning, text in _MEANINGS.items())]
        offer(self.meaning, choices, legend.meanings.get(label))
        self.meaning.enabled = controller.settings.model != "paper"

    def _choose_color(self) -> None:
        now = qt_color(self._controller.selection.require_scribbles(), self.label_id)
        if (color := QColorDialog.getColor(now, self.native, f"The colour of label {self.label_id}")).isValid():
            self._editor.set_color(self.label_id, color.name())

    def _rename(self) -> None:
        if self.name_box.native.isModified():
            self.name_box.native.setModified(False)
            self._editor.rename(self.label_id, self.name_box.value)


class LabelsPanel(Container[Widget]):
    """A row for each label in use. Rows outlast their strokes, which every Keep clears."""

    def __init__(self, controller: Controller, tools: Tools) -> None:
        self._controller, self._tools, self._editor = controller, tools, LegendEditor(controller)
        self._scribbles: Labels | None = None
        self._in_use: set[int] = set()
        self.label_ids: list[int] = []
        self.rows: Container[LabelRow] = Container(labels=False)
        self.rows.margins = (0, 0, 0, 0)
        self._overflow = wrapping_text()
        self.add_button = button("Add label", "Paint with the next free label.", self._add_label)
        self.background = shrinkable(
            ComboBox(tooltip="Preview leaves this label clear. Keep leaves it out, and numbers the classes from 1.")
        )
        super().__init__(widgets=[self.rows, self._overflow, row(self.add_button, self.background)], labels=False)
        self.background.changed.connect(self._editor.set_background)

    def render_state(self) -> None:
        """Show the labels of the chosen scribbles layer."""
        scribbles = self._controller.selection.scribbles
        self.visible = scribbles is not None
        if scribbles is None:
            return
        self._note_labels_in_use(scribbles)
        legend = self._controller.selection.legend
        self.label_ids = labels = sorted({*self._in_use, *legend.labels, int(scribbles.selected_label)} - {0})
        shown = labels[:_MOST_ROWS]
        if shown != [label_row.label_id for label_row in self.rows]:
            self._rebuild_rows(shown)
        for label_row in self.rows:
            label_row.render_state(scribbles)
        self._overflow.value = f"and {len(labels) - len(shown):,} more labels"
        self._overflow.visible = len(labels) > len(shown)
        choices = [(f"Background is {label}", label) for label in labels]
        offer(self.background, [*choices, ("No background", None)], legend.background)

    def step_brush(self, step: int) -> None:
        """Paint with the label that is `step` rows on from the present one, round and round."""
        if self._scribbles is not None and self.label_ids:
            place = bisect_left(self.label_ids, self._scribbles.selected_label)
            self._tools.paint_with(self.label_ids[(place + step) % len(self.label_ids)])

    def _note_labels_in_use(self, scribbles: Labels) -> None:
        if scribbles is not self._scribbles:
            self._scribbles, self._in_use = scribbles, set()
        if (latest := self._controller.latest) and not latest.looks_finished:
            self._in_use.update(latest.snapshot.painted)
        if len(self._in_use | self._controller.selection.legend.labels) < 2:
            self._in_use.update((1, 2))

    def _rebuild_rows(self, labels: list[int]) -> None:
        """Reuse the rows that stay, since a click on one of them may be what led here."""
        old = {label_row.label_id: label_row for label_row in self.rows}
        for label in old.keys() - set(labels):
            self.rows.remove(old[label])
        for index, label in enumerate(labels):
            if label not in old:
                self.rows.insert(index, LabelRow(self._controller, self._tools, label))

    def _add_label(self) -> None:
        taken = set(self.label_ids)
        label = next(label for label in count(1) if label not in taken)
        self._in_use.add(label)
        self._tools.paint_with(label)
