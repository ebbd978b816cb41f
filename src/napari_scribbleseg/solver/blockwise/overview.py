"""The distances from the strokes on a coarse grid, which tell a block what lies beyond its cuts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.blockwise.window import Frame
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.evidence import PROBABILITIES
from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.model import DefaultLearner
from napari_scribbleseg.solver.default_model.position import Face
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.settings import Meaning
from napari_scribbleseg.solver.strokes import Strokes


@dataclass(frozen=True, eq=False)
class Overview:
    """Beyond its last cells, their values go on."""

    distances: Floats
    """By measure, label, z, y and x, on the host."""
    first: tuple[float, ...]
    """Where the first cell lies in the whole image."""
    factors: tuple[int, ...]
    """The pixels from one cell to the next."""
    is_reduced: bool = False

    @classmethod
    def of(
        cls,
        reduced: Image,
        scene: Box,
        factors: tuple[int, ...],
        strokes: Strokes,
        handicaps: Floats,
        intent: Intent,
        meanings: Mapping[int, Meaning],
        control: Control,
    ) -> "Overview":
        """From the means of so many pixels of the scene. Those that were not read are missing."""
        device, shape = reduced.device, reduced.channels.shape[1:]
        cells = np.ravel_multi_index(tuple(scene.own(strokes).positions // np.array(factors)[:, None]), shape)
        cells, labels = np.divmod(np.unique(cells * len(strokes.ids) + strokes.labels), len(strokes.ids))
        coarse = Strokes(strokes.ids, labels, np.array(np.unravel_index(cells, shape)))
        learner = DefaultLearner(reduced, Grid.over(reduced, (1, 1, 1)))
        evidence = learner.evidence(coarse, meanings, control, intent, handicaps)
        distances = device.to_host(evidence.measures[PROBABILITIES:]).copy()
        missing = device.to_host(device.xp.isnan(reduced.channels).all(axis=0))
        if missing.any() and not missing.all():
            nearest = ndimage.distance_transform_edt(missing, reduced.spacing, False, True)
            distances = distances[:, :, *nearest]
        return cls(distances, tuple((scene.start + np.subtract(factors, 1) / 2).tolist()), factors, is_reduced=True)

    def of_cells(self, frame: Frame, box: Box) -> Floats | None:
        """A block's distances, if the overview has all of its very cells."""
        first = np.array(self.first) / frame.strides
        own, cells = Box.between(first, first + self.distances.shape[2:]), frame.cells(box)
        if self.is_reduced or cells.within(own) != cells:
            return None
        known: Floats = self.distances[cells.seen_from(own).trailing]
        return known

    def on_face(self, box: Box, grid: Grid, face: Face) -> Floats:
        """The distances at a face of a block's cells, without that axis.

        Each is the greatest of the coarse ones around it. One that is too low would let a label across a boundary,
        and on through the whole block.
        """
        values = self.distances
        for axis in face[0], *(other for other in range(3) if other != face[0]):
            cells = np.arange(grid.shape[axis])[face[1] if axis == face[0] else slice(None)]
            pixels = box.start[axis] + np.minimum(cells * grid.strides[axis], box.shape[axis] - 1)
            places = np.atleast_1d(pixels - self.first[axis]) / self.factors[axis]
            around = np.array([np.floor(places), np.ceil(places)], np.intp)
            values = values.take(around, axis - 3, mode="clip").max(axis=axis - 4)
        return values.squeeze(face[0] - 3)


def escapes(distances: Floats, examples: Examples, grid: Grid, factors: Sequence[int]) -> NDArray[np.float32]:
    """By measure and example, how far it is from its label's strokes to the far corner of a coarse cell around it.

    A coarse path starts with this handicap, or it would leave an object that is smaller than a cell for free.
    """
    reach = np.array([(-(factor // 2), factor // 2) for factor in factors])
    corners = examples.positions[:, None] + np.array(list(product(*reach))).T[..., None]
    cells = np.ravel_multi_index(tuple(corners // np.array(grid.strides)[:, None, None]), grid.shape, mode="clip")
    furthest: NDArray[np.float32] = distances.reshape(*distances.shape[:2], -1)[:, examples.labels, cells].max(axis=1)
    return furthest
