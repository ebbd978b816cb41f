"""A dialog that turns its controls into one value."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from magicgui.widgets import FloatSpinBox
from pydantic import ValidationError
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QVBoxLayout, QWidget

from napari_scribbleseg.io.records import explain
from napari_scribbleseg.plugin.widgets.parts import wrapping_text
from napari_scribbleseg.plugin.wording import Wording

Value = TypeVar("Value")
_WIDTH = 420


class FormDialog(QDialog, Generic[Value]):
    """Describes what OK would give after every change, or says why it cannot be pressed."""

    def __init__(self, parent: QWidget, title: str, controls: Iterable[Any]) -> None:
        super().__init__(parent)
        self._form = QFormLayout()
        for control in controls:
            self._form.addRow(control.label, control.native)
            control.changed.connect(self.render_state)
        self.summary = wrapping_text()
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.ok_button = self._buttons.buttons()[0]
        layout = QVBoxLayout(self)
        layout.addLayout(self._form)
        layout.addWidget(self.summary.native, stretch=1)
        layout.addWidget(self._buttons)
        self.setWindowTitle(title)
        self.setMinimumWidth(_WIDTH)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

    def read(self) -> Value:
        """What the controls say. Raises ValueError, with the way out, if that makes no sense."""
        raise NotImplementedError

    def describe(self, value: Value) -> str:
        """`value` in words."""
        raise NotImplementedError

    def render_state(self) -> None:
        """Follow a change to the controls."""
        try:
            self.summary.value = self.describe(self.read())
            self.ok_button.setEnabled(True)
        except ValueError as error:
            self.summary.value = explain(error) if isinstance(error, ValidationError) else str(error)
            self.ok_button.setEnabled(False)
        self.adjustSize()

    def submit_to(self, receive: Callable[[Value], object]) -> None:
        """Open the dialog and return at once. OK calls `receive`."""
        self.accepted.connect(lambda: receive(self.read()))
        self.render_state()
        self.open()


def distance_box(title: str, wording: Wording, distance: float | None, zero_means: str = "") -> FloatSpinBox:
    """A distance in the image's unit, from one pixel up or, if 0 means something, from 0. None is five pixels."""
    pixel = min(wording.grid.spacing)
    decimals = max(0, 2 - math.floor(math.log10(pixel)))
    least = 0 if zero_means else math.ceil(round(pixel * 10**decimals, 6)) / 10**decimals
    box = FloatSpinBox(label=title, step=pixel)
    box.native.setDecimals(decimals)
    box.native.setRange(least, 10_000 * pixel)
    box.native.setSpecialValueText(zero_means)
    box.native.setSuffix(f" {wording.unit}")
    box.native.setValue(5 * pixel if distance is None else distance)
    return box
