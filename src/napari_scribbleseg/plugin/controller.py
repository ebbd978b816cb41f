"""The loop of painting, segmenting and keeping, without Qt."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

from napari.components import ViewerModel
from psygnal import Signal

from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.boxes import box_in_view, drawn_box, frame_shape
from napari_scribbleseg.plugin.breaches import Breach
from napari_scribbleseg.plugin.changes import Change
from napari_scribbleseg.plugin.chores import Chores
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.history import History
from napari_scribbleseg.plugin.inputs import Inputs, is_huge
from napari_scribbleseg.plugin.keeping import Keep
from napari_scribbleseg.plugin.numbering import KeepAs, Numbering
from napari_scribbleseg.plugin.outputs import new_kept, selection_unchanged
from napari_scribbleseg.plugin.placing import current_frame
from napari_scribbleseg.plugin.preview import Preview
from napari_scribbleseg.plugin.request import Device, Request, Scope
from napari_scribbleseg.plugin.selection import Selection
from napari_scribbleseg.plugin.watcher import Watcher
from napari_scribbleseg.plugin.worker import Map, Outcome, Run, Worker
from napari_scribbleseg.solver import Cancelled, Result, Settings
from napari_scribbleseg.solver.settings import Meaning
from napari_scribbleseg.volumes.failures import MENDABLE


class Controller:
    """Call everything from one thread, which reads no whole layer.

    The owner calls `poll` after `woken`, and `refresh` soon after `watcher.edited`. A problem that the user can mend
    changes no layer, and is reported in `status`.

    Attributes
    ----------
    is_live
        Whether each edit starts a solve.
    frame
        In a time series, the frame that was last painted or asked for. The slider alone does not change it.
    latest
        What the layers held when they were last read.
    run
        The solve in progress. Only its result can appear; an earlier one is cancelled and forgotten.
    shown
        What Preview shows.
    breaches
        The rules that it breaks.
    chores, jobs
        Short work on the layers, and long work that only reads them. The user goes on painting during a job.
    """

    changed = Signal()
    """There is new state to show."""
    woken = Signal()
    """Something is ready for `poll`. This one comes from a background thread."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.selection = Selection(viewer.layers)
        self.watcher = Watcher(viewer, self.selection)
        self.history = History(viewer.layers, self.selection)
        self.preview = Preview(viewer)
        self.chores, self.jobs = Chores(self.woken.emit), Chores(self.woken.emit)
        self.settings = Settings()
        self.device: Device = "auto"
        self.scope = Scope.IMAGE
        self.keep_as = KeepAs.CLASSES
        self.maps: frozenset[Map] = frozenset()
        self.is_live = False
        self.frame: int | None = None
        self.latest: Request | None = None
        self.reading: Future[Request] | None = None
        self.run: Run | None = None
        self.shown: Outcome | None = None
        self.breaches: list[Breach] = []
        self._worker = Worker(self.woken.emit)
        self._is_edited = self._is_out_of_date = self._is_huge = False
        self._notice: Status | None = None
        self._notice_at_edit: Status | None = None
        self._in_view: tuple[slice, ...] | None = None
        self._after_keep: Callable[[], object] | None = None
        self._scribbles = self.selection.scribbles
        self.selection.changed.connect(self._on_selection)
        self.watcher.edited.connect(self._on_edit)
        self.watcher.painted.connect(self._on_paint)
        self._on_selection()

    @property
    def painted(self) -> list[int]:
        """The labels that have strokes."""
        return self.latest.snapshot.painted if self.latest else []

    @property
    def result(self) -> Result | None:
        """The result in Preview."""
        return self.shown.result if self.shown else None

    @property
    def inferred_meanings(self) -> dict[int, Meaning]:
        """The meanings that the solver chose by itself for the result in Preview."""
        if self.shown is None or self.result is None:
            return {}
        overruled = self.shown.request.settings.meanings
        return {label: meaning for label, meaning in self.result.meanings.items() if label not in overruled}

    @property
    def status(self) -> Status:
        """What just went wrong, or else what to do next."""
        if self.run is not None:
            return guidance.SOLVING if self._worker.has_solved else guidance.FIRST_SOLVE
        if self._notice is not None:
            return self._notice
        if busy := self.chores.current or self.jobs.current:
            return Status(busy.description)
        if not self.selection.images:
            return guidance.NO_IMAGE
        if self.selection.scribbles is None:
            return guidance.NO_SCRIBBLES
        if obstacle := guidance.obstacle(self.latest, self.selection.legend):
            return obstacle
        if self.result is None:
            return guidance.READY
        if self._is_out_of_date:
            return guidance.OUT_OF_DATE
        if self.breaches:
            return guidance.broken(self.breaches, self.selection.wording)
        return guidance.solved(self.result, self.is_live, self.scope)

    def configure(self, settings: Settings, device: Device) -> None:
        """Use other settings from now on."""
        with self.editing():
            self.settings, self.device = settings, device

    def set_live(self, is_live: bool) -> None:
        """Solve after each edit, starting now, or only when asked."""
        with self.action():
            self.is_live = is_live
            if is_live and self.run is None and self.latest and self.latest.is_ready:
                self._start()

    def show_maps(self, maps: Collection[Map]) -> None:
        """Show these maps with every result, and with the present one."""
        with self.action():
            self.maps = frozenset(maps)
            if not maps:
                self.preview.remove_maps()
            if self.run is not None or (maps and self.result is not None):
                self._start(self.run.keep if self.run else None)

    def segment(self) -> None:
        """Start a solve of the frame that is shown, whose result goes to Preview."""
        with self.action():
            self._follow_slider()
            self._start()

    def keep(self, then: Callable[[], object] | None = None) -> None:
        """Bring Preview up to date, move its foreground into Kept, clear the strokes, and call `then`."""
        with self.action():
            self.chores.require_idle()
            if self.scope is Scope.VIEW and not self.history.reopened:
                raise ValueError("In view is only a preview. Press Run whole to label everything.")
            if self.run is None and self.shown is None:
                self._follow_slider()
            selection = self.selection
            kept = selection.kept or new_kept(selection.require_image(), selection.require_scribbles())
            self._start(Keep(selection.require_scribbles(), kept, self.keep_as))
            self._after_keep = then

    def apply(self, change: Change) -> None:
        """Carry out a change as one step for Undo."""
        self.history.apply(change)
        self._start_afresh(change, must_solve=change.reopened is not None)

    def undo(self) -> None:
        """Take back the last Keep or correction, on all three layers."""
        if self.history.can_undo:
            with self.action():
                self.chores.require_idle()
                change = self.history.undo()
                self._start_afresh(change, must_solve=change.is_keep and self.selection.scribbles in change.layers)

    def cancel(self) -> None:
        """Stop the solve in progress, and with it a Keep that waits for it. If there is none, stop the job."""
        if self.run is not None:
            with self.action():
                self._stop()
                self._notice = guidance.CANCELLED
        else:
            self.jobs.cancel()

    def close(self) -> None:
        """Put an open object back, which no other controller could, and free the solver's memory."""
        self.is_live = False
        if self.history.reopened:
            self.undo()
        self._stop()
        self.shown = None
        self._worker.forget()

    def follow_view(self) -> None:
        """Catch up with the place that the canvas shows, if that is what is segmented."""
        if self.scope is Scope.VIEW:
            self.refresh()

    def refresh(self) -> None:
        """Start to catch up with edits to the chosen layers."""
        self._is_edited = True
        if self.reading is None and self.selection.images and self.selection.scribbles is not None:
            try:
                self._read()
            except ValueError as error:
                self._notice = guidance.failed(error)
                self.changed.emit()

    def poll(self) -> None:
        """Take in whatever the background threads have finished."""
        for work in self.chores, self.jobs:
            if work.is_done:
                with self.action():
                    work.deliver()
        if self.reading is not None and self.reading.done():
            with self._reporting():
                self._take_reading(self.reading)
        if self.run is not None and self.run.outcome.done() and self.reading is None:
            if self.run.keep is not None and self.chores.current is not None:
                return  # a chore may be reading the layers that Keep would write
            with self._reporting():
                if self._is_edited:
                    self._read()
                else:
                    self._finish(self.run)

    def capture(self) -> Inputs:
        """The chosen layers' arrays, for a background thread."""
        selection = self.selection
        return Inputs.capture(selection.images, selection.require_scribbles(), selection.kept, self.frame)

    def notify(self, notice: Status) -> None:
        """Show `notice` until the user does something else."""
        self._notice = notice

    @contextmanager
    def editing(self) -> Iterator[None]:
        """An action that changes what the next solve is asked, or how its result is drawn."""
        with self.action():
            yield
            self.refresh()
            self._recolor()

    @contextmanager
    def action(self) -> Iterator[None]:
        """Something that the user did, which makes the last notice old. Its errors go to `status`."""
        self._notice = None
        with self._reporting():
            yield

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            self._notice = guidance.STOPPED
        except Exception as error:
            self._stop()
            self._notice = guidance.failed(error)
            if not isinstance(error, MENDABLE):
                raise
        finally:
            self.changed.emit()

    def _read(self) -> Future[Request]:
        selection, image = self.selection, self.selection.require_image()
        if self.scope is Scope.VIEW:
            self._follow_slider()
            region = self._in_view = box_in_view(self.viewer, image, self._in_view)
        else:
            region = drawn_box(selection.region, image)
        inputs = self.capture()
        asked = self.settings, self.device, self.scope, region, self.history.reopened
        read = partial(Request.read, inputs, selection.legend, Numbering.of(selection.kept), *asked)
        self._is_edited, self.reading = False, self._worker.read(read)
        return self.reading

    def _take_reading(self, reading: Future[Request]) -> None:
        """Start again if the solve in progress has been overtaken or, in live mode, if anything has changed."""
        self.reading = None
        if self._is_edited:
            self._read()
            return
        before, self.latest = self.latest, reading.result()
        is_news = before is not None and before != self.latest
        self._is_out_of_date = self.shown is not None and self.shown.request != self.latest
        self._recolor()
        if is_news and self._notice is not None and self._notice.is_error and self._notice is self._notice_at_edit:
            self._notice = None
        run, keep = self.run, self.run.keep if self.run else None
        if run is None:
            is_due = self.is_live and is_news and self._notice is not guidance.CANCELLED
        else:
            is_due = run.request is not reading and run.request.result() != self.latest
        if not is_due:
            return
        if self.latest.is_ready or keep or not self.is_live:
            self._start(keep, reading)
        else:
            self._clear_preview()

    def _start(self, keep: Keep | None = None, reading: Future[Request] | None = None) -> None:
        if self.run is not None:
            self.run.cancelled.set()
        else:
            self._notice = None  # one that arrives during the solve shows after it
        self.run = self._worker.start(reading or self._read(), () if keep else self.maps, keep)

    def _stop(self) -> None:
        if self.run is not None:
            self.run.cancelled.set()
        self.run = None

    def _recolor(self) -> None:
        if self.selection.scribbles is not None and self.shown is not None:
            self.preview.recolor(self.selection.scribbles)

    def _clear_preview(self) -> None:
        self._stop()
        if self.shown is not None:
            self.preview.clear()
        self.shown, self.breaches = None, []

    def _start_afresh(self, change: Change, *, must_solve: bool) -> None:
        self.watcher.written.emit()
        self._clear_preview()
        self._follow_numbering()
        self.frame = change.frame if self.frame is not None and change.frame is not None else self.frame
        if must_solve:
            self._start()
        else:
            self.refresh()

    def _finish(self, run: Run) -> None:
        self._stop()
        outcome, selection = run.outcome.result(), self.selection
        breaches = outcome.breaches
        preview = self.preview.show(outcome, selection.require_scribbles())
        self.shown, self.breaches, self._is_out_of_date = outcome, breaches, False
        if run.keep is None or outcome.change is None:
            return
        if run.keep.kept not in self.viewer.layers:
            with selection_unchanged(self.viewer):
                self.viewer.layers.insert(self.viewer.layers.index(preview), run.keep.kept)
        self.apply(outcome.change)
        selection.choose_kept(run.keep.kept)
        keep_as = KeepAs.OBJECTS if outcome.request.reopened else run.keep.keep_as
        self._notice = guidance.kept(len(outcome.change.strokes_by_id), keep_as, breaches, selection.wording)
        if self._after_keep is not None:
            self._after_keep()

    def _follow_slider(self) -> None:
        reopened, images = self.history.reopened, self.selection.images
        if reopened is not None:
            self.frame = reopened.frame
        else:
            self.frame = current_frame(self.viewer, images[0]) if images else None

    def _follow_numbering(self) -> None:
        if numbering := Numbering.of(self.selection.kept):
            self.keep_as = numbering.keep_as

    def _follow_size(self) -> None:
        was_huge, self._is_huge = self._is_huge, any(is_huge(frame_shape(image)) for image in self.selection.images)
        if self._is_huge != was_huge:
            self.scope = Scope.VIEW if self._is_huge else Scope.IMAGE

    def _on_selection(self) -> None:
        """With the same scribbles, this is an edit like any other: Preview follows, or is out of date."""
        was_running, selection = self.run is not None, self.selection
        with self.action():
            self._stop()
            self.reading = self._in_view = None
            if selection.scribbles is not self._scribbles or not selection.images:
                if selection.scribbles is not None and selection.images:
                    self._clear_preview()
                self._scribbles, self.latest, self.shown, self.breaches = selection.scribbles, None, None, []
            self._follow_slider()
            self._follow_numbering()
            self._follow_size()
            self.refresh()
            if was_running:
                self._notice = guidance.LAYERS_CHANGED

    def _on_edit(self) -> None:
        self._is_edited, self._notice_at_edit = True, self._notice

    def _on_paint(self) -> None:
        self._notice = None
        self.selection.tie_scribbles()
        if self.run is None or (self.is_live and self.run.keep is None):
            self._follow_slider()
