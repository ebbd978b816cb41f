"""What the dock does, without Qt."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.breaches import Breach, find_breaches
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.inputs import Inputs, full_resolution, label_ids
from napari_scribbleseg.plugin.keeper import Keeper
from napari_scribbleseg.plugin.keeping import KeepAs
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.outputs import centre_view, new_scribbles
from napari_scribbleseg.plugin.preview import Map, Preview
from napari_scribbleseg.plugin.selection import Selection
from napari_scribbleseg.plugin.worker import Device, Request, Run, Worker
from napari_scribbleseg.solver import DeviceError, Result, Settings
from napari_scribbleseg.solver.settings import Meaning

# Undo and a new scale announce themselves only as a redraw, which is "set_data".
_EDIT_EVENTS = {"paint", "data", "set_data", "selected_label", "colormap"}
_MENDABLE = (ValueError, TypeError, MemoryError, OSError, DeviceError)


class Controller:
    """The loop of painting, segmenting and keeping.

    Call everything from one thread. The owner calls `poll` while there is a `run`, and `refresh` soon after `edited`.
    A problem that the user can mend changes no layer, and is reported in `status`.

    Attributes
    ----------
    painted
        The labels that have strokes.
    editor
        Changes the names, meanings and rules.
    run
        The solve in progress. Only its result can appear; an earlier one is cancelled and forgotten.
    result
        What Preview shows.
    breaches
        The rules that it breaks.
    """

    changed = Signal()
    """There is new state to show."""
    edited = Signal()
    """A chosen layer may have changed. napari says so many times, and even before it writes the pixels."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.selection = Selection(viewer.layers)
        self.editor = LegendEditor(self.selection, self._editing, self._notify)
        self.settings = Settings()
        self.device: Device = "auto"
        self.maps: frozenset[Map] = frozenset()
        self.painted: list[int] = []
        self.run: Run | None = None
        self.result: Result | None = None
        self.breaches: list[Breach] = []
        self._viewer = viewer
        self._worker = Worker()
        self._preview = Preview(viewer)
        self._keeper = Keeper(viewer, self.selection)
        self._shown: Request | None = None
        self._is_out_of_date = False
        self._notice: Status | None = None
        self._pending_keep: KeepAs | None = None
        self.selection.changed.connect(self._on_selection)
        viewer.layers.events.connect(self._on_layer_event)
        self.refresh()

    @property
    def status(self) -> Status:
        """What just went wrong, or else what to do next."""
        if self.run is not None:
            return guidance.SOLVING if self._worker.has_solved else guidance.FIRST_SOLVE
        if self._notice is not None:
            return self._notice
        if not self.selection.images:
            return guidance.NO_IMAGE
        if self.selection.scribbles is None:
            return guidance.NO_SCRIBBLES
        if len(self.painted) < 2:
            return guidance.paint_more(self.painted, self.selection.legend)
        if self.result is None:
            return guidance.READY
        if self._is_out_of_date:
            return guidance.OUT_OF_DATE
        if self.breaches:
            return guidance.broken(self.breaches, self.selection.wording)
        return guidance.solved(self.result)

    @property
    def inferred_meanings(self) -> dict[int, Meaning]:
        """The meanings that the solver chose by itself for the result in Preview."""
        if self.result is None or self._shown is None:
            return {}
        overruled = self._shown.settings.meanings
        return {label: meaning for label, meaning in self.result.meanings.items() if label not in overruled}

    @property
    def can_undo_keep(self) -> bool:
        """Whether there is a Keep to take back."""
        return self._keeper.can_undo

    def create_scribbles(self) -> None:
        """Add a scribbles layer that matches the image, ready to paint the background."""
        with self._action():
            scribbles = self._viewer.add_layer(new_scribbles(self.selection.require_image()))
            scribbles.mode = "paint"

    def paint_with(self, label: int) -> None:
        """Put the brush for `label` into the user's hand."""
        with self._action():
            scribbles = self.selection.require_scribbles()
            scribbles.selected_label = label
            scribbles.visible = True
            self._viewer.layers.selection.active = scribbles
            scribbles.mode = "paint"

    def look_at(self, breach: Breach) -> None:
        """Move the view to one of the pixels that break a rule."""
        pixel = [indices[breach.pixels // 2] for indices in breach.where]
        centre_view(self._viewer, self.selection.require_image().data_to_world(pixel))

    def configure(self, settings: Settings, device: Device) -> None:
        """Use other settings from now on."""
        with self._editing():
            self.settings, self.device = settings, device

    def show_maps(self, maps: Collection[Map]) -> None:
        """Show these maps with every result, and with the present one."""
        with self._action():
            self.maps = frozenset(maps)
            if not maps:
                self._preview.remove_maps()
            if self.run is not None or (maps and self.result is not None):
                self._start()

    def segment(self) -> None:
        """Start a solve, whose result goes to Preview."""
        with self._action():
            self._pending_keep = None
            self._start()

    def keep(self, keep_as: KeepAs = KeepAs.CLASSES) -> None:
        """Bring Preview up to date, then move its foreground into Kept and clear the strokes."""
        with self._action():
            self._pending_keep = keep_as
            self._start()

    def undo_keep(self) -> None:
        """Take the last Keep out of Kept, and bring back its strokes and their Preview."""
        if not self.can_undo_keep:
            return
        with self._action():
            self._stop()
            keep = self._keeper.undo()
            self._catch_up()
            if self.selection.scribbles in keep.layers:
                self._start()

    def cancel(self) -> None:
        """Stop the solve in progress, and with it a Keep that waits for it."""
        if self.run is not None:
            with self._action():
                self._stop()
                self._notice = guidance.CANCELLED

    def refresh(self) -> None:
        """Catch up with edits to the chosen layers."""
        with self._reporting():
            self._catch_up()

    def poll(self) -> None:
        """Show the solve's result if it has arrived."""
        run = self.run
        if run is None or not run.outcome.done():
            return
        with self._reporting():
            self._catch_up()
            if self.run is run:
                self._finish(run)

    def _request(self) -> Request:
        selection, legend = self.selection, self.selection.legend
        inputs = Inputs.capture(selection.images, selection.require_scribbles(), selection.kept)
        return Request(inputs, legend.settings(self.settings, self.painted), legend.rules(self.painted), self.device)

    def _count_labels(self) -> None:
        scribbles = self.selection.scribbles
        before, self.painted = self.painted, []
        if scribbles is not None:
            self.painted = label_ids(np.asarray(full_resolution(scribbles)))
        if self.painted != before:
            self._notice = None

    def _catch_up(self) -> None:
        """Note what is painted now, and start again if the solve in progress has been overtaken."""
        self._count_labels()
        if self.run is not None:
            if self._request() != self.run.request:
                self._start()
        elif self._shown is not None:
            self._is_out_of_date = self._request() != self._shown

    def _start(self) -> None:
        self._count_labels()
        request = self._request()
        if self.run is not None:
            self.run.cancelled.set()
        self.run = self._worker.start(request, () if self._pending_keep else self.maps)

    def _stop(self) -> None:
        if self.run is not None:
            self.run.cancelled.set()
        self.run = self._pending_keep = None

    def _finish(self, run: Run) -> None:
        keep_as, scribbles = self._pending_keep, self.selection.require_scribbles()
        self._stop()
        result = run.outcome.result()
        self.breaches = find_breaches(self.selection.legend.statements, result)
        preview = self._preview.show(result, self.breaches, run.request.inputs.grid, scribbles, run.maps)
        self.result, self._shown, self._is_out_of_date, self._notice = result, run.request, False, None
        if keep_as is not None:
            breaches = self.breaches  # which go with the result
            keep = self._keeper.keep(preview, keep_as)
            self._preview.clear()
            self._notice = guidance.kept(keep.count, keep_as, breaches, self.selection.wording)

    def _on_selection(self) -> None:
        was_running = self.run is not None
        with self._action():
            self._stop()
            self.result, self._shown, self.breaches = None, None, []
            self._count_labels()
            if was_running:
                self._notice = guidance.LAYERS_CHANGED

    def _on_layer_event(self, event: Any) -> None:
        if event.type in _EDIT_EVENTS and self.selection.includes(event.sources[0]):
            if event.type == "paint":
                self._notice = None
            self.edited.emit()

    def _notify(self, notice: Status) -> None:
        self._notice = notice

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """An action that changes what the next solve is asked, or how its result is drawn."""
        with self._action():
            yield
            self._catch_up()
            if self.selection.scribbles is not None and self.result is not None:
                self._preview.recolor(self.selection.scribbles)

    @contextmanager
    def _action(self) -> Iterator[None]:
        """Something that the user did, which makes the last notice old."""
        self._notice = None
        with self._reporting():
            yield

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._stop()
            self._notice = guidance.failed(error)
            if not isinstance(error, _MENDABLE):
                raise
        finally:
            self.changed.emit()
