"""What speaks for the object at each cell and pixel. No term depends on whether it is brighter or darker."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.default_model.evidence import DOUBT, PROBABILITIES, Evidence
from napari_scribbleseg.solver.default_model.features import GRAIN
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.model import DefaultLearner
from napari_scribbleseg.solver.default_model.position import squared_changes
from napari_scribbleseg.solver.default_model.sweeps import FAR
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats
from napari_scribbleseg.solver.object_model import paths
from napari_scribbleseg.solver.strokes import Strokes

_EDGE_SCALES = 0, 2, 3  # Of the features. The default model's own paths see the edges between the first two.
_SIGMAS = 2.5, 5.0, 11.0  # Each smooths the guess further.
_SURE = 20.0  # In log odds, and as the handicap of a path that starts on the wrong side of the guess.


class Contrast(NamedTuple):
    """How the object's colour differs from that of its rim."""

    mean: Floats
    variance: float
    direction: Floats
    size: float

    def rise(self, colours: Floats) -> Floats:
        """How far colours lie from the object's mean, towards the rim's."""
        projected: Floats = ((colours - self.mean) * self.direction).sum(axis=0)
        return projected

    def misfit(self, colours: Floats) -> Floats:
        """Their squared distance from the object's mean, over its variance."""
        squares: Floats = ((colours - self.mean) ** 2).sum(axis=0) / self.variance
        return squares


@dataclass(frozen=True, eq=False)
class Scene:
    """One box and its strokes. A guess is the log odds of the object at each cell."""

    device: Device
    grid: Grid
    colours: Floats
    """At the cells, by the three finest scales and by colour."""
    pixel_colours: Floats
    edge_weights: Floats
    default_odds: Floats
    """The default model's, at the pixels."""
    starts: Floats
    """For paths from the strokes."""
    edge_prices: Floats
    fixed_terms: Floats
    first_guess: Floats

    @classmethod
    def of(
        cls, learner: DefaultLearner, strokes: Strokes, parts: NDArray[np.bool_], evidence: Evidence, default: DataTerm
    ) -> "Scene":
        """From what the default model made of the strokes. `parts` says which labels belong to the object."""
        device, xp, grid = learner.image.device, learner.image.device.xp, learner.grid
        sides = [xp.asarray(np.flatnonzero(side)) for side in (parts, ~parts)]
        marked, cells = np.zeros((2, *grid.shape), bool), grid.cells_around(strokes.positions)
        marked.reshape(2, -1)[1 - parts[strokes.labels], cells] = True
        starts, reach = xp.asarray(FAR * ~marked, np.float32), paths.straight(device, grid, marked)
        terms, features, strengths = _log_distances(xp, reach + 1), learner.features.values, learner.palette.strengths
        for scale in _EDGE_SCALES:
            squares, _ = squared_changes(device, grid, features[scale, :GRAIN], strengths)
            terms += [xp.log(squares.sum(axis=0) + 0.1)]
            terms += _log_distances(xp, paths.along(device, grid, starts, squares + DOUBT))
        for probabilities in evidence.measures[:PROBABILITIES]:
            terms += [_logit(xp, probabilities[sides[0]].sum(axis=0))]
        for distances in evidence.measures[PROBABILITIES:]:
            terms += _log_distances(xp, xp.stack([distances[side].min(axis=0) for side in sides]))
        default_odds = xp.arcsinh(default.costs[sides[1]].min(axis=0) - default.costs[sides[0]].min(axis=0))
        clearances = device.to_host(reach[0])[marked[1]]
        overall = marked[0].sum(), 2 + clearances.min(), 2 + np.median(clearances), 1 + (grid.shape[0] > 1)
        terms += [grid.thinned(device, default_odds), *(xp.full(grid.shape, np.log(x), np.float32) for x in overall)]
        count = len(learner.detail.colours)
        factors = xp.array(strengths[:count], np.float32)[:, None, None, None]
        colours, pixel_colours = features[:3, :count] * factors, learner.detail.colours * factors
        edge_prices = learner.position.edge_steps / xp.array(grid.spacing, np.float32)[:, None, None, None] + 0.1
        pixels = pixel_colours, default.edge_weights, default_odds
        return cls(device, grid, colours, *pixels, starts, edge_prices, xp.stack(terms), 2 - reach[0] / 1.5)

    def cell_terms(self, guess: Floats) -> Floats:
        """The terms for a better guess."""
        device, xp, grid = self.device, self.device.xp, self.grid
        inside, around, contrast = self._read(guess)
        rises = [contrast.rise(colours) for colours in self.colours]
        ridges, misfit = rises[1] - rises[2], contrast.misfit(self.colours[0])
        ridges /= abs(ridges).mean() + 1e-3
        thickness = float(inside.sum() / ((inside * (1 - around[0])).sum() + 1))
        terms = [xp.arcsinh(guess), *(_logit(xp, share) for share in around), xp.arcsinh(ridges), xp.log(misfit + 0.3)]
        terms += [xp.arcsinh(rise / (contrast.size + 0.1)) for rise in rises[:2]]
        overall = thickness, 0.1 + contrast.size / contrast.variance**0.5
        terms += [xp.full(grid.shape, np.log(x), np.float32) for x in overall]
        ridges, beyond = xp.maximum(ridges, 0), xp.maximum(rises[0] / (contrast.size + 0.3), 0) ** 2
        for prices in xp.minimum(misfit, 50) ** 2 / 20, ridges * ridges * ridges, 3 * beyond * beyond:
            terms += _log_distances(xp, paths.through(device, grid, self.starts, prices + 0.01))
        terms += _log_distances(xp, paths.along(device, grid, _SURE * xp.stack([1 - inside, inside]), self.edge_prices))
        stacked: Floats = xp.stack([*self.fixed_terms, *terms])
        return stacked

    def pixel_terms(self, guess: Floats) -> Floats:
        """The terms for the last step, which places the outline between the cells."""
        device, xp, grid = self.device, self.device.xp, self.grid
        inside, around, contrast = self._read(guess)
        rises, pixel_rises = contrast.rise(self.colours[0]), contrast.rise(self.pixel_colours)
        # The mean rise of the object and of its background, near each cell.
        shares = xp.stack([inside, 1 - inside])
        sums = blur(device, xp.stack([shares * rises, shares]), _SIGMAS[0], grid.spacing)
        own, other = sums[0] / (sums[1] + DOUBT)
        smooth = xp.stack([xp.arcsinh(guess), _logit(xp, around[0]), (own + other) / 2, other - own])
        terms = device.empty(len(smooth) + 2, *pixel_rises.shape)
        _interpolate(device, grid, smooth, terms[:-2])
        middle, step = terms[2:4]
        xp.tanh((pixel_rises - middle) * step / (step * step + 0.05), out=middle)
        xp.tanh(abs(step), out=step)
        terms[-2], terms[-1] = self.edge_weights, self.default_odds
        return terms

    def _read(self, guess: Floats) -> tuple[Floats, list[Floats], Contrast]:
        """The object's probability, the same ever more smoothed, and its contrast."""
        device, xp, colours = self.device, self.device.xp, self.colours[0]
        inside = 1 / (1 + xp.exp(-guess.clip(-_SURE, _SURE)))
        inside[self.starts[1] == 0], inside[self.starts[0] == 0] = 0, 1
        around = [inside]
        for sigma in _SIGMAS:
            around.append(blur(device, around[-1], sigma, self.grid.spacing))
        core, rim = inside * inside, (1 - inside) ** 2 * around[-1]
        own, other = ((colours * w).sum(axis=(1, 2, 3), keepdims=True) / (w.sum() + 1e-6) for w in (core, rim))
        variance = float(((colours - own) ** 2 * core).sum() / core.sum()) + 0.01
        size = float(((other - own) ** 2).sum()) ** 0.5 + 1e-3
        return inside, around[1:], Contrast(own, variance, (other - own) / size, size)


def _interpolate(device: Device, grid: Grid, volumes: Floats, out: Floats) -> None:
    """From the cells to the pixels. Rows go first, while the volumes are small, as they are the slowest to spread."""
    for axis in -1, -2, -3:
        if grid.strides[axis] > 1:
            cells, shape = volumes.swapaxes(0, axis), (*volumes.shape[:axis], *out.shape[axis:])
            volumes = out if shape == out.shape else device.empty(*shape)
            pixels = volumes.swapaxes(0, axis)
            pixels[::2] = cells[: (len(pixels) + 1) // 2]
            device.xp.add(cells[:-1], cells[1:], out=pixels[1::2])
            pixels[1::2] *= 0.5
    if volumes is not out:
        out[...] = volumes


def _logit(xp: Any, probabilities: Floats) -> Floats:
    odds: Floats = xp.log((probabilities + DOUBT) / (1 + DOUBT - probabilities))
    return odds


def _log_distances(xp: Any, pair: Floats) -> list[Floats]:
    """Each on its own, and which is the nearer."""
    own, other = xp.log(pair + 1)
    return [own, other, xp.tanh(other - own)]
