"""What the strokes' arrangement says about the user's aim."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from skimage.measure import label as connected_parts

from napari_scribbleseg.solver.default_model.examples import COUNT, Examples
from napari_scribbleseg.solver.kernels.lanes import Shorts
from napari_scribbleseg.solver.settings import Meaning

Shares = NDArray[np.float64]

# Each pair bounds a ramp from 0 to 1.
_SCATTER = (0.2, 0.65)
_LOG_CLEARANCE = (2.5, 5.0)
_SURROUNDING = (1.0, 1.5)

_NEIGHBOURHOOD = (2.8, 10.0)  # For the closest and the loosest strokes.
_SMOOTHNESS = (8.0, 5.0, 30.0)  # By regime.
_CALLED_ALIKE = 1 / 3  # Look-alikes are found from about this share on.
_POINTS = 300


@dataclass(frozen=True, eq=False)
class Intent:
    """Shares from 0 to 1, all but the first by label."""

    alike: float
    """How far strokes mean all that looks like them. One label of many objects is enough: the rest must give way."""
    loose: Shares
    """How far the strokes keep from those of other labels."""
    surrounding: Shares
    """How far the strokes lie around all others, as a background's do."""
    meanings: list[Meaning]
    unwanted: NDArray[np.bool_] | None
    """The cells that look like a label declared as one object, but are not connected to its strokes."""

    @classmethod
    def of(
        cls, examples: Examples, spacing: tuple[float, ...], winners: Shorts, declared: list[Meaning | None]
    ) -> "Intent":
        """From the label that each cell looks like, on the host, and the meanings that the user gave."""
        parts = connected_parts(winners, background=-1, connectivity=1)
        cells = examples.cells[0]
        agreeing = winners.take(cells) == examples.labels
        marked = [parts.take(cells[agreeing & (examples.labels == label)]) for label in range(len(declared))]
        single = np.array([given == "object" for given in declared])
        scatters = np.where(single, 0, [_scatter(own) for own in marked])
        alike = 1.0 if "alike" in declared else float(_ramp(scatters, _SCATTER).max())
        unwanted = single[winners] & ~np.isin(parts, np.concatenate(marked)) if single.any() else None
        step = COUNT // max(_POINTS, len(declared) * 2)
        points, labels = examples.positions[:, ::step].T.astype(np.float64) * spacing, examples.labels[::step]
        surrounding = _ramp(_relative_spreads(points, labels), _SURROUNDING) * (1 - alike)
        meanings = [given or ("alike" if alike > _CALLED_ALIKE else "object") for given in declared]
        return cls(alike, _ramp(_log_clearances(points, labels), _LOG_CLEARANCE), surrounding, meanings, unwanted)

    @property
    def regimes(self) -> Shares:
        """By label, its shares in the three columns of the weights."""
        return np.array(
            [(self.alike, (1 - self.alike) * (1 - loose), (1 - self.alike) * loose) for loose in self.loose]
        )

    @property
    def neighbourhood(self) -> float:
        """The sigma over which local colours are averaged. Loose strokes speak of large regions."""
        least, most = _NEIGHBOURHOOD
        return float(least * (most / least) ** self.loose.mean())

    @property
    def smoothness(self) -> float:
        """The factor on the perimeter. Many small objects and thin layers bear less than one loosely marked object."""
        return float((self.regimes.mean(axis=0) * _SMOOTHNESS).sum())


def _ramp(values: NDArray[np.float64], bounds: tuple[float, float]) -> Shares:
    return np.interp(values, bounds, (0, 1))


def _scatter(parts: NDArray[np.intp]) -> float:
    """The chance that two stroke pixels lie in different parts. A small correction hardly moves it."""
    shares = np.unique(parts, return_counts=True)[1] / max(len(parts), 1)
    return float((shares * (1 - shares)).sum())


def _log_clearances(points: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """By label, the mean log distance from its points to the nearest of another label."""
    ends = np.searchsorted(labels, np.arange(labels[-1] + 2))
    distances = cdist(points, points, "sqeuclidean")
    for start, end in pairwise(ends):
        distances[start:end, start:end] = np.inf
    return np.bincount(labels, np.log(np.sqrt(distances.min(axis=1)) + 2)) / np.bincount(labels)


def _relative_spreads(points: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """By label, how much further its points lie from their centre than all other points do."""
    members = labels == np.arange(labels[-1] + 1)[:, None]
    squares = cdist(np.array([points[own].mean(axis=0) for own in members]), points, "sqeuclidean") + 1
    spreads: NDArray[np.float64] = np.sqrt(squares.mean(axis=1, where=members) / squares.mean(axis=1, where=~members))
    return spreads
