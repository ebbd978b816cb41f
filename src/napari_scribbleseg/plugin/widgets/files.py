"""The buttons that open files, save the project and recover unsaved work."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from weakref import WeakSet

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Image
from qtpy.QtCore import QStandardPaths
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from napari_scribbleseg.io.images import format_of
from napari_scribbleseg.io.picture import ImageSource
from napari_scribbleseg.io.project import PROJECT_SUFFIX
from napari_scribbleseg.plugin.autosave import Autosave
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.projects import Projects
from napari_scribbleseg.plugin.selection import Selection
from napari_scribbleseg.plugin.widgets.parts import button, offer, row, shrinkable, wrapping_text

_RECOVERY_WIDTH = 70
_YES = QMessageBox.StandardButton.Yes


def autosave_folder() -> Path:
    """Among the user's application data."""
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data) / "napari-scribbleseg" / "autosave"


class FileChooser:
    """File dialogs that start in the folder that was last used."""

    def __init__(self, parent: QWidget, selection: Selection) -> None:
        self._parent, self._selection = parent, selection
        self.folder = Path.cwd()

    def to_open(self, title: str) -> Path | None:
        """An existing file, or None if the user backs out."""
        name, _ = QFileDialog.getOpenFileName(self._parent, title, str(self.folder))
        return self._remember(Path(name)) if name else None

    def to_save(self, title: str, ending: str, types: Mapping[str, str], others: tuple[str, ...] = ()) -> Path | None:
        """A file to write. `types` maps filters to the suffix that a name gets unless it has one of `others`."""
        stem = re.sub(r"[^\w.-]+", "_", self._selection.require_image().name)
        suggested = self.folder / f"{stem}{ending}{next(iter(types.values()))}"
        name, chosen = QFileDialog.getSaveFileName(self._parent, title, str(suggested), ";;".join(types))
        if not name:
            return None
        if name.lower().endswith((*types.values(), *others)):
            return self._remember(Path(name))
        path = Path(name + types[chosen])
        if path.exists() and QMessageBox.question(self._parent, title, "That file exists. Replace it?") != _YES:
            return None
        return self._remember(path)

    def _remember(self, path: Path) -> Path:
        """The folder is never one inside a Zarr image, where nothing else belongs."""
        self.folder = next(folder for folder in path.absolute().parents if format_of(folder)[0] != "ome_zarr")
        return path


class FilesPanel(Container[Widget]):
    """Open and Save project, and above them any work that an earlier napari left unsaved."""

    def __init__(self, controller: Controller, chooser: FileChooser) -> None:
        self._selection, self._chooser, self._projects = controller.selection, chooser, Projects(controller)
        self.autosave = Autosave(controller, self._projects, autosave_folder())
        self.leftover = wrapping_text()
        self.recover_button = button("Recover", "Open that work.", self.autosave.recover)
        self.discard_button = button("Discard", "Delete that work for good.", self.autosave.discard)
        self._recovery = row(self.leftover, self.recover_button, self.discard_button)
        for narrow in self.recover_button, self.discard_button:
            narrow.native.setFixedWidth(_RECOVERY_WIDTH)
        self.open_button = button(
            "Open",
            "Open an image, a segmentation or a project. For DICOM choose any slice, and for Zarr a file at its top.",
            self._open,
        )
        self.save_button = button("Save project", "Save strokes, kept labels, names, rules and settings.", self._save)
        self.series = shrinkable(ComboBox(tooltip="The images in this file or folder. Choose one to open it."))
        self.series.changed.connect(self._open_series)
        self._series_file, self._series_layers = Path(), WeakSet[Image]()
        super().__init__(widgets=[self._recovery, row(self.open_button, self.save_button), self.series], labels=False)
        self._projects.opened.connect(self._offer_series)
        self._projects.image_missing.connect(self._locate)

    def render_state(self) -> None:
        """Offer the newest unsaved work, and the other series of the image's file."""
        leftovers = [path for path in self.autosave.leftovers[:1] if path.exists()]
        self._recovery.visible = bool(leftovers)
        for path in leftovers:
            self.leftover.value = f"Unsaved work of {datetime.fromtimestamp(path.stat().st_mtime):%d %b, %H:%M}"
        is_shown = any(image in self._series_layers for image in self._selection.images)
        self.series.visible = is_shown and len(self.series.choices) > 1
        self.save_button.enabled = bool(self._selection.images) and self._selection.scribbles is not None

    def _open(self) -> None:
        if path := self._chooser.to_open("Open an image, a segmentation or a project"):
            self._projects.open(path)

    def _offer_series(self, path: Path, names: tuple[str, ...], opened: int) -> None:
        self._series_file, self._series_layers = path, WeakSet(self._selection.images)
        numbered = [(f"{index + 1} of {len(names)}: {name}", index) for index, name in enumerate(names)]
        offer(self.series, numbered or [("", 0)], opened)
        self.render_state()

    def _open_series(self, index: int) -> None:
        self._projects.open(self._series_file, series=index)

    def _save(self) -> None:
        if path := self._chooser.to_save("Save the project", "", {f"Project (*{PROJECT_SUFFIX})": PROJECT_SUFFIX}):
            self._projects.save(path)

    def _locate(self, project: Path, located: dict[ImageSource, Path], source: ImageSource) -> None:
        if path := self._chooser.to_open(f"Locate the project's image {source.path.name if source.path else ''}"):
            self._projects.open(project, {**located, source: path})
