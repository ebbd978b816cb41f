"""The paper's data term and edge weight. docs/method.md says how its constants are read."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.edges import gradient_magnitude
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.paper_model.density import parzen_sums
from napari_scribbleseg.solver.paper_model.points import PointTrees, nearest_distances, z_order
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes

DATA_WEIGHT = 0.008
"""The paper's λ."""
DENSITY_RANGE = 1e-7
"""Densities below this fraction of the highest all mean the same: that no stroke looks like the pixel."""
_NEGLIGIBLE = 0.01  # Of the least density that counts.
_FAR = 1e6  # Stands in for the colour of a missing pixel.


@dataclass(frozen=True, eq=False)
class PaperLearner:
    """Fits the paper's model."""

    image: Image

    def data_term(self, strokes: Strokes, settings: Settings, control: Control) -> DataTerm:
        """See `Learner.data_term`."""
        return self.fit(strokes, settings, control.part(0, 0.3)).apply(self.image, control.part(0.3, 1))

    def fit(self, strokes: Strokes, settings: Settings, control: Control) -> "PaperModel":
        """Collect the stroke pixels, and find the highest density, which lies on one of them."""
        image, device = self.image, self.image.device
        factors = image.proportions
        values = image.channels[(slice(None), *device.xp.asarray(strokes.positions))]
        colours = _colours(device.xp, values, factors, settings)
        places = (strokes.positions * np.array(image.spacing)[:, None]).astype(np.float32)
        samples = np.concatenate([device.to_host(colours), places])
        known = samples[0] < _FAR
        members = [strokes.labels == label for label in range(len(strokes.ids))]
        model = PaperModel(
            settings,
            factors,
            PointTrees.of(device, [samples.T[member & known] for member in members]),
            PointTrees.of(device, [places.T[member] for member in members]),
        )
        if not known.any():
            return model
        # Measured against the other labels, a stroke pixel is as good as infinitely far away.
        distances = device.xp.asarray(np.where(members, 0, _FAR)[:, known], np.float32)
        densities = model.densities(device, device.xp.asarray(samples[:, known]), distances, control)
        return replace(model, floor=DENSITY_RANGE * float(densities.max()))


@dataclass(frozen=True, eq=False)
class PaperModel:
    """The stroke pixels and the image's scales."""

    settings: Settings
    factors: tuple[float, ...]
    samples: PointTrees
    places: PointTrees
    floor: float = DENSITY_RANGE

    def apply(self, image: Image, control: Control) -> DataTerm:
        """The costs of the image that it was fitted on."""
        device, xp, (count, *shape) = image.device, image.device.xp, image.channels.shape
        colours = _colours(xp, image.channels.reshape(count, -1), self.factors, self.settings)
        places = xp.indices(shape, np.float32).reshape(3, -1)
        pixels = xp.concatenate([colours, places * xp.array(image.spacing, np.float32)[:, None]])
        distances = nearest_distances(device, self.places, tuple(shape), image.spacing)
        densities = self.densities(device, pixels, distances.reshape(len(distances), -1), control)
        costs = -DATA_WEIGHT * xp.log(xp.maximum(densities, self.floor))
        weights = xp.exp(-self.settings.edge_strength * gradient_magnitude(image, self.factors))
        return DataTerm(costs.reshape(distances.shape), weights, smoothness=1.0, sharpness=1 / DATA_WEIGHT)

    def densities(self, device: Device, pixels: Floats, distances: Floats, control: Control) -> Floats:
        """By label, the density at pixels (columns of colours and position) that far from the label's strokes."""
        xp, settings = device.xp, self.settings
        order = z_order(xp, xp.minimum(pixels[:3], 4 * 255 / settings.color_width))
        pixels = pixels.take(order, axis=1)
        if math.isinf(settings.position_width):
            falloffs, constants = xp.zeros(distances.shape, np.float32), 1.0
        else:
            constants = 1 / xp.maximum(settings.position_width * distances.take(order, axis=1), 1)
            falloffs = 0.5 * constants * constants
        cutoff = -math.log(_NEGLIGIBLE * self.floor)
        joint = parzen_sums(
            device, self.samples, pixels, falloffs, cutoff, control.part(0, 0.1 if settings.conditional else 1)
        )
        if settings.conditional:
            colourless = xp.concatenate([xp.zeros_like(pixels[:3]), pixels[-3:]])
            joint /= xp.maximum(
                parzen_sums(device, self.samples.colourless(), colourless, falloffs, cutoff, control.part(0.1, 1)),
                1e-30,
            )
        else:
            joint *= constants
        densities: Floats = xp.empty_like(joint)
        densities[:, order] = joint
        return densities


def _colours(xp: Any, values: NDArray[Any], factors: tuple[float, ...], settings: Settings) -> Floats:
    """Three rows or more, scaled so that the colour kernel is exp(-distance²)."""
    colours: Floats = xp.zeros((max(len(values), 3), values.shape[1]), np.float32)
    if math.isfinite(settings.color_width):
        scales = xp.array(factors, np.float32) * np.float32(255 / math.sqrt(2) / settings.color_width)
        colours[: len(values)] = xp.clip(values * scales[:, None], -_FAR / 2, _FAR / 2)
        xp.copyto(colours, _FAR, where=xp.isnan(colours).any(axis=0))
    return colours
