"""Clean-up, measurement and export of what is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from napari_scribbleseg.io.exports import write_labels
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.nnunet import write_nnunet_case
from napari_scribbleseg.io.numbering import class_names
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.table import Table, measure_labels, write_csv
from napari_scribbleseg.plugin.changes import Change, Edit, indices_where, writable
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.inputs import Source, full_resolution
from napari_scribbleseg.plugin.numbering import KeepAs, Numbering
from napari_scribbleseg.plugin.placing import NAMES_KEY, geometry_of
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.wording import counted
from napari_scribbleseg.solver.objects.cleaning import drop_specks, fill_holes, speck_size
from napari_scribbleseg.solver.objects.splitting import split_touching


@dataclass(frozen=True)
class CleanUp:
    """The steps to take, in this order."""

    fills_holes: bool = False
    splits: bool = False
    drops_specks: bool = False
    smallest: float | None = None
    """The least area or volume that is no speck, or None to take it from the typical piece."""

    def applied_to(self, labels: NDArray[Any], spacing: tuple[float, ...]) -> NDArray[Any]:
        """One frame, cleaned. Labels that are not cut keep their numbers."""
        if self.fills_holes:
            labels = fill_holes(labels, spacing=spacing)
        if self.splits:
            labels = split_touching(labels, spacing=spacing, keep_ids=True)
        if self.drops_specks:
            labels = drop_specks(labels, self.smallest or speck_size(labels, spacing=spacing), spacing=spacing)
        return labels


@dataclass(frozen=True)
class _Work:
    """Kept and the image, for a background thread."""

    labels: Any
    names: dict[int, str]
    images: list[Source]
    geometry: Geometry

    def channels(self) -> dict[str, NDArray[Any]]:
        return {
            image.name if len(channels) == 1 else f"{image.name} {'RGBA'[index]}": channel
            for image in self.images
            for channels in [image.channels()]
            for index, channel in enumerate(channels)
        }

    def measure(self) -> Table:
        return measure_labels(self.labels, self.geometry, channels=self.channels(), names=self.names)

    def export(self, path: Path) -> None:
        write_labels(path, self.labels, self.geometry, names=self.names)

    def export_case(self, folder: Path, case: str) -> None:
        picture = Picture(np.stack(list(self.channels().values())), self.geometry)
        write_nnunet_case(folder, case, picture, self.labels, names=self.names)

    def plan(self, clean_up: CleanUp, kept: Labels) -> Change:
        before = writable(kept).copy()
        frames = before if self.geometry.has_time else before[np.newaxis]
        after = np.reshape([clean_up.applied_to(frame, self.geometry.frame.spacing) for frame in frames], before.shape)
        pixels = indices_where(after != before)
        old, new = before[pixels], after[pixels]
        parents = {int(new[at]): int(old[at]) for at in np.unique(new, return_index=True)[1] if new[at]}
        names = {part: self.names[whole] for part, whole in parents.items() if whole in self.names}
        fresh = {part: name for part, name in names.items() if part not in self.names}
        numbering = Numbering(KeepAs.OBJECTS) if clean_up.splits else None
        return Change(Edit.plan(kept, pixels, new, before=old), None, None, names=fresh, numbering=numbering)


class Finisher:
    """Each method reads Kept in the background, and reports in the status line."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._selection, self._start = controller, controller.selection, controller.chores.start

    @property
    def has_pending_preview(self) -> bool:
        """Whether there is a result that Kept does not hold yet."""
        controller = self._controller
        has_result = controller.scope is not Scope.VIEW and (controller.shown is not None or controller.run is not None)
        return has_result or controller.history.reopened is not None

    def clean_up(self, clean_up: CleanUp) -> None:
        """Change Kept, as one step for Undo."""
        with self._controller.action():
            work = self._work()
            plan = partial(work.plan, clean_up, self._selection.require_kept())
            self._start("Cleaning up.", plan, self._apply)

    def measure(self, then: Callable[[Table], object]) -> None:
        """Hand `then` a row for each label, in the image's units."""
        with self._controller.action():
            work = self._work()
            self._start("Measuring.", work.measure, then)

    def save_table(self, table: Table, path: Path) -> None:
        """Write measurements as CSV."""
        with self._controller.action():
            self._write(partial(write_csv, path, table), f"Saved {counted(len(table['label']), 'row')}", path)

    def export(self, path: Path) -> None:
        """Write Kept with the image's geometry and the labels' names."""
        with self._controller.action():
            work = self._work()
            self._write(partial(work.export, path), "Exported the labels", path)

    def export_case(self, folder: Path, case: str) -> None:
        """Add the image and Kept to an nnU-Net dataset."""
        with self._controller.action():
            work = self._work()
            self._write(partial(work.export_case, folder, case), f"Added the case {case}", folder)

    def _write(self, write: Callable[[], None], report: str, path: Path) -> None:
        done = Status(f"{report} to '{path.name}'.")
        self._start(f"Writing '{path.name}'.", write, lambda _: self._controller.notify(done))

    def _apply(self, change: Change) -> None:
        self._controller.apply(change)
        changed = counted(len(change.kept.after), "pixel")
        self._controller.notify(Status(f"Clean-up changed {changed}. Undo takes it back."))

    def _work(self) -> _Work:
        selection = self._selection
        kept = selection.require_kept()
        self._controller.history.require_none_open()
        names = dict(kept.metadata.get(NAMES_KEY, {}))
        if Numbering.of(kept) == Numbering(KeepAs.CLASSES, selection.legend.background):
            names |= class_names(selection.legend.names, selection.legend.background)  # they may have been named since
        images = list(map(Source.of, selection.images))
        return _Work(full_resolution(kept), names, images, geometry_of(selection.require_image()))
