"""The controller under random use, against a model of two arrays and a list."""

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from napari.components import ViewerModel
from skimage import measure

from napari_scribbleseg import segment, segment_object
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.proofreader import Proofreader
from napari_scribbleseg.plugin.tools import Tools
from plugin import scenes
from plugin.scenes import BACKGROUND, catch_up, finish

IMAGE, STROKES = scenes.image()[::2, ::2], scenes.strokes()[::2, ::2]
PLACES = st.tuples(st.integers(0, IMAGE.shape[0] - 1), st.integers(0, IMAGE.shape[1] - 3))


class Annotator(RuleBasedStateMachine):
    """Only Keep, Reopen and `look` wait for the background, so the other steps meet solves in every state."""

    def __init__(self):
        super().__init__()
        self.viewer = ViewerModel()
        self.viewer.add_image(IMAGE)
        self.controller = Controller(self.viewer)
        self.controller.is_live, self.controller.keep_as = True, KeepAs.OBJECTS
        self.selection = self.controller.selection
        Tools(self.controller).create_scribbles()
        self.strokes, self.kept = np.zeros_like(STROKES), np.zeros(IMAGE.shape, int)
        self.steps = []
        """For each, the arrays before and after, and the number of the object that it opened."""
        self.paint_all()

    def teardown(self):
        self.controller.cancel()

    @property
    def open_number(self):
        return self.steps[-1][2] if self.steps else None

    def write(self, where, labels):
        self.selection.scribbles.data_setitem(where, labels)
        self.controller.refresh()

    def record(self, strokes, kept, opened=None):
        self.steps.append(((self.strokes, self.kept), (strokes.copy(), kept.copy()), opened))
        self.strokes, self.kept = strokes, kept

    def take_back(self):
        before, after, _ = self.steps.pop()
        now = self.strokes, self.kept
        self.strokes, self.kept = (np.where(n == a, b, n) for b, a, n in zip(before, after, now, strict=True))

    def expected(self):
        """The labels of the strokes as they are, or None if there can be none."""
        free, painted = self.kept == 0, set(self.strokes[self.strokes > 0])
        if self.open_number:
            (_, kept), (strokes, _), number = self.steps[-1]
            if len(painted) < 2 or np.array_equal(strokes, self.strokes):
                return (kept == number) * strokes[strokes > BACKGROUND].min()
        if len(painted) < 2 or painted - set(self.strokes[free]) or (self.open_number and BACKGROUND not in painted):
            return None
        solve = segment_object if self.open_number else segment
        return solve(IMAGE, self.strokes, mask=None if free.all() else free).labels

    @rule(place=PLACES, label=st.integers(0, 3))
    def paint(self, place, label):
        where = np.full(3, place[0]), place[1] + np.arange(3)
        self.write(where, label)
        self.strokes[where] = label

    @rule()
    def paint_all(self):
        where = np.nonzero(STROKES * (self.kept == 0))
        self.write(where, STROKES[where])
        self.strokes[where] = STROKES[where]

    @rule(place=PLACES)
    def paint_and_undo_in_napari(self, place):
        self.write(tuple(np.transpose([place])), 9)
        self.controller.poll()
        self.selection.scribbles.undo()
        self.controller.refresh()

    @rule()
    def keep(self):
        labels = self.expected()
        self.controller.keep()
        finish(self.controller)
        if labels is not None and (labels > BACKGROUND).any():
            pieces = measure.label(labels * (labels > BACKGROUND))
            numbers = self.open_number or pieces + self.kept.max()
            self.record(np.zeros_like(STROKES), np.where(pieces > 0, numbers, self.kept))

    @rule()
    def keep_and_cancel(self):
        self.controller.keep()
        self.controller.cancel()

    @precondition(lambda self: self.kept.any() and not self.open_number)
    @rule(choice=st.integers(0, 2000))
    def reopen(self, choice):
        place = np.argwhere(self.kept)[choice % np.count_nonzero(self.kept)]
        dab = np.zeros_like(STROKES)
        dab[tuple(place)], number = 2, self.kept[tuple(place)]
        self.write(np.nonzero(dab != self.strokes), dab[dab != self.strokes])
        self.strokes = dab
        Proofreader(self.controller).reopen()
        finish(self.controller)
        strokes = self.selection.scribbles.data.copy()  # which strokes come back is the controller's choice
        assert strokes[self.kept == number].any()
        self.record(strokes, self.kept * (self.kept != number), number)

    @rule()
    def undo(self):
        self.controller.undo()
        if self.steps:
            self.take_back()

    @rule(name=st.sampled_from(["Preview", "Kept", "Scribbles"]))
    def remove_layer(self, name):
        if name not in self.viewer.layers:
            return
        self.viewer.layers.remove(name)
        if name != "Preview":
            if self.open_number:
                self.take_back()
            self.steps.clear()
        if name == "Kept":
            self.kept = 0 * self.kept
        if name == "Scribbles":
            Tools(self.controller).create_scribbles()
            self.strokes = 0 * self.strokes

    @rule()
    def look(self):
        """Whatever is offered for keeping belongs to the strokes as they are."""
        catch_up(self.controller)
        if "ress Keep" not in self.controller.status.text or "Preview" not in self.viewer.layers:
            self.controller.segment()
            finish(self.controller)
        if (labels := self.expected()) is None:
            assert self.controller.status.is_error
        else:
            np.testing.assert_array_equal(self.viewer.layers["Preview"].data, labels)

    @invariant()
    def the_layers_hold_the_model(self):
        self.controller.poll()
        np.testing.assert_array_equal(self.selection.scribbles.data, self.strokes)
        np.testing.assert_array_equal(self.selection.kept.data if self.selection.kept else 0, self.kept)
        assert self.controller.history.can_undo == bool(self.steps)


TestAnnotator = Annotator.TestCase
TestAnnotator.settings = settings(
    max_examples=12, stateful_step_count=30, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)
