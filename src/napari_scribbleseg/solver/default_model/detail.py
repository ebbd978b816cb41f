"""What the model needs of an image at full resolution."""

from dataclasses import dataclass, replace

from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.features import DETAIL_SIGMA, MOST_COLOURS, Features
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.edges import gradient_magnitude
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.lanes import Floats

_LEAST_EDGE_WEIGHT = 0.02


def filtered(image: Image, palette: Palette, grid: Grid) -> tuple[Features, Image]:
    """The features at the cells, and the lightly smoothed colours at every pixel."""
    colours = palette.colours(image)
    smoothed = replace(image, channels=blur(image.device, colours, DETAIL_SIGMA, image.spacing))
    return Features.of(colours, smoothed, grid), smoothed


@dataclass(frozen=True, eq=False)
class Detail:
    """Each pixel's first few colours, and the weight of a boundary there."""

    colours: Floats
    edge_weights: Floats
    edge_scale: float

    @classmethod
    def of(cls, smoothed: Image, palette: Palette, edge_scale: float | None = None) -> "Detail":
        """From lightly smoothed colours. The scale of edges is their mean gradient, unless it is given."""
        xp, weights = smoothed.device.xp, gradient_magnitude(smoothed, palette.strengths)
        edge_scale = edge_scale or float(weights.mean()) + 1e-6
        weights *= weights
        weights += edge_scale**2
        xp.divide(edge_scale**2, weights, out=weights)
        weights += _LEAST_EDGE_WEIGHT
        return cls(smoothed.channels[:MOST_COLOURS], weights, edge_scale)
