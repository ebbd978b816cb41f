"""The changes that the user can make to the legend of the chosen scribbles."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_scribbleseg.io.rules_file import RulesFile
from napari_scribbleseg.io.statements import Statement
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.colors import class_colormap, set_colors
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.learning import Lesson
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import KeepAs, Numbering
from napari_scribbleseg.solver.settings import Meaning


class LegendEditor:
    """Each method stores a whole new legend or, after an error, nothing."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._selection, self._editing = controller, controller.selection, controller.editing

    def rename(self, label: int, name: str) -> None:
        """Name a label. A blank name removes the old one."""
        with self._editing():
            self._store(self._legend.named(label, name))

    def set_color(self, label: int, color: str) -> None:
        """Draw a label in `color`, given as "#rrggbb": its strokes, Preview and its kept class."""
        with self._editing():
            scribbles, kept = self._selection.require_scribbles(), self._selection.kept
            set_colors(scribbles, {label: color})
            if kept is not None and Numbering.of(kept) == Numbering(KeepAs.CLASSES, self._legend.background):
                kept.colormap = class_colormap(scribbles, self._legend.background)

    def set_background(self, label: int | None) -> None:
        """Mark the label that Keep leaves out. With None, it keeps them all."""
        with self._editing():
            self._store(replace(self._legend, background=label))

    def set_meaning(self, label: int, meaning: Meaning | None) -> None:
        """Overrule what the strokes of `label` mean. With None, the solver infers it."""
        with self._editing():
            meanings = {**self._legend.meanings, label: meaning}
            self._store(replace(self._legend, meanings={key: value for key, value in meanings.items() if value}))

    def add_rule(self, statement: Statement) -> None:
        """Put a rule at the end of the table, unless it is there already."""
        with self._editing():
            self._store(self._legend, [*self._legend.statements, statement])

    def replace_rule(self, old: Statement, new: Statement) -> None:
        """Put one rule in the place of another."""
        with self._editing():
            self._store(self._legend, [new if other == old else other for other in self._legend.statements])

    def remove_rule(self, statement: Statement) -> None:
        """Take a rule out of the table."""
        with self._editing():
            self._store(self._legend, [other for other in self._legend.statements if other != statement])

    def learn_rules(self, lesson: Lesson) -> None:
        """Add the rules that an example segmentation teaches, as one row."""
        with self._controller.action():
            learn = partial(lesson.learn, self._legend.background, self._grid.unit)
            self._controller.chores.start("Learning rules.", learn, self.add_rule)

    def load_rules(self, path: Path) -> None:
        """Add a file's rules and names to those that are there."""
        with self._editing():
            file, legend = RulesFile.read(path).in_unit(str(self._grid.unit)), self._legend
            for label, name in file.labels.items():
                legend = _adopt_name(legend, label, name)
            self._store(legend, [*legend.statements, *file.rules])
            self._controller.notify(guidance.loaded(len(file.rules), path))

    def save_rules(self, path: Path, labels: Iterable[int]) -> None:
        """Write the rules to a file, with the names of `labels`."""
        with self._editing():
            legend = self._legend
            names = {label: legend.names.get(label, "") for label in sorted({*labels, *legend.labels})}
            fields = {"unit": str(self._grid.unit), "labels": names, "rules": legend.statements}
            RulesFile.model_validate(fields).write(path)
            self._controller.notify(guidance.saved(len(legend.statements), path))

    @property
    def _legend(self) -> Legend:
        return self._selection.legend

    @property
    def _grid(self) -> Grid:
        return Grid.of(self._selection.require_image())

    def _store(self, legend: Legend, statements: Iterable[Statement] | None = None) -> None:
        if statements is not None:
            legend = replace(legend, statements=tuple(dict.fromkeys(statements)))
        self._selection.require_scribbles().metadata.update(legend.metadata)


def _adopt_name(legend: Legend, label: int, name: str) -> Legend:
    """Refuse a name that shows that the file numbers its labels in another way."""
    if not name.strip():
        return legend
    renamed = legend.named(label, name)
    if label in legend.names and legend.name(label).casefold() != renamed.name(label).casefold():
        raise ValueError(
            f"Label {label} is '{name}' in the file but '{legend.name(label)}' here. If they are the same, "
            "clear the name here and load again. If not, change the numbers in the file."
        )
    return legend if label in legend.names else renamed
