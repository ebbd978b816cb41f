"""A spare copy of unsaved work, and its recovery after a crash."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4
from weakref import WeakKeyDictionary

import psutil
from napari.layers import Labels

from napari_scribbleseg.io.project import PROJECT_SUFFIX, save_project
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.projects import Projects, project_reader

_MOST_LEFTOVERS = 10


class Autosave:
    """Each scribbles layer has one project file in `folder`, named after the process. The owner calls `save`.

    Attributes
    ----------
    leftovers
        The files of processes that have ended, the newest first. Only the last ten are kept.
    """

    def __init__(self, controller: Controller, projects: Projects, folder: Path) -> None:
        self._controller, self._projects, self._folder = controller, projects, folder
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg-autosave")
        self._paths: WeakKeyDictionary[Labels, Path] = WeakKeyDictionary()
        self._is_edited = self._is_written_since_saving = False
        self._saved_choices: object = None
        self._filed: WeakKeyDictionary[Labels, object] = WeakKeyDictionary()
        """The choices in the project files that the user has saved."""
        self.writing: Future[None] | None = None
        abandoned = [path for path in folder.glob(f"*{PROJECT_SUFFIX}") if _is_abandoned(path)]
        abandoned.sort(key=lambda path: path.stat().st_mtime, reverse=True)
        self.leftovers = abandoned[:_MOST_LEFTOVERS]
        for path in abandoned[_MOST_LEFTOVERS:]:
            path.unlink(missing_ok=True)
        controller.watcher.written.connect(self._on_writing)
        controller.watcher.edited.connect(self._on_edit)
        controller.selection.leaving.connect(self._on_leaving)
        projects.saving.connect(self._on_saving)
        projects.saved.connect(self._drop_own)

    def save(self) -> None:
        """Start to write the copy, if the user has painted and anything has changed since the last."""
        controller, selection = self._controller, self._controller.selection
        if self.writing is not None and self.writing.done() and (error := self.writing.exception()):
            self._is_edited = True
            self._report(error)
        choices = self._choices
        if selection.scribbles is not None and self._filed.get(selection.scribbles, choices) != choices:
            self._on_writing()
        path = self._paths.get(selection.scribbles) if selection.scribbles and selection.images else None
        if path is None or not (self._is_edited or choices != self._saved_choices):
            return
        self._is_edited, self._saved_choices = False, choices
        try:
            read = project_reader(controller)
        except ValueError as refusal:
            self._report(refusal)
            return

        def write() -> None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            save_project(path, read())

        try:
            self.writing = self._thread.submit(write)
        except RuntimeError:  # Python is ending, and the window with it
            write()

    def recover(self) -> None:
        """Open the newest leftover. It stays until it is discarded."""
        self._projects.open(self.leftovers[0])

    def discard(self) -> None:
        """Delete the newest leftover."""
        with self._controller.action():
            self.leftovers.pop(0).unlink(missing_ok=True)

    @property
    def _choices(self) -> object:
        return self._controller.selection.legend, self._controller.settings

    def _report(self, error: BaseException) -> None:
        self._controller.notify(Status(f"Autosave failed, so press Save project. {error}", is_error=True))
        self._controller.changed.emit()

    def _on_leaving(self) -> None:
        self._is_written_since_saving = True
        self.save()

    def _on_saving(self) -> None:
        self._is_written_since_saving = False
        self._filed[self._controller.selection.require_scribbles()] = self._choices

    def _on_writing(self) -> None:
        self._is_written_since_saving = True
        if (scribbles := self._controller.selection.scribbles) is not None:
            self._paths.setdefault(scribbles, self._folder / f"{os.getpid()}-{uuid4().hex}{PROJECT_SUFFIX}")

    def _on_edit(self) -> None:
        self._is_edited = True

    def _drop_own(self) -> None:
        scribbles = self._controller.selection.scribbles
        if scribbles is not None and not self._is_written_since_saving and (path := self._paths.pop(scribbles, None)):
            self.writing = self._thread.submit(path.unlink, missing_ok=True)


def _is_abandoned(path: Path) -> bool:
    """Whether its process has ended. A later process may have the same number, but it began after the file."""
    process, _, _ = path.name.partition("-")
    try:
        return process.isdigit() and bool(psutil.Process(int(process)).create_time() > path.stat().st_mtime)
    except psutil.NoSuchProcess:
        return True
