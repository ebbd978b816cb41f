"""The buttons that run a whole volume, teach a model and apply one, and their dialogs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, Container, FileEdit, Select, Widget
from napari.layers import Labels
from qtpy.QtWidgets import QWidget

from napari_scribbleseg.io.model_file import MODEL_SUFFIX
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.spreading import Destination, Spreader
from napari_scribbleseg.plugin.widgets.files import FileChooser
from napari_scribbleseg.plugin.widgets.form_dialog import FormDialog
from napari_scribbleseg.plugin.widgets.parts import button
from napari_scribbleseg.plugin.wording import counted
from napari_scribbleseg.volumes.output import is_taken


class DestinationDialog(FormDialog[Destination]):
    """A file dialog would not do: the output is a folder, which may be there already."""

    def __init__(self, parent: QWidget, suggested: Path) -> None:
        self.path = FileEdit(label="Output", mode=FileDialogMode.OPTIONAL_FILE, value=suggested)
        self.overwrite = CheckBox(text="Replace labels that are there", label="")
        super().__init__(parent, "Label the whole image", [self.path, self.overwrite])

    def read(self) -> Destination:
        """Where to write."""
        path = Path(str(self.path.value))
        if path.suffix != ".zarr":
            raise ValueError("Give a name that ends in .zarr.")
        if not path.parent.is_dir():
            raise ValueError(f"The folder '{path.parent}' does not exist.")
        if is_taken(path) and not self.overwrite.value:
            raise ValueError(f"'{path.name}' is there already. Give another name, or tick Replace.")
        return Destination(path, self.overwrite.value)

    def describe(self, value: Destination) -> str:
        """Whether it starts afresh."""
        if value.path.exists() and not value.overwrites:
            return "An unfinished run is there. It goes on from where it stopped, unless its inputs have changed."
        return "The labels are written as OME-Zarr, block by block. After Cancel, a run with the same name goes on."


class TeachDialog(FormDialog[list[Labels]]):
    """Which strokes to teach from."""

    def __init__(self, parent: QWidget, choices: Sequence[tuple[str, Labels]]) -> None:
        self._layers = [layer for _, layer in choices]
        self.layers = Select(label="Strokes", choices=choices, value=self._layers)
        super().__init__(parent, "Teach a model", [self.layers])

    def read(self) -> list[Labels]:
        """The selected layers."""
        if not self.layers.value:
            raise ValueError("Select at least one layer.")
        return [layer for layer in self._layers if layer in self.layers.value]

    def describe(self, value: list[Labels]) -> str:
        """What the model will hold."""
        return (
            f"The model learns from {counted(len(value), 'image')}, in which each number must mean the same. "
            f"It takes the rules and meanings of '{value[0].name}'."
        )


class SpreadingPanel(Container[Widget]):
    """One job runs at a time."""

    def __init__(self, controller: Controller, chooser: FileChooser) -> None:
        self._controller, self._spreader, self._chooser = controller, Spreader(controller), chooser
        self._outputs: dict[object, Path] = {}
        self.run_button, self.teach_button, self.apply_button = widgets = [
            button("Run whole", "Label all of a large image from these strokes, into OME-Zarr.", self._run_whole),
            button("Teach model", "Save what the strokes on one image or several teach.", self._teach),
            button("Apply model", "Label the image, or all its frames, by a saved model.", self._apply),
        ]
        super().__init__(widgets=widgets, layout="horizontal", labels=False)

    def render_state(self) -> None:
        """Offer what there is an image or strokes for."""
        controller = self._controller
        is_free = controller.jobs.current is None
        self.run_button.enabled = is_free and len(controller.painted) > 1
        self.teach_button.enabled = is_free and bool(self._spreader.teachers)
        self.apply_button.enabled = is_free and bool(controller.selection.images)

    def _run_whole(self) -> None:
        self._ask_destination(self._spreader.run_whole)

    def _teach(self) -> None:
        layers = list(teachers := self._spreader.teachers)
        if len(layers) == 1:
            self._save_model(layers)
            return
        choices = [(f"{layer.name}, on {images[0].name}", layer) for layer, images in teachers.items()]
        TeachDialog(self.native, choices).submit_to(self._save_model)

    def _save_model(self, layers: list[Labels]) -> None:
        if path := self._chooser.to_save("Save the model", "", {f"Model (*{MODEL_SUFFIX})": MODEL_SUFFIX}):
            self._spreader.teach(layers, path)

    def _apply(self) -> None:
        if path := self._chooser.to_open(f"Choose a model (*{MODEL_SUFFIX})"):
            if self._spreader.needs_destination:
                self._ask_destination(partial(self._spreader.apply, path))
            else:
                self._spreader.apply(path)

    def _ask_destination(self, start: Callable[[Destination], None]) -> None:
        """Suggest the image's last output, so that OK resumes it."""
        image = self._controller.selection.require_image()

        def remember_and_start(destination: Destination) -> None:
            self._outputs[image.unique_id] = destination.path
            start(destination)

        name = Path(f"{image.name}_labels.ome.zarr").name
        suggested = self._outputs.get(image.unique_id, self._chooser.folder / name)
        DestinationDialog(self.native, suggested).submit_to(remember_and_start)
