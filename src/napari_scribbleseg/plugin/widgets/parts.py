"""Small pieces that the panels share."""

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from magicgui.widgets import ComboBox, Container, Label, PushButton, Select, Widget
from magicgui.widgets.bases import ValueWidget
from napari.layers import Labels
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QSizePolicy, QWidget

from napari_scribbleseg.plugin.colors import color_of

ERROR_COLOR = "#f2555a"
_SWATCH_SIZE = 14
_offered: WeakKeyDictionary[Widget, list[tuple[str, Any]]] = WeakKeyDictionary()


class WheelGuard(QObject):
    """Lets the mouse wheel scroll past boxes, where Qt would change the value of whichever slid under it."""

    def protect(self, parent: QWidget) -> None:
        """Guard the boxes that `parent` holds now."""
        for box in (*parent.findChildren(QComboBox), *parent.findChildren(QAbstractSpinBox)):
            box.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:  # noqa: N802
        """Pass wheel events on to the box's parent."""
        if event is None or event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True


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


def wrapping_text(text_format: Qt.TextFormat = Qt.TextFormat.PlainText) -> Label:
    """A label that wraps. It never guesses its format, so it reads no layer's name as markup."""
    label = Label()
    label.native.setTextFormat(text_format)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def qt_color(scribbles: Labels, label: int) -> QColor:
    """The colour of a label's strokes."""
    return QColor.fromRgbF(*color_of(scribbles, label))


def swatch(scribbles: Labels, label: int) -> QIcon:
    """A square in that colour."""
    square = QPixmap(_SWATCH_SIZE, _SWATCH_SIZE)
    square.fill(qt_color(scribbles, label))
    return QIcon(square)


def shrinkable(box: ComboBox) -> ComboBox:
    """Keep a long entry from widening the dock."""
    box.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box


def show(widget: ValueWidget[Any], value: Any) -> None:
    """Show `value` without reporting a change."""
    if widget.value != value:
        with widget.changed.blocked():
            widget.value = value


def offer(widget: ComboBox | Select, choices: Iterable[tuple[str, Any]], value: Any) -> None:
    """Show `choices` and `value` without reporting a change."""
    entries = list(choices)
    if entries == _offered.get(widget):
        show(widget, value)
        return
    _offered[widget] = entries
    with widget.changed.blocked():
        if widget.choices != tuple(data for _, data in entries):
            widget.choices = ()  # magicgui would add new entries at the end, out of order
        widget.choices = lambda _: entries  # a plain list would be lost when magicgui resets the choices
        widget.value = value
