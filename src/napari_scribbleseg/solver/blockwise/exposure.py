"""The intensity scale of an image that a model was not taught on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.window import Window, pooled_sample
from napari_scribbleseg.solver.image import Level, even_sample, robust_range

_DIM = 1 / 3  # Of the taught range.
_PATCH = 4
_PATCHES = 2**14
_BLANK = 5.0  # `_structure` is about 2.3 in white noise, and 4 where it is blurred over a pixel.


def own_levels(spots: Sequence[Window], taught: Sequence[Level]) -> tuple[Level, ...]:
    """Each channel's own range, so that exposure does not matter.

    A dim one that shows only noise keeps the taught range, since stretched noise would pass for objects.
    """
    sample, levels = pooled_sample(spots), []
    for level in taught:
        own = Level(level.channel, *robust_range(sample[level.channel]))
        is_dim = own.span < _DIM * level.span
        is_blank = is_dim and (own.span == 0 or _structure([spot.pixels[level.channel] for spot in spots]) < _BLANK)
        levels.append(level if is_blank else own)
    return tuple(levels)


def typical_levels(images: Iterable[Sequence[Window]], kept: Sequence[Level]) -> tuple[Level, ...]:
    """For each kept channel, the middle one of its ranges in the images, or the kept one if that is empty."""
    samples, levels = [pooled_sample(spots) for spots in images], []
    for level in kept:
        own = sorted((robust_range(sample[level.channel]) for sample in samples), key=lambda extent: extent[1])
        typical = Level(level.channel, *own[len(own) // 2])
        levels.append(typical if typical.span > 0 else level)
    return tuple(levels)


def _structure(volumes: Sequence[NDArray[Any]]) -> float:
    """The range of the steps between neighbouring patches, over the mean step between neighbouring pixels."""
    steps, noise = [], []
    for volume in volumes:
        depth, height, width = volume.shape
        if width >= 2 * _PATCH:
            corners = depth, max(height - _PATCH + 1, 1), width - 2 * _PATCH + 1
            z, y, x = np.unravel_index(even_sample(int(np.prod(corners)), _PATCHES // len(volumes)), corners)
            rows, columns = np.indices((min(_PATCH, height), 2 * _PATCH))[..., None]
            pairs = volume[z, y + rows, x + columns].astype(np.float64)
            steps.append(pairs[:, :_PATCH].mean(axis=(0, 1)) - pairs[:, _PATCH:].mean(axis=(0, 1)))
            noise.append(abs(np.diff(pairs, axis=1)).mean(axis=(0, 1)))
    known = np.concatenate([[], *noise])
    known = known[np.isfinite(known)]
    return robust_range(np.concatenate(steps))[1] / float(known.mean()) if known.any() else 0.0
