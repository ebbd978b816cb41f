"""The table of rules, and the buttons that add, learn, load and save them."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from pathlib import Path

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_scribbleseg.io.statements import Statement, Strength
from napari_scribbleseg.plugin.breaches import Breach
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.widgets.labels import LabelsPanel
from napari_scribbleseg.plugin.widgets.learn_dialog import LearnDialog
from napari_scribbleseg.plugin.widgets.parts import ERROR_COLOR, button, offer, qt_color, row, wrapping_text
from napari_scribbleseg.plugin.widgets.rule_dialog import STRENGTH_TOOLTIP, RuleDialog, strength_choices
from napari_scribbleseg.plugin.wording import Wording, counted

_STRENGTH_WIDTH = 74
_ICON_WIDTH = 24
_FILE_TYPES = "Rules (*.json);;All files (*)"


class RuleRow(Container[Widget]):
    """One rule: its strength, its sentence, and under that whether it waits or is broken."""

    statement: Statement

    def __init__(self, controller: Controller, tools: Tools, edit: Callable[[Statement], None]) -> None:
        self._controller, self._tools = controller, tools
        self._editor = editor = LegendEditor(controller)
        self.strength = ComboBox(tooltip=STRENGTH_TOOLTIP)
        self.strength.native.setFixedWidth(_STRENGTH_WIDTH)
        self.sentence = wrapping_text(Qt.TextFormat.RichText)
        self.edit_button = button("✎", "Edit this rule.", lambda: edit(self.statement))
        self.remove_button = button("✕", "Remove this rule.", lambda: editor.remove_rule(self.statement))
        for icon in (self.edit_button, self.remove_button):
            icon.native.setFixedWidth(_ICON_WIDTH)
        widgets = [self.strength, self.sentence, self.edit_button, self.remove_button]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        self.strength.changed.connect(self._set_strength)
        self.sentence.native.linkActivated.connect(self._look_at_breach)

    def render_state(self, statement: Statement, wording: Wording, scribbles: Labels) -> None:
        """Show `statement`, with each name behind its colour."""
        self.statement = statement
        offer(self.strength, strength_choices(statement), statement.strength)
        sentence = "".join(
            f'<font color="{qt_color(scribbles, part).name()}">■</font>&nbsp;<b>{escape(wording.legend.name(part))}</b>'
            if isinstance(part, int)
            else escape(part)
            for part in wording.parts(statement)
        )
        if statement.strength is Strength.OFF:
            self.sentence.value = f"<s>{sentence}</s>"
        else:
            self.sentence.value = "<br>".join([sentence, *self._notes(wording)])

    @property
    def _breach(self) -> Breach | None:
        return next((breach for breach in self._controller.breaches if breach.statement == self.statement), None)

    def _notes(self, wording: Wording) -> Iterator[str]:
        if missing := sorted(self.statement.mentions - set(self._controller.painted)):
            yield f"<i>Waiting for strokes of {escape(wording.names(missing))}</i>"
        if breach := self._breach:
            yield f'<a href="#" style="color: {ERROR_COLOR}">Broken at {counted(breach.pixels, "pixel")}: show</a>'

    def _set_strength(self, strength: Strength) -> None:
        self._editor.replace_rule(self.statement, self.statement.changed(strength=strength))

    def _look_at_breach(self) -> None:
        if breach := self._breach:
            self._tools.look_at(breach)


class RulesPanel(Container[Widget]):
    """A row for each rule of the chosen scribbles."""

    def __init__(self, controller: Controller, tools: Tools, labels_panel: LabelsPanel) -> None:
        self._controller, self._tools, self._labels_panel = controller, tools, labels_panel
        self._editor = LegendEditor(controller)
        self._path = Path("rules.json")
        self.rows: Container[RuleRow] = Container(labels=False)
        self.rows.margins = (0, 0, 0, 0)
        self.add_button = button("Add rule", "State which labels may lie near which.", self._edit)
        self.learn_button = button("Learn", "Learn soft rules from a finished segmentation.", self._learn)
        self.load_button = button("Load", "Add the rules and label names of a file.", self._load_file)
        self.save_button = button("Save", "Save the rules and label names to a file.", self._save_file)
        buttons = row(self.add_button, self.learn_button, self.load_button, self.save_button)
        super().__init__(widgets=[self.rows, buttons], labels=False)

    def render_state(self) -> None:
        """Show the rules as they are now."""
        selection = self._controller.selection
        self.visible = selection.scribbles is not None and bool(selection.images)
        if selection.scribbles is None or not selection.images:
            return
        statements, wording = selection.legend.statements, selection.wording
        while len(self.rows) > len(statements):
            self.rows.pop()
        while len(self.rows) < len(statements):
            self.rows.append(RuleRow(self._controller, self._tools, self._edit))
        for rule_row, statement in zip(self.rows, statements, strict=True):
            rule_row.render_state(statement, wording, selection.scribbles)
        self.rows.visible = self.save_button.enabled = bool(statements)

    def _edit(self, old: Statement | None = None) -> None:
        editor, selection = self._editor, self._controller.selection
        dialog = RuleDialog(
            self.native, old, self._labels_panel.label_ids, selection.require_scribbles(), selection.wording
        )
        dialog.submit_to(editor.add_rule if old is None else partial(editor.replace_rule, old))

    def _learn(self) -> None:
        selection = self._controller.selection
        dialog = LearnDialog(self.native, selection.example_choices, selection.wording)
        dialog.submit_to(self._editor.learn_rules)

    def _load_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self.native, "Load rules", str(self._path.parent), _FILE_TYPES)
        if name:
            self._path = Path(name)
            self._editor.load_rules(self._path)

    def _save_file(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self.native, "Save rules", str(self._path), _FILE_TYPES)
        if name:
            self._path = Path(name)
            self._editor.save_rules(self._path, self._labels_panel.label_ids)
