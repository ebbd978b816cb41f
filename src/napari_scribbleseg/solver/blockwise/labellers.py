"""From the user's values in a box to their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.blockwise.portable import Guide, Portable
from napari_scribbleseg.solver.blockwise.window import Frame
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.devices import Choice, on_device
from napari_scribbleseg.solver.kernels.lanes import Shorts
from napari_scribbleseg.solver.labelling import label
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.segmenter import segment
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes


@dataclass(frozen=True, eq=False)
class Order:
    """How the user wants an image segmented."""

    region: Region
    settings: Settings
    rules: Sequence[Rule]
    device: str


@dataclass(frozen=True, eq=False)
class BlockLabeller:
    """Labels any box of one image."""

    model: Portable
    frame: Frame
    strokes: Strokes
    """There may be none, but they name all the labels."""
    guide: Guide | None

    def label(
        self, pixels: NDArray[Any], inner: Box, outer: Box, order: Order, settled: Shorts | None, control: Control
    ) -> Result:
        """The `inner` box, from the values in the `outer` one. `settled` holds its constraints, if it has any."""
        region, ids = order.region.part(inner.shape), self.strokes.ids.tolist()
        terms = Terms.of(order.rules, ids, region)
        meanings = dict(sorted(zip(ids, self.guide.intent.meanings, strict=True))) if self.guide else {}

        def work(choice: Choice) -> Result:
            term = self.model.apply(choice.device, pixels, self.frame, outer, inner, self.guide, control.part(0, 0.7))
            term = replace(term, smoothness=term.smoothness * order.settings.smoothness, meanings=meanings)
            strokes, tolerance = inner.own(self.strokes), order.settings.tolerance
            return label(choice, region, term, strokes, terms, tolerance, control.part(0.7, 1), settled=settled)

        return replace(on_device(order.device, work), _state=None)


@dataclass(frozen=True, eq=False)
class WholeLabeller:
    """Labels an image that fits in memory, just as `segment` does."""

    strokes: Strokes

    def label(
        self, pixels: NDArray[Any], _inner: Box, _outer: Box, order: Order, _settled: Shorts | None, control: Control
    ) -> Result:
        """See `BlockLabeller.label`. Both boxes are the whole image."""
        scribbles, shape = np.zeros(pixels.shape[1:], self.strokes.ids.dtype), order.region.full_shape
        scribbles[tuple(self.strokes.positions)] = self.strokes.ids[self.strokes.labels]
        return segment(
            pixels.reshape(-1, *shape),
            scribbles.reshape(shape),
            spacing=order.region.steps,
            channel_axis=0,
            settings=order.settings,
            rules=order.rules,
            device=order.device,
            progress=control.report,
        )
