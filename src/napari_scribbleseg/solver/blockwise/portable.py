"""A model that holds every global statistic, and no map of an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.blockwise.overview import Overview
from napari_scribbleseg.solver.blockwise.window import Frame
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.default_model.appearance import Appearance
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.detail import Detail, filtered
from napari_scribbleseg.solver.default_model.evidence import MEASURES, PROBABILITIES, Evidence, blend
from napari_scribbleseg.solver.default_model.features import Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.local_colours import LocalColours
from napari_scribbleseg.solver.default_model.model import SHARPNESS
from napari_scribbleseg.solver.default_model.parts import Parts
from napari_scribbleseg.solver.default_model.position import Position
from napari_scribbleseg.solver.default_model.weights import WEIGHTS
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Shorts
from napari_scribbleseg.solver.settings import Meaning
from napari_scribbleseg.solver.strokes import Strokes

_CHANGES = 1  # The measure by which a label is nearest just where its strokes' own object lies.


@dataclass(frozen=True, eq=False)
class Guide:
    """Where the strokes lie in the image that the blocks are cut from, and what they mean."""

    strokes: Strokes
    declared: Sequence[Meaning | None]
    intent: Intent
    path_scale: float
    overview: Overview

    def measure(self, position: Position, frame: Frame, box: Box, winners: Shorts, measures: Floats) -> None:
        """Fill in a block's distances. Unless they are known, paths start from its strokes and from its cuts."""
        device, grid, strokes = position.device, position.grid, box.own(self.strokes)
        probabilities, distances = measures[:PROBABILITIES], measures[PROBABILITIES:]
        beyond = {face: self.overview.on_face(box, grid, face) for face in box.cuts(frame.whole)}
        if "object" in self.declared:
            parts, cells = Parts.of(device, winners), np.arange(winners.size).reshape(grid.shape)
            marks = [(strokes.labels, grid.cells_around(strokes.positions)[0])]
            marks += [(far[_CHANGES].argmin(axis=0), cells.take(end, axis)) for (axis, end), far in beyond.items()]
            labels, places = (np.concatenate(column, axis=None) for column in zip(*marks, strict=True))
            parts.rule_out(device, probabilities, parts.marked(labels, places, len(self.declared)), self.declared)
        if (known := self.overview.of_cells(frame, box)) is not None:
            distances[...] = device.xp.asarray(known)
            return
        position.start(distances, strokes, self.intent.surrounding, frame.border_in(box))
        for (axis, end), far in beyond.items():
            face = distances[(slice(None),) * (2 + axis) + (end,)]
            face[...] = device.xp.minimum(face, device.xp.asarray(far))
        position.measure(blend(device, probabilities), distances)


@dataclass(eq=False)
class _Looks:
    """What is kept of a box's features."""

    grid: Grid
    colours: Floats
    probabilities: Floats
    winners: Shorts
    position: Position | None


@dataclass(frozen=True, eq=False)
class Portable:
    """It lies on the host, so it can be saved or sent to another process."""

    palette: Palette
    edge_scale: float
    appearance: Appearance
    label_terms: NDArray[np.float64]
    """See `Evidence.label_terms`."""
    colour_totals: Floats
    """See `LocalColours.totals`."""

    def apply(
        self,
        device: Device,
        pixels: NDArray[Any],
        frame: Frame,
        outer: Box,
        inner: Box,
        guide: Guide | None,
        control: Control,
    ) -> DataTerm:
        """The data term of the `inner` box, from the user's values in the `outer` one. Without a guide, by looks.

        Only the widest filters need all of that. The steps after them work in a box halfway between the two.
        """
        image = Image.scaled(device, pixels, frame.levels, frame.spacing)
        features, image = filtered(image, self.palette, Grid.over(image, frame.strides))
        image = replace(image, channels=_cropped(device, image.channels, inner.seen_from(outer)))
        control.report(0.4)

        middle = Box.between(*np.add(inner, outer) // 2).grown(0, outer, frame.strides)
        looks = self._looks(device, features, frame.cells(middle).seen_from(frame.cells(outer)), guide)
        del features  # They would otherwise add to the peak of memory.
        control.report(0.6)

        evidence = self._evidence(device, looks, frame, middle, guide)
        control.report(0.8)

        detail = Detail.of(image, self.palette, self.edge_scale)
        local_colours = LocalColours.of(evidence, looks.grid, looks.colours, WEIGHTS, self.colour_totals)
        costs = local_colours.costs(device, detail.colours, inner.seen_from(middle).start)
        return DataTerm(costs, detail.edge_weights, evidence.intent.smoothness, SHARPNESS)

    def _looks(self, device: Device, features: Features, cells: Box, guide: Guide | None) -> _Looks:
        """Judge all the features, and keep what lies in these cells."""
        grid, position = replace(features.grid, shape=cells.shape), None
        probabilities = device.empty(PROBABILITIES, len(self.label_terms), *features.grid.shape)
        winners = _cropped(device, self.appearance.judge(features, probabilities), cells)
        if guide:
            position = Position.of(features, self.palette.strengths, guide.path_scale)
            position = replace(position, grid=grid, edge_steps=_cropped(device, position.edge_steps, cells))
        return _Looks(grid, _cropped(device, features.colours, cells), probabilities[cells.trailing], winners, position)

    def _evidence(self, device: Device, looks: _Looks, frame: Frame, box: Box, guide: Guide | None) -> Evidence:
        labels = len(self.label_terms)
        measures = device.empty(MEASURES if guide else PROBABILITIES, labels, *looks.grid.shape)
        measures[:PROBABILITIES], looks.probabilities = looks.probabilities, measures[:PROBABILITIES]  # Keeps one copy.
        if guide and looks.position:
            guide.measure(looks.position, frame, box, looks.winners, measures)
        return Evidence(device, measures, self.label_terms, guide.intent if guide else Intent.all_alike(labels))


def _cropped(device: Device, volumes: NDArray[Any], box: Box) -> NDArray[Any]:
    part: NDArray[Any] = device.xp.ascontiguousarray(volumes[box.trailing])
    return part
