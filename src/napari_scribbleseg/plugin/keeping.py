"""Keep: move a result's foreground into the user's layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from skimage import measure

from napari_scribbleseg.io.numbering import class_names, class_numbers
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.changes import Change, Edit, box_around, indices_where
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import MOST_CLASSES, KeepAs, Numbering
from napari_scribbleseg.plugin.request import Request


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
        names, numbering = {}, None
        if request.reopened is not None:
            values = np.full(len(values), request.reopened.label)
        elif self.keep_as is KeepAs.OBJECTS:
            pieces = measure.label(class_numbers(labels[box_around(within)], legend.background))
            values = pieces[pieces != 0].astype(np.uint64) + int(np.max(self.kept.data))
            objects, firsts = np.unique(values, return_index=True)
            painted = zip(objects.tolist(), labels[tuple(axis[firsts] for axis in within)].tolist(), strict=True)
            names = {number: legend.names[label] for number, label in painted if label in legend.names}
            numbering = Numbering(KeepAs.OBJECTS)
        else:
            names = class_names(legend.names, legend.background)
            numbering = self._numbering_with_classes(values, legend)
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
            numbering=numbering,
        )

    def _numbering_with_classes(self, classes: NDArray[Any], legend: Legend) -> Numbering | None:
        """Refuse to write numbers that already mean something else."""
        wanted, known = Numbering(KeepAs.CLASSES, legend.background), Numbering.of(self.kept)
        if known == wanted or not (taken := np.unique(SparseLabels.of(self.kept.data).labels)).size:
            return wanted
        if known is not None and known.keep_as is KeepAs.CLASSES:
            former = "no background" if known.background is None else f"label {known.background} as the background"
            raise ValueError(
                f"The classes in '{self.kept.name}' were numbered with {former}, so these would mix with them. "
                "Choose that again, or keep in a new layer."
            )
        if (known is not None or len(taken) > MOST_CLASSES) and (shared := np.intersect1d(taken, classes)).size:
            raise ValueError(
                f"In '{self.kept.name}', number {shared[0]} is an object already. "
                "Keep as separate objects, or in a new layer."
            )
        return None
