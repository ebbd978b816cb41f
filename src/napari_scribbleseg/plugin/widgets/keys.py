"""Keys for the whole loop. None of them means anything to napari while a Labels layer is selected."""

from collections.abc import Callable
from functools import partial

from magicgui.widgets import CheckBox

from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.widgets.actions import ActionsPanel
from napari_scribbleseg.plugin.widgets.labels import LabelsPanel
from napari_scribbleseg.plugin.widgets.objects import ObjectsPanel
from napari_scribbleseg.plugin.widgets.settings import SettingsPanel
from napari_scribbleseg.plugin.worker import Map


class Keys:
    """Bound to the viewer for as long as the dock is open."""

    def __init__(
        self,
        controller: Controller,
        labels: LabelsPanel,
        settings: SettingsPanel,
        objects: ObjectsPanel,
        actions: ActionsPanel,
    ) -> None:
        self._viewer = controller.viewer
        self._actions: dict[str, Callable[[], object]] = {
            "Q": partial(labels.step_brush, -1),
            "W": partial(labels.step_brush, 1),
            "S": controller.segment,
            "Shift+S": controller.cancel,
            "A": partial(_toggle, actions.live),
            "T": controller.preview.toggle,
            "H": partial(_toggle, settings.maps[Map.UNCERTAINTY]),
            "N": actions.suggest_button.native.click,
            "K": controller.keep,
            "U": controller.undo,
            "R": objects.reopen_button.native.click,
            "G": objects.split_button.native.click,
            "J": objects.merge_button.native.click,
            "D": objects.delete_button.native.click,
        }

    def bind(self) -> None:
        """Take the keys."""
        for key, action in self._actions.items():
            self._viewer.bind_key(key, _ignoring_viewer(action), overwrite=True)

    def unbind(self) -> None:
        """Give them back."""
        for key in self._actions:
            self._viewer.bind_key(key, None, overwrite=True)


def _toggle(box: CheckBox) -> None:
    box.value = not box.value


def _ignoring_viewer(action: Callable[[], object]) -> Callable[[object], None]:
    def on_key(_viewer: object) -> None:
        action()

    return on_key
