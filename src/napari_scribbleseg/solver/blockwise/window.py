"""A piece of an image that holds strokes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.default_model.grid import cell_count, strides_for
from napari_scribbleseg.solver.default_model.position import Face, border_of
from napari_scribbleseg.solver.image import SAMPLE_SIZE, Level, even_sample, levels_of
from napari_scribbleseg.solver.strokes import Strokes


@dataclass(frozen=True, eq=False)
class Frame:
    """What holds for all pieces of one image."""

    whole: Box
    spacing: tuple[float, ...]
    levels: tuple[Level, ...]

    @property
    def strides(self) -> tuple[int, ...]:
        """Of its cells. A piece starts on a cell, so that it has the same ones."""
        return strides_for(self.whole.shape, self.spacing)

    def cells(self, box: Box) -> Box:
        """Where a piece lies among its cells."""
        first = np.array(box.start) // self.strides
        return Box.between(first, first + list(map(cell_count, box.shape, self.strides)))

    def border_in(self, box: Box) -> list[Face]:
        """The faces of a piece that lie on its border."""
        return [face for face in border_of(self.cells(self.whole).shape) if face not in box.cuts(self.whole)]


@dataclass(frozen=True, eq=False)
class Window:
    """The user's values in a box, by channel, z, y and x, and the strokes there."""

    box: Box
    pixels: NDArray[Any]
    strokes: Strokes
    taught: Strokes
    """Those that are learned from this window, and from no other that overlaps it."""


def pooled_sample(windows: Sequence[Window]) -> NDArray[Any]:
    """Pixels at even steps through all the windows, as one row of a volume for each channel."""
    ends = np.cumsum([window.box.size for window in windows])
    shares = np.split(places := even_sample(int(ends[-1]), SAMPLE_SIZE), np.searchsorted(places, ends[:-1]))
    picks = [
        window.pixels[(slice(None), *np.unravel_index(share - end + window.box.size, window.box.shape))]
        for window, share, end in zip(windows, shares, ends, strict=True)
    ]
    return np.concatenate(picks, axis=1)[:, None, None]


def pooled_levels(windows: Sequence[Window]) -> tuple[Level, ...]:
    """The ranges of the channels. One that is constant in the sample still counts if it varies under the strokes."""
    sample = pooled_sample(windows)[:, 0, 0]
    marked = [window.pixels[(slice(None), *window.strokes.positions)] for window in windows]
    return levels_of(np.concatenate([sample, *marked], axis=1), (np.arange(sample.shape[1]),))
