"""The default model's parts, put together for an image in memory."""

from collections.abc import Mapping

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.default_model.appearance import Appearance, Lesson
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.detail import Detail, filtered
from napari_scribbleseg.solver.default_model.evidence import (
    MEASURES,
    PROBABILITIES,
    Evidence,
    blend,
    label_sums,
    label_terms,
)
from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.local_colours import LocalColours
from napari_scribbleseg.solver.default_model.parts import Parts
from napari_scribbleseg.solver.default_model.position import Position, border_of
from napari_scribbleseg.solver.default_model.weights import WEIGHTS, Weights
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.settings import Meaning, Settings
from napari_scribbleseg.solver.strokes import Strokes

SHARPNESS = 0.3


class DefaultLearner:
    """Fits the default model, and keeps the image's features."""

    def __init__(self, image: Image, grid: Grid | None = None) -> None:
        self.image, self.grid, self.palette = image, grid or Grid.of(image), Palette.of(image)
        self.features, smoothed = filtered(image, self.palette, self.grid)
        self.detail = Detail.of(smoothed, self.palette)
        self.position = Position.of(self.features, self.palette.strengths)

    def data_term(self, strokes: Strokes, settings: Settings, control: Control) -> DataTerm:
        """See `Learner.data_term`."""
        evidence = self.evidence(strokes, settings.meanings, control.part(0, 0.8))
        control.report(0.8)
        return self.weigh(strokes, evidence, WEIGHTS)

    def evidence(
        self,
        strokes: Strokes,
        meanings: Mapping[int, Meaning],
        control: Control,
        intent: Intent | None = None,
        handicaps: Floats | None = None,
    ) -> Evidence:
        """The part of fitting that the weights do not touch. A reduced image is told what the full one showed."""
        device, declared = self.image.device, [meanings.get(label) for label in strokes.ids.tolist()]
        examples, measures = Examples.of(strokes, self.grid), device.empty(MEASURES, len(declared), *self.grid.shape)
        probabilities, distances = measures[:PROBABILITIES], measures[PROBABILITIES:]
        _, (winners,) = Appearance.learn([Lesson(self.features, examples, probabilities)])
        control.report(0.4)
        parts = Parts.of(device, winners)
        marked = parts.marked(examples.labels, examples.cells[0], len(declared))
        parts.rule_out(device, probabilities, marked, declared)
        intent = intent or Intent.of(examples, self.grid.pixel_spacing, marked, declared)
        control.report(0.5)
        blended = blend(device, probabilities)
        self.position.start(distances, strokes, intent.surrounding, border_of(self.grid.shape), handicaps)
        self.position.measure(blended, distances)
        return Evidence(device, measures, label_terms(label_sums(device, blended)), intent)

    def weigh(self, strokes: Strokes, evidence: Evidence, weights: Weights) -> DataTerm:
        """The rest of fitting."""
        meanings = dict(sorted(zip(strokes.ids.tolist(), evidence.intent.meanings, strict=True)))
        local_colours = LocalColours.of(evidence, self.grid, self.features.colours, weights)
        costs = local_colours.costs(self.image.device, self.detail.colours, (0, 0, 0))
        return DataTerm(costs, self.detail.edge_weights, evidence.intent.smoothness, SHARPNESS, meanings=meanings)
