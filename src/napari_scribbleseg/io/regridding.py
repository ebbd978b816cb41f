"""Puts labels on an image's grid, where that loses nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.geometry import Geometry

_PIXEL_TOLERANCE = 0.05


def regridded(labels: NDArray[Any], own: Geometry, onto: Geometry | None) -> NDArray[Any]:
    """Undo a crop, flips and a change of axis order. Without two placements, only the shapes can be compared."""
    if onto is None:
        return labels
    if own.axes == onto.axes == "TZYX" and own.shape[0] == onto.shape[0] and own.placement and onto.placement:
        return np.stack([regridded(frame, own.frame, onto.frame) for frame in labels])
    if not (own.placement and onto.placement and own.axes == onto.axes == "ZYX"):
        if labels.squeeze().shape == tuple(length for length in onto.shape if length > 1):
            return labels.reshape(onto.shape)
        onto.require_shape(labels, "labels")
        return labels
    exact = np.linalg.solve(onto.affine, (own.in_unit(onto.unit) if onto.unit else own).affine)[:3]
    whole = np.rint(exact).astype(int)
    turn, shift = whole[::-1, 2::-1], whole[::-1, 3]  # in array order
    ends = np.array([shift, shift + turn @ np.subtract(labels.shape, 1)])
    drift = np.abs(exact - whole) @ [*labels.shape[::-1], 1]
    is_same_lattice = drift.max() < _PIXEL_TOLERANCE and np.array_equal(turn @ turn.T, np.eye(3))
    if not is_same_lattice or ends.min() < 0 or (ends >= onto.shape).any():
        raise ValueError(
            f"The labels, of shape {own.shape}, do not lie on the pixels of the image, of shape {onto.shape}: their "
            "spacing, origin or direction differs. Choose the labels of this image, or resample them onto it first."
        )
    flips = tuple(slice(None, None, int(sign)) for sign in turn.sum(axis=1))
    turned = labels.transpose(np.abs(turn).argmax(axis=1).tolist())[flips]
    margins = np.transpose([ends.min(axis=0), onto.shape - ends.max(axis=0) - 1])
    return np.pad(turned, margins.tolist()) if margins.any() else turned
