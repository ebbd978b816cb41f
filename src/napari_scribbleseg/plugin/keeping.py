"""Keep: move a result's foreground into the user's layer."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from skimage import measure

from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.changes import Change, Edit, box_around, indices_where
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.request import Request


class KeepAs(StrEnum):
    """How kept pixels are numbered."""

    CLASSES = "classes"
    OBJECTS = "separate objects"


def class_numbers(labels: NDArray[Any], background: int | None) -> NDArray[Any]:
    """Write the background as 0 and close the gap. A label's number never depends on which others are painted."""
    if background is None:
        return labels
    return np.where(labels == background, 0, labels - (labels > background))


def class_names(legend: Legend) -> dict[int, str]:
    """The labels' names, by the number that each has as a kept class."""
    named = [label for label in legend.names if label != legend.background]
    return {int(class_numbers(np.array(label), legend.background)): legend.names[label] for label in named}


def stroke_numbers(classes: NDArray[Any], background: int | None) -> NDArray[Any]:
    """The inverse of `class_numbers`."""
    if background is None:
        return classes
    wide = classes.astype(np.promote_types(classes.dtype, np.uint32))
    return np.where(wide == 0, background, wide + (wide >= background))


@dataclass(frozen=True)
class Keep:
    """One press of Keep."""

    scribbles: Labels
    kept: Labels
    keep_as: KeepAs

    def plan(self, request: Request, labels: NDArray[Any]) -> Change:
        """Write the foreground of `labels`, a frame, and clear the strokes. Planning checks it all, on any thread."""
        snapshot, legend = request.snapshot, Legend.of(self.scribbles)
        inputs = snapshot.inputs
        within = indices_where((labels != 0) & (labels != legend.background))
        values = class_numbers(labels[within], legend.background)
        if not values.size:
            raise ValueError("There is nothing to keep but background. Paint on an object with another label.")
        names = {}
        if request.reopened is not None:
            values = np.full(len(values), request.reopened.label)
        elif self.keep_as is KeepAs.OBJECTS:
            pieces = measure.label(class_numbers(labels[box_around(within)], legend.background))
            values = pieces[pieces != 0].astype(np.uint64) + int(np.max(self.kept.data))
        else:
            names = class_names(legend)
        strokes, ids = inputs.on_grid(snapshot.strokes.indices), np.unique(values).tolist()
        is_one_new_object = len(ids) == 1 and not (snapshot.kept and ids[0] in snapshot.kept.labels)
        remembered = None
        if is_one_new_object and inputs.scribbles.grid.matches(inputs.grid):
            remembered = SparseLabels.at(inputs.grid.shape, strokes, snapshot.strokes.values)
        return Change(
            Edit.filling(self.kept, inputs.on_grid(within), values),
            Edit.plan(self.scribbles, strokes, 0, before=snapshot.strokes.values),
            inputs.frame,
            strokes_by_id=dict.fromkeys(ids, remembered),
            names=names,
            is_keep=True,
        )
