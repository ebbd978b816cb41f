"""Small pieces that the panels share."""

from collections.abc import Callable, Iterable
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, PushButton, Select, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy


def button(text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
    """A button that calls `action`."""
    widget = PushButton(text=text, tooltip=tooltip)
    widget.clicked.connect(lambda: action())
    return widget


def row(*widgets: Widget, label: str = "") -> Container[Widget]:
    """Widgets side by side."""
    container = Container(widgets=widgets, layout="horizontal", labels=False, label=label)
    container.margins = (0, 0, 0, 0)
    return container


def form(*widgets: Widget) -> Container[Widget]:
    """Widgets one above another, each behind its label."""
    container: Container[Widget] = Container()
    container.extend(widgets)  # magicgui aligns only the labels of widgets that are added afterwards
    container.margins = (0, 0, 0, 0)
    return container


def plain_text() -> Label:
    """A label that wraps, and never reads a layer's name as markup."""
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def shrinkable(box: ComboBox) -> ComboBox:
    """Keep a long entry from widening the dock."""
    box.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box


def offer(widget: ComboBox | Select, choices: Iterable[tuple[str, Any]], value: Any) -> None:
    """Show `choices` and `value` without reporting a change."""
    entries = list(choices)
    with widget.changed.blocked():
        if widget.choices != tuple(data for _, data in entries):
            widget.choices = ()  # magicgui would add new entries at the end, out of order
        widget.choices = lambda _: entries  # a plain list would be lost when magicgui resets the choices
        widget.value = value
