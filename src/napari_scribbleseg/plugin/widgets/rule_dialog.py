"""The dialog that states a new rule, or edits one."""

from collections.abc import Sequence
from typing import Any

from magicgui.widgets import ComboBox, FloatSpinBox
from napari.layers import Labels
from qtpy.QtWidgets import QWidget

from napari_scribbleseg.io.statements import Bundle, EnclosedBy, InOrder, NeverTouches, Statement, StaysAway, Strength
from napari_scribbleseg.plugin.widgets.form_dialog import FormDialog, distance_box
from napari_scribbleseg.plugin.widgets.label_choosers import LabelBox, LabelOrder
from napari_scribbleseg.plugin.wording import Wording

STRENGTH_TOOLTIP = "A hard rule must hold. A soft one gives way where the image speaks clearly against it."
_KINDS = {
    "never touches": NeverTouches,
    "stays at least … from": StaysAway,
    "is enclosed by": EnclosedBy,
    "in this order along …": InOrder,
}


def strength_choices(statement: Statement) -> list[tuple[str, Strength]]:
    """Entries for a box of strengths. A price list cannot be hard, which would forbid what is merely rare."""
    is_price_list = isinstance(statement, Bundle) and statement.is_price_list
    return [(each.capitalize(), each) for each in Strength if not (is_price_list and each is Strength.HARD)]


class RuleDialog(FormDialog[Statement]):
    """Shows a control for each field of the chosen kind of statement. Of a bundle, only the strength can change."""

    def __init__(
        self, parent: QWidget, old: Statement | None, labels: Sequence[int], scribbles: Labels, wording: Wording
    ) -> None:
        self._wording = wording
        self._start = start = old or NeverTouches(label=labels[-1], other=labels[0])
        fields: dict[str, Any] = {"label": labels[-1], "other": labels[0], "labels": labels} | dict(start)
        axes = wording.axes
        direction = fields.get("direction", next(iter(axes)))
        axes.setdefault(direction, str(direction))
        kinds = [("bundle", Bundle)] if isinstance(start, Bundle) else list(_KINDS.items())
        self.controls: dict[str, Any] = {
            "label": LabelBox("Label", labels, fields["label"], scribbles),
            "kind": ComboBox(label="Rule", choices=kinds, value=type(start)),
            "distance": distance_box("Distance", wording, fields.get("distance")),
            "other": LabelBox("Other label", labels, fields["other"], scribbles),
            "direction": ComboBox(label="Axis", choices=[(name, step) for step, name in axes.items()], value=direction),
            "labels": LabelOrder("Order", labels, fields["labels"], scribbles),
            "thickness": distance_box("Least thickness", wording, fields.get("thickness") or 0, "none"),
            "strength": ComboBox(
                label="Strength", choices=strength_choices(start), value=start.strength, tooltip=STRENGTH_TOOLTIP
            ),
            "weight": FloatSpinBox(
                label="Weight",
                value=min(max(start.weight, 0.01), 1000),
                min=0.01,
                max=1000,
                tooltip="The higher, the clearer the image must be to break the rule.",
            ),
        }
        self._shown_at_first = self._values()
        super().__init__(parent, "Edit rule" if old else "Add rule", self.controls.values())

    def read(self) -> Statement:
        """The statement that the controls make."""
        kind = self.controls["kind"].value
        values = self._values()
        # A box rounds its number, which must not change unless the user changes it.
        fields = values | {name: old for name, old in self._start if values.get(name) == self._shown_at_first.get(name)}
        statement: Statement = kind(**{name: fields[name] for name in kind.model_fields if name != "kind"})
        return statement

    def describe(self, value: Statement) -> str:
        """The sentence that the table will show."""
        hint = "\nDrag the labels into order, and untick those that it does not concern."
        return self._wording.sentence(value) + (hint if isinstance(value, InOrder) else "")

    def render_state(self) -> None:
        """Show only the controls that matter."""
        kind = self.controls["kind"].value
        hidden = {"kind": kind is Bundle, "weight": self.controls["strength"].value != Strength.SOFT}
        for name, control in self.controls.items():
            self._form.setRowVisible(control.native, name in kind.model_fields and not hidden.get(name))
        super().render_state()

    def _values(self) -> dict[str, Any]:
        values = {name: control.value for name, control in self.controls.items()}
        return values | {"thickness": values["thickness"] or None}
