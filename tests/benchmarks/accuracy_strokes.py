"""Generated strokes: wider ones, and corrections such as an annotator would paint."""

import numpy as np
from scipy import ndimage as ndi
from skimage.morphology import skeletonize

LONGEST = 0.1  # Of a slice's longer side, each way from the stroke's start.
DEEP = 8


def widened_inside(case, radius):
    """With a wider brush that does not cross into another label."""
    wide = case.widened(radius).scribbles
    return case._replace(scribbles=np.where(wide == case.truth, wide, case.scribbles))


def corrected(case, labels):
    """With one more stroke, along the middle of the thickest mistake in the five worst slices."""
    scribbles = case.scribbles.copy()
    painted, found, truth = (np.reshape(a, (-1, *a.shape[-2:])) for a in (scribbles, labels, case.truth))
    missed = np.where(found != truth, truth, 0)
    worst = np.argsort(-np.count_nonzero(missed, axis=(1, 2)))[:5]
    depths = {(z, label): _depth(missed[z] == label) for z in worst for label in np.setdiff1d(missed[z], 0)}
    if depths:
        z, label = max(depths, key=lambda key: depths[key].max())
        painted[z][_along_middle(depths[z, label])] = label
    return case._replace(scribbles=scribbles)


def _depth(region):
    return ndi.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]


def _along_middle(depth):
    deepest = np.unravel_index(depth.argmax(), depth.shape)
    near = np.hypot(*(axis - at for axis, at in zip(np.indices(depth.shape), deepest, strict=True)))
    cores, _ = ndi.label((depth >= min(depth.max(), DEEP) / 2) & (near < LONGEST * max(depth.shape)))
    line = skeletonize(cores == cores[deepest])
    return line | (ndi.binary_dilation(line) & (depth > 1))
