"""The image's channels as a few uncorrelated colours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.default_model.blur import blur
from napari_scribbleseg.solver.image import Image, even_sample
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import STRIDE, Floats, load_some, maximum, minimum, store_some, where

_MOST_COLOURS = 8
_SAMPLE_SIZE = 8192
_LEAST_VARIANCE = 1e-5  # Of the first colour's.
OVERSHOOT = 0.25  # Of a channel's range. Dead and saturated pixels are cut off there.
_FILL_SIGMAS = (1.0, 3.0, 9.0, 27.0)
_FILL_SUPPORT = 0.01


@dataclass(frozen=True, eq=False)
class Palette:
    """The principal components of the standardised channels, each of mean 0 and variance 1."""

    means: Floats
    """On the host, as is `mixing`."""
    mixing: Floats
    """By colour and channel."""
    strengths: tuple[float, ...]
    """How much a change in each colour counts as an edge."""

    @classmethod
    def of(cls, image: Image) -> "Palette":
        """From a sample of the pixels."""
        device, pixels = image.device, image.channels.reshape(len(image.channels), -1)
        sample = device.to_host(pixels.take(device.xp.asarray(even_sample(pixels.shape[1], _SAMPLE_SIZE)), axis=1))
        sample = np.clip(sample, -OVERSHOOT, 1 + OVERSHOOT).astype(np.float64)
        known = ~np.isnan(sample)
        means = np.nansum(sample, axis=1) / np.maximum(known.sum(axis=1), 1)
        mixing, variances = _whitening(np.where(known, sample - means[:, None], 0))
        strengths = tuple(((variances / variances[0]) ** 0.25).tolist())
        return cls(means.astype(np.float32), np.ascontiguousarray(mixing, np.float32), strengths)

    def colours(self, image: Image) -> Floats:
        """By colour, z, y and x. Missing pixels take on the colours around them."""
        device, (channels, *shape) = image.device, image.channels.shape
        colours, rows = device.empty(len(self.mixing), *shape), shape[0] * shape[1]
        mixing = device.xp.asarray(self.means), device.xp.asarray(self.mixing), len(self.mixing)
        device.run(_project, rows, image.channels, channels, rows, shape[2], *mixing, colours)
        missing = device.xp.isnan(image.channels).all(axis=0)
        if missing.any():
            _fill(device, colours, missing, image.spacing)
        return colours


def _whitening(centred: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The matrix that makes colours of channels, and the colours' variances before it scaled them."""
    # The floor keeps a channel finite whose few bright pixels the sample missed.
    spreads = np.maximum(centred.std(axis=1), 1e-3)
    scaled = centred / spreads[:, None]
    variances, vectors = np.linalg.eigh(np.einsum("in,jn->ij", scaled, scaled) / scaled.shape[1])
    variances = np.maximum(variances, 1.0 * (variances[-1] == 0))
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][:_MOST_COLOURS]
    axes = (vectors[:, kept] / np.sqrt(variances[kept])).T
    # An eigenvector's sign is arbitrary. Put the longer tail on the bright side.
    colours = np.einsum("ci,in->cn", axes, scaled)
    signs = np.where((colours * colours * colours).sum(axis=1, keepdims=True) < 0, -1, 1)
    return signs * axes / spreads, variances[kept]


def _fill(device: Device, colours: Floats, missing: NDArray[np.bool_], spacing: tuple[float, ...]) -> None:
    """Give missing pixels the mean of the nearest known ones. Those far from any keep the image's mean."""
    for sigma in _FILL_SIGMAS:
        support = blur(device, (~missing).astype(np.float32), sigma, spacing)
        reached = missing & (support > _FILL_SUPPORT)
        colours[:, reached] = blur(device, colours, sigma, spacing)[:, reached] / support[reached]
        missing = missing & ~reached


def _project(
    row: int,
    lane: int,
    channels: Floats,
    count: int,
    rows: int,
    width: int,
    means: Floats,
    mixing: Floats,
    outputs: int,
    colours: Floats,
) -> None:
    for colour in range(outputs):
        for x in range(lane, width, STRIDE):
            total = 0.0
            for channel in range(count):
                value = load_some(channels, (channel * rows + row) * width + x, width - x)
                known = where(value == value, value, means[channel])
                total += mixing[colour * count + channel] * (
                    minimum(maximum(known, -OVERSHOOT), 1 + OVERSHOOT) - means[channel]
                )
            store_some(colours, (colour * rows + row) * width + x, width - x, total)
