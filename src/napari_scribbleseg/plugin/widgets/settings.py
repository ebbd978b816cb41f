"""Controls for the settings, made from the fields of `Settings`, and for the device and the maps."""

import math
from dataclasses import Field, fields, replace
from typing import Any, get_args, get_type_hints

from magicgui.widgets import CheckBox, ComboBox, Container, Widget, create_widget
from magicgui.widgets.bases import ValueWidget
from qtpy.QtCore import Qt

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.request import Device
from napari_scribbleseg.plugin.widgets.parts import form, row, show, wrapping_text
from napari_scribbleseg.plugin.worker import Map
from napari_scribbleseg.solver import Settings

# The label list edits the meanings.
_FIELDS = [field for field in fields(Settings) if field.name != "meanings"]
_MAP_TOOLTIPS = {
    Map.PROBABILITIES: "Add a layer for each label with its probability.",
    Map.UNCERTAINTY: "Add a layer that is yellow where the result is unsure (H).",
}


class SettingsPanel(Container[Widget]):
    """The everyday settings, with the advanced ones folded away."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.controls = {field.name: _control(field) for field in _FIELDS}
        self.maps = {name: CheckBox(text=f"Show {name}", tooltip=tooltip) for name, tooltip in _MAP_TOOLTIPS.items()}
        self.device = ComboBox(label="Device", choices=get_args(Device), tooltip="auto takes a GPU if one works.")
        self.device_taken = wrapping_text()
        self.device_taken.native.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.device_reason = wrapping_text()
        self.unfold = CheckBox(text="Advanced settings")
        everyday = form(*self._controls_where(advanced=False))
        self.advanced = form(self.device, *self._controls_where(advanced=True))
        rows = row(*self.maps.values()), row(self.unfold, self.device_taken)
        super().__init__(widgets=[everyday, *rows, self.advanced, self.device_reason], labels=False)
        for control in (*self.controls.values(), self.device):
            control.changed.connect(self._configure)
        for box in self.maps.values():
            box.changed.connect(self._show_maps)
        self.unfold.changed.connect(self.render_state)

    def render_state(self) -> None:
        """Show the settings of the chosen model, and the device that the last solve took."""
        settings, result = self._controller.settings, self._controller.result
        self.advanced.visible = self.unfold.value
        for field in _FIELDS:
            control = self.controls[field.name]
            control.visible = field.metadata.get("model", settings.model) == settings.model
            show(control, getattr(settings, field.name))
        taken, reason = ("", "") if result is None else (f"Ran on {result.device.upper()}.", result.device_reason)
        self.device_taken.value, self.device_taken.tooltip, self.device_reason.value = taken, reason, reason
        self.device_reason.visible = self.unfold.value

    def _controls_where(self, *, advanced: bool) -> list[Widget]:
        return [self.controls[field.name] for field in _FIELDS if field.metadata["advanced"] == advanced]

    def _configure(self) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        self._controller.configure(replace(self._controller.settings, **values), self.device.value)

    def _show_maps(self) -> None:
        self._controller.show_maps([name for name, box in self.maps.items() if box.value])


def _control(field: Field[Any]) -> ValueWidget[Any]:
    metadata, annotation = field.metadata, get_type_hints(Settings)[field.name]
    options = {"tooltip": metadata["help"]} | {key: metadata[key] for key in ("min", "max") if key in metadata}
    control = create_widget(annotation=annotation, label=metadata["label"], options=options)
    assert isinstance(control, ValueWidget)
    if annotation is float:
        control.native.setDecimals(max(2, -math.floor(math.log10(metadata["min"] or 1))))
        control.native.setMinimum(metadata["min"])  # again, now that it is not rounded
        control.native.setKeyboardTracking(False)
    control.value = field.default
    return control
