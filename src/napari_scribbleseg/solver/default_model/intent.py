"""What the strokes' arrangement says about the user's aim."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from napari_scribbleseg.solver.default_model.examples import COUNT, Examples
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

    @classmethod
    def of(
        cls,
        examples: Examples,
        spacing: tuple[float, ...],
        marked: Sequence[NDArray[np.intp]],
        declared: Sequence[Meaning | None],
    ) -> "Intent":
        """From the parts that each label's examples lie in, and the meanings that the user gave."""
        alike = alike_share(marked, declared)
        step = COUNT // max(_POINTS, len(declared) * 2)
        points, labels = examples.positions[:, ::step].T.astype(np.float64) * spacing, examples.labels[::step]
        surrounding = _ramp(_relative_spreads(points, labels), _SURROUNDING) * (1 - alike)
        return cls(alike, _ramp(_log_clearances(points, labels), _LOG_CLEARANCE), surrounding, meant(alike, declared))

    @classmethod
    def all_alike(cls, labels: int) -> "Intent":
        """For an image without strokes."""
        return cls(1.0, np.zeros(labels), np.zeros(labels), ["alike"] * labels)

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


def alike_share(marked: Sequence[NDArray[np.intp]], declared: Sequence[Meaning | None]) -> float:
    """See `Intent.alike`."""
    scatters = np.array(
        [0 if given == "object" else _scatter(own) for own, given in zip(marked, declared, strict=True)]
    )
    return 1.0 if "alike" in declared else float(_ramp(scatters, _SCATTER).max())


def meant(alike: float, declared: Sequence[Meaning | None]) -> list[Meaning]:
    """Each label's meaning, as declared or else as inferred."""
    return [given or ("alike" if alike > _CALLED_ALIKE else "object") for given in declared]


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
