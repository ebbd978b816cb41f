"""The buttons that clean up, measure and export Kept, and their dialogs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, Container, FloatSpinBox, Widget
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDialog, QFileDialog, QMessageBox, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_scribbleseg.io.exports import WRITABLE_SUFFIXES
from napari_scribbleseg.io.table import Table
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.finishing import CleanUp, Finisher
from napari_scribbleseg.plugin.placing import geometry_of
from napari_scribbleseg.plugin.widgets.files import FileChooser
from napari_scribbleseg.plugin.widgets.form_dialog import FormDialog
from napari_scribbleseg.plugin.widgets.parts import button, wrapping_text
from napari_scribbleseg.plugin.wording import counted

_LABEL_TYPES = {"TIFF (*.tif *.tiff)": ".tif", "NIfTI (*.nii.gz *.nii)": ".nii.gz", "NRRD (*.nrrd)": ".nrrd"}
_TABLE_SIZE = (760, 420)
_Answer = QMessageBox.StandardButton


class CleanUpDialog(FormDialog[CleanUp]):
    """Which steps to take."""

    def __init__(self, parent: QWidget, size_unit: str) -> None:
        self.fill = CheckBox(text="Fill holes", label="")
        self.split = CheckBox(text="Split touching objects", label="")
        self.drop = CheckBox(text="Drop specks", label="", value=True)
        self.smallest = FloatSpinBox(label="Specks are below", max=1e12, step=1)
        self.smallest.native.setDecimals(3)
        self.smallest.native.setSpecialValueText("a twentieth of a typical piece")
        self.smallest.native.setSuffix(f" {size_unit}")
        super().__init__(parent, "Clean up", [self.fill, self.split, self.drop, self.smallest])

    def read(self) -> CleanUp:
        """The steps that are ticked."""
        if not (self.fill.value or self.split.value or self.drop.value):
            raise ValueError("Tick at least one step.")
        return CleanUp(self.fill.value, self.split.value, self.drop.value, self.smallest.value or None)

    def describe(self, value: CleanUp) -> str:
        """What becomes of the numbers."""
        return "Each object gets its own number, so classes become objects." if value.splits else "No number changes."


class TableDialog(QDialog):
    """The measurements, and the button that saves them."""

    def __init__(self, parent: QWidget, table: Table, save: Callable[[], object]) -> None:
        super().__init__(parent)
        cells = QTableWidget(len(table["label"]), len(table))
        cells.setHorizontalHeaderLabels(list(table))
        cells.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        for column, values in enumerate(table.values()):
            for row, value in enumerate(values):
                cells.setItem(row, column, QTableWidgetItem(f"{value:.6g}" if isinstance(value, float) else str(value)))
        cells.resizeColumnsToContents()
        self.count = wrapping_text()
        self.count.value = counted(len(table["label"]), "row")
        self.save_button = button("Save as CSV", "Write this table to a file.", save)
        layout = QVBoxLayout(self)
        for widget in self.count.native, cells, self.save_button.native:
            layout.addWidget(widget)
        self.setWindowTitle("Measurements")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(*_TABLE_SIZE)


class FinishingPanel(Container[Widget]):
    """Each button reads Kept, and first offers to keep a pending Preview."""

    def __init__(self, controller: Controller, chooser: FileChooser) -> None:
        self._controller, self._finisher, self._chooser = controller, Finisher(controller), chooser
        self.clean_up_button, self.measure_button, self.export_button, self.case_button = widgets = [
            button(text, tooltip, partial(self._after_keeping, action))
            for text, tooltip, action in [
                ("Clean up", "Fill holes, split touching objects and drop specks in Kept.", self._clean_up),
                ("Measure", "Count and measure what is kept, and save it as CSV.", self._measure),
                ("Export", "Write Kept as TIFF, NIfTI or NRRD, with the image's geometry.", self._export),
                ("nnU-Net", "Add the image and Kept to an nnU-Net dataset.", self._export_case),
            ]
        ]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)

    def render_state(self) -> None:
        """Offer the buttons once there is something for them to read."""
        self.enabled = self._controller.selection.kept is not None or self._finisher.has_pending_preview

    def _after_keeping(self, action: Callable[[], None]) -> None:
        if self._finisher.has_pending_preview:
            answers = _Answer.Yes | _Answer.Cancel
            if self._controller.selection.kept is not None:
                answers |= _Answer.No
            question = "Preview is not in Kept yet. Keep it first?"
            answer = QMessageBox.question(self.native, "Keep Preview", question, answers, _Answer.Yes)
            if answer == _Answer.Yes:
                self._controller.keep(then=lambda: QTimer.singleShot(0, action))
            if answer != _Answer.No:
                return
        action()

    def _clean_up(self) -> None:
        selection = self._controller.selection
        power = "³" if "Z" in geometry_of(selection.require_image()).axes else "²"
        CleanUpDialog(self.native, selection.wording.unit + power).submit_to(self._finisher.clean_up)

    def _measure(self) -> None:
        self._finisher.measure(lambda table: TableDialog(self.native, table, partial(self._save_table, table)).show())

    def _save_table(self, table: Table) -> None:
        if path := self._chooser.to_save("Save the measurements", "_measurements", {"CSV (*.csv)": ".csv"}):
            self._finisher.save_table(table, path)

    def _export(self) -> None:
        is_scan = geometry_of(self._controller.selection.require_image()).placement is not None
        types = dict(sorted(_LABEL_TYPES.items())) if is_scan else _LABEL_TYPES
        if path := self._chooser.to_save("Export the labels", "_labels", types, WRITABLE_SUFFIXES):
            self._finisher.export(path)

    def _export_case(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "The dataset's folder", str(self._chooser.folder)):
            number = 1
            while (Path(folder) / "labelsTr" / f"case_{number:03}.nii.gz").exists():
                number += 1
            self._finisher.export_case(Path(folder), f"case_{number:03}")
