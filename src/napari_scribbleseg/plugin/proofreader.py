"""Reopen, split, merge and delete the kept objects that the strokes point at."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from napari.layers import Labels
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.changes import STROKES_KEY, Change, Edit, Reopened, box_around, indices_where, writable
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.inputs import Channels, Indices, Inputs
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import KeepAs, Numbering
from napari_scribbleseg.plugin.placing import NAMES_KEY
from napari_scribbleseg.plugin.wording import counted
from napari_scribbleseg.solver.proofreading import cores, split_object

Plan = tuple[Change, str]


@dataclass(frozen=True, eq=False)
class _Pointed:
    """The kept objects under the middle of the strokes, in indices of the whole grid."""

    inputs: Inputs
    scribbles: Labels
    kept: Labels
    strokes: Indices
    ids: list[int]

    @classmethod
    def find(cls, inputs: Inputs, scribbles: Labels, kept: Labels) -> Self:
        inputs.check()
        inputs.require_same_grid()
        strokes = inputs.on_grid(indices_where(inputs.read(inputs.scribbles) != 0))
        if strokes[0].size:
            box = box_around(strokes)
            if ids := np.setdiff1d(writable(kept)[box][cores(writable(scribbles)[box])], 0).tolist():
                return cls(inputs, scribbles, kept, strokes, ids)
        raise ValueError("No stroke lies on a kept object. Paint on the objects that you mean, then press again.")

    def pixels(self, ids: list[int]) -> Indices:
        return self.inputs.on_grid(indices_where(np.isin(self.kept.data[self.inputs.window], ids, kind="sort")))

    def only(self, verb: str) -> int:
        if len(self.ids) > 1:
            raise ValueError(f"The strokes lie on {len(self.ids)} objects. Erase all but those on the one to {verb}.")
        return self.ids[0]

    def change(self, pixels: Indices, after: ArrayLike) -> Change:
        """Write `after`, and clear the strokes."""
        edits = Edit.plan(self.kept, pixels, after), Edit.plan(self.scribbles, self.strokes, 0)
        return Change(*edits, self.inputs.frame, strokes_by_id=dict.fromkeys(self.ids))


class Proofreader:
    """Each correction is planned in the background, and is one step for Undo."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def reopen(self) -> None:
        """Return one object to Preview, with its shape, id and strokes."""
        self._correct("Reopening.", _reopen)

    def split(self) -> None:
        """Cut one object into a part for each stroke. The largest keeps the id."""
        self._correct("Splitting.", _split)

    def merge(self) -> None:
        """Give the objects the smallest of their ids."""
        self._correct("Merging.", _merge)

    def delete(self) -> None:
        """Take the objects out of Kept."""
        self._correct("Deleting.", _delete)

    def _correct(self, description: str, plan: Callable[[_Pointed], Plan]) -> None:
        controller = self._controller
        with controller.action():
            controller.history.require_none_open()
            layers = controller.selection.require_scribbles(), controller.selection.require_kept()
            find = partial(_Pointed.find, controller.capture(), *layers)
            controller.chores.start(description, lambda: plan(find()), self._carry_out)

    def _carry_out(self, plan: Plan) -> None:
        change, report = plan
        if all(map(self._controller.selection.includes, change.layers)):
            self._controller.apply(change)
            self._controller.notify(Status(f"{report} Undo takes it back."))


def _delete(pointed: _Pointed) -> Plan:
    change = replace(pointed.change(pointed.pixels(pointed.ids), 0), strokes_by_id={})
    return change, f"Deleted {counted(len(pointed.ids), 'object')}."


def _merge(pointed: _Pointed) -> Plan:
    first, *others = pointed.ids
    if not others:
        raise ValueError(f"The strokes lie only on object {first}. Paint on each of the objects to merge.")
    return pointed.change(pointed.pixels(others), first), f"Merged {len(pointed.ids)} objects into object {first}."


def _split(pointed: _Pointed) -> Plan:
    label, inputs, kept = pointed.only("split"), pointed.inputs, pointed.kept.data
    pixels = pointed.pixels([label])
    box = box_around(pixels)
    image, inside, strokes = Channels(inputs.images)[:, *box], kept[box] == label, pointed.scribbles.data[box]
    parts = split_object(image, inside, strokes, spacing=inputs.grid.spacing, channel_axis=0)[inside] - 1
    ranks = np.argsort(np.argsort(-np.bincount(parts)))
    ids = np.where(ranks == 0, label, ranks + int(kept.max()))
    name = pointed.kept.metadata.get(NAMES_KEY, {}).get(label)
    names = dict.fromkeys(ids.tolist(), name) if name else {}
    change = replace(pointed.change(pixels, ids[parts]), names=names, numbering=Numbering(KeepAs.OBJECTS))
    return change, f"Split object {label} into {', '.join(map(str, sorted(ids)))}."


def _reopen(pointed: _Pointed) -> Plan:
    label, inputs, background = pointed.only("reopen"), pointed.inputs, Legend.of(pointed.scribbles).background
    pixels, painted_with = pointed.pixels([label]), 2 if background == 1 else 1
    strokes = np.zeros(inputs.grid.shape, pointed.scribbles.data.dtype)
    stored: SparseLabels | None = pointed.kept.metadata.get(STROKES_KEY, {}).get(label)
    if stored and _still_describes(stored, pointed.kept.data, label, background, inputs.frame):
        strokes[stored.indices] = stored.values
        painted_with = int(stored.labels[stored.labels != background][0])
    else:
        box = box_around(pixels)
        strokes[box] = painted_with * cores(pointed.kept.data[box] == label)
    redrawn = inputs.on_grid(indices_where(strokes[inputs.window] != inputs.read(inputs.scribbles)))
    in_frame = (pixels[0] - (inputs.frame or 0), *pixels[1:])
    reopened = Reopened(label, inputs.frame, in_frame, SparseLabels.of(strokes[inputs.window]), painted_with)
    edits = Edit.plan(pointed.kept, pixels, 0), Edit.plan(pointed.scribbles, redrawn, strokes[redrawn])
    return Change(*edits, inputs.frame, reopened=reopened), f"Reopened object {label}."


def _still_describes(
    strokes: SparseLabels, kept: NDArray[Any], label: int, background: int | None, frame: int | None
) -> bool:
    """Whether the object holds its old strokes and none of the background's. It may have been edited since."""
    if strokes.shape != kept.shape or (frame is not None and strokes.indices[0][0] != frame):
        return False
    found, is_object = kept[strokes.indices], strokes.values != background
    is_inside = found == label
    return bool(is_inside.any() and np.all((is_inside == is_object) | (~is_inside & (found != 0))))
