"""The default model's parts, put together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.default_model.appearance import Appearance
from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.evidence import Evidence
from napari_scribbleseg.solver.default_model.features import DETAIL_SIGMA, GRAIN, Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.local_colours import MOST_COLOURS, LocalColours
from napari_scribbleseg.solver.default_model.position import Position
from napari_scribbleseg.solver.default_model.weights import WEIGHTS, Weights
from napari_scribbleseg.solver.edges import gradient_magnitude
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.settings import Meaning, Settings
from napari_scribbleseg.solver.strokes import Strokes

_SHARPNESS = 0.3
_LEAST_EDGE_WEIGHT = 0.02
_PATH_SCALES = slice(1, 3)  # Paths see edges in the mean of these: fine enough for outlines, too coarse for speckle.


@dataclass(frozen=True, eq=False)
class Detail:
    """What the model needs of a block at full resolution."""

    colours: Floats
    edge_weights: Floats
    edge_scale: float

    @classmethod
    def of(cls, smoothed: Image, palette: Palette, edge_scale: float | None = None) -> "Detail":
        """From lightly smoothed colours. The scale of edges is the block's mean gradient, unless it is given."""
        xp, weights = smoothed.device.xp, gradient_magnitude(smoothed, palette.strengths)
        edge_scale = edge_scale or float(weights.mean()) + 1e-6
        weights *= weights
        weights += edge_scale**2
        xp.divide(edge_scale**2, weights, out=weights)
        weights += _LEAST_EDGE_WEIGHT
        return cls(smoothed.channels[:MOST_COLOURS], weights, edge_scale)


def _smoothed(image: Image, colours: Floats) -> Image:
    return replace(image, channels=blur(image.device, colours, DETAIL_SIGMA, image.spacing))


class DefaultLearner:
    """Fits the default model, and keeps the image's features."""

    def __init__(self, image: Image) -> None:
        self.image, self.grid, self.palette = image, Grid.of(image), Palette.of(image)
        colours = self.palette.colours(image)
        smoothed = _smoothed(image, colours)
        features = Features.of(colours, smoothed, self.grid)
        self.detail = Detail.of(smoothed, self.palette)
        cell_colours = self.grid.thinned(image.device, self.detail.colours)
        self._appearance = Appearance(image.device, self.grid, features, cell_colours)
        self._position = Position.of(
            image.device, self.grid, features.values[_PATH_SCALES, :GRAIN].mean(axis=0), self.palette.strengths
        )

    def fit(self, strokes: Strokes, settings: Settings, control: Control) -> "DefaultModel":
        """See `Learner.fit`."""
        evidence = self.evidence(strokes, settings.meanings, control.part(0, 0.8))
        control.report(0.8)
        return self.weigh(strokes, evidence, WEIGHTS)

    def evidence(self, strokes: Strokes, meanings: Mapping[int, Meaning], control: Control) -> Evidence:
        """The part of fitting that the weights do not touch."""
        declared = [meanings.get(label) for label in strokes.ids.tolist()]
        return Evidence.gather(self._appearance, self._position, strokes, declared, control)

    def weigh(self, strokes: Strokes, evidence: Evidence, weights: Weights) -> "DefaultModel":
        """The rest of fitting."""
        meanings = dict(sorted(zip(strokes.ids.tolist(), evidence.intent.meanings, strict=True)))
        local_colours = LocalColours.of(evidence, self.grid, self._appearance.colours, weights)
        return DefaultModel(self, local_colours, evidence.intent.smoothness, meanings)


@dataclass(frozen=True, eq=False)
class DefaultModel:
    """Smooth maps of the whole image, which each block's own pixels then refine."""

    learner: DefaultLearner
    local_colours: LocalColours
    smoothness: float
    meanings: Mapping[int, Meaning]

    def apply(self, block: Image, origin: tuple[int, ...], control: Control) -> DataTerm:
        """See `Model.apply`. Within three pixels of a cut through the image, the block is smoothed a little amiss."""
        control.report(0)
        detail, palette = self.learner.detail, self.learner.palette
        if block is not self.learner.image:
            detail = Detail.of(_smoothed(block, palette.colours(block)), palette, detail.edge_scale)
        costs = self.local_colours.costs(block.device, detail.colours, origin)
        return DataTerm(costs, detail.edge_weights, self.smoothness, _SHARPNESS, meanings=self.meanings)
