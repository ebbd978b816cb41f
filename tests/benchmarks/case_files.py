"""Reads benchmark cases: a folder for each set, and in it one .npz for each case.

A case holds `scribbles`, `truth` (0 is not counted), `spacing`, and `image` or the name of an `image_file` beside it.
Channels are the last axis. It may also hold `objects`, with one id an object.
"""

from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from skimage.segmentation import expand_labels


class Case(NamedTuple):
    image: np.ndarray
    scribbles: np.ndarray
    truth: np.ndarray
    spacing: tuple
    objects: np.ndarray | None = None

    @property
    def geometry(self):
        """The keywords that `segment` needs."""
        return {"spacing": self.spacing, "channel_axis": None if self.image.ndim == self.truth.ndim else -1}

    def widened(self, radius):
        """With every stroke grown by `radius` pixels in its slice."""
        planes = [expand_labels(plane, radius) for plane in self.scribbles.reshape(-1, *self.truth.shape[-2:])]
        return self._replace(scribbles=np.reshape(planes, self.truth.shape))

    def dice_by_label(self, labels):
        counted = self.truth > 0
        found, truth = labels[counted], self.truth[counted]
        ids = np.unique(truth)
        hits, sizes, true_sizes = (
            np.bincount(x, minlength=ids[-1] + 1)[ids] for x in (truth[found == truth], found, truth)
        )
        return 2 * hits / (sizes + true_sizes)


def set_folders(root):
    return sorted({path.parent for path in Path(root).glob("*/*.npz")})


def read_set(folder, most=None):
    """A set's cases, or `most` of them at even steps."""
    paths = sorted(Path(folder).glob("*.npz"))
    count = min(most or len(paths), len(paths))
    return [_read(paths[step * len(paths) // count]) for step in range(count)]


def _read(path):
    with np.load(path) as file:
        image = file["image"] if "image" in file else iio.imread(path.with_name(str(file["image_file"])))
        return Case(image, file["scribbles"], file["truth"], tuple(file["spacing"].tolist()), file.get("objects"))
