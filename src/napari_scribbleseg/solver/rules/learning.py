"""Penalties from example segmentations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.region import Region, shape_of
from napari_scribbleseg.solver.rules.dilation import dilated
from napari_scribbleseg.solver.rules.neighbourhood import Neighbourhood
from napari_scribbleseg.solver.rules.recipes import is_symmetric, rules_from_matrix
from napari_scribbleseg.solver.rules.rule import Labels, Rule, as_group
from napari_scribbleseg.solver.rules.terms import MOST_RULES


def learn_rules(
    segmentations: ArrayLike | Sequence[ArrayLike],
    *,
    within: float | None = None,
    direction: Sequence[float] | None = None,
    footprint: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    ignore: Labels | None = None,
) -> list[Rule]:
    """Soft rules against the pairs of labels that the examples seldom show near each other.

    Of the other labels' pixels near the label i, the label j has some share. The pair's penalty is minus the log of
    that share over an even share, so a pair that is at least that common is free, and gets no rule.

    Parameters
    ----------
    segmentations
        An array of labels, or a list of them. 0 is unlabelled and counts for nothing.
    within, direction, footprint
        What "near" means, as for a `Rule`.
    spacing
        The size of the examples' pixels.
    ignore
        More labels that count for nothing.
    """
    reach: dict[str, Any] = {"within": within, "direction": direction, "footprint": footprint}
    pattern = Rule(1, 2, **reach)
    examples = list(segmentations) if isinstance(segmentations, list | tuple) else [segmentations]
    regions = [Region.of(shape_of(example), spacing, None) for example in examples]
    volumes = [region.crop(example, "labels") for region, example in zip(regions, examples, strict=True)]
    ids = _ids(volumes, (0, *as_group(0 if ignore is None else ignore)))
    counts = np.zeros((len(ids), len(ids)))
    for region, volume in zip(regions, volumes, strict=True):
        neighbourhood = Neighbourhood.of(pattern, region)
        for row, label in enumerate(ids):
            near = volume[(dilated(Cpu(), volume == label, neighbourhood) > 0) & (volume != label)]
            counts[row] += np.bincount(np.searchsorted(ids, near[np.isin(near, ids)]), minlength=len(ids))
    # One more sighting of every pair keeps the penalties finite.
    counts += 1
    shares = counts / (counts.sum(axis=1, keepdims=True) - 1)
    penalties = np.maximum(-np.log(shares * (len(ids) - 1)), 0)
    return rules_from_matrix((penalties + penalties.T) / 2 if is_symmetric(**reach) else penalties, ids, **reach)


def _ids(volumes: list[NDArray[Any]], ignored: tuple[int, ...]) -> list[int]:
    if any(volume.dtype.kind not in "bui" for volume in volumes):
        raise TypeError("The examples must be whole numbers. Use a Labels layer, or convert them with `astype(int)`.")
    ids = sorted({int(label) for volume in volumes for label in np.unique(volume)}.difference(ignored))
    if len(ids) < 2:
        raise ValueError(
            "The examples hold fewer than two labels. Rules are learned from labels that lie near each other."
        )
    if ids[0] < 0:
        raise ValueError(f"The examples hold the label {ids[0]}. Number labels from 1, or name it in `ignore`.")
    if len(ids) * (len(ids) - 1) > MOST_RULES:
        raise ValueError(
            f"The examples hold {len(ids):,} labels, which would give more than {MOST_RULES:,} rules. "
            "Learn from classes, not from numbered objects."
        )
    return ids
