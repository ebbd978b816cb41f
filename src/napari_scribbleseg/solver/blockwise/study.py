"""Learning a portable model from windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.solver.blockwise.joining import Glimpse, joined
from napari_scribbleseg.solver.blockwise.portable import Portable
from napari_scribbleseg.solver.blockwise.window import Frame, Window, pooled_sample
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.appearance import Appearance, Lesson
from napari_scribbleseg.solver.default_model.colours import Palette
from napari_scribbleseg.solver.default_model.detail import Detail, filtered
from napari_scribbleseg.solver.default_model.evidence import (
    MEASURES,
    PROBABILITIES,
    Evidence,
    blend,
    label_sums,
    label_terms,
)
from napari_scribbleseg.solver.default_model.examples import Examples
from napari_scribbleseg.solver.default_model.grid import Grid
from napari_scribbleseg.solver.default_model.intent import Intent
from napari_scribbleseg.solver.default_model.local_colours import LocalColours
from napari_scribbleseg.solver.default_model.parts import Parts
from napari_scribbleseg.solver.default_model.position import Position
from napari_scribbleseg.solver.default_model.weights import WEIGHTS
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.kernels.device import Device
from napari_scribbleseg.solver.kernels.lanes import Floats, Shorts
from napari_scribbleseg.solver.settings import Meaning


class Sitting(NamedTuple):
    """A window, and what was seen in it."""

    frame: Frame
    window: Window
    lesson: Lesson
    winners: Shorts


@dataclass(frozen=True, eq=False)
class Study:
    """The appearance of the labels, learned from windows of one image or several."""

    device: Device
    palette: Palette
    edge_scale: float
    path_scale: float
    appearance: Appearance
    sittings: list[Sitting]

    @classmethod
    def of(cls, device: Device, images: Sequence[tuple[Frame, Sequence[Window]]], control: Control) -> "Study":
        """The windows' strokes share their ids, and each id has strokes in some window."""
        samples = [Image.scaled(device, pooled_sample(own), frame.levels, frame.spacing) for frame, own in images]
        sample = device.xp.concatenate([image.channels for image in samples], axis=-1)
        palette = Palette.of(Image(device, sample, samples[0].spans, samples[0].spacing))
        pairs = [(frame, window) for frame, own in images for window in own]
        banks, scales = [], []
        for done, (frame, window) in enumerate(pairs):
            control.report(0.7 * done / len(pairs))
            image = Image.scaled(device, window.pixels, frame.levels, frame.spacing)
            features, image = filtered(image, palette, Grid.over(image, frame.strides))
            banks.append(features)
            scales.append([Detail.of(image, palette).edge_scale, Position.of(features, palette.strengths).scale])
        windows = [window for _, window in pairs]
        shares = Examples.among([window.taught for window in windows], [bank.grid for bank in banks])
        lessons = [
            Lesson(bank, share, device.empty(PROBABILITIES, len(windows[0].strokes.ids), *bank.grid.shape))
            for bank, share in zip(banks, shares, strict=True)
        ]
        appearance, winners = Appearance.learn(lessons)
        edge_scale, path_scale = np.average(scales, 0, [window.box.size for window in windows]).tolist()
        sittings = [Sitting(*pair, lesson, won) for pair, lesson, won in zip(pairs, lessons, winners, strict=True)]
        return cls(device, palette, edge_scale, path_scale, appearance, sittings)

    def marked_parts(self, frame: Frame, declared: Sequence[Meaning | None]) -> list[NDArray[np.intp]]:
        """For each label, the parts that its examples lie in, in one image. This also rules out unwanted ones."""
        glimpses = []
        for _, window, (_, examples, probabilities), winners in (own for own in self.sittings if own.frame is frame):
            parts = Parts.of(self.device, winners)
            marked = parts.marked(examples.labels, examples.cells[0], len(declared))
            parts.rule_out(self.device, probabilities, marked, declared)
            glimpses.append(Glimpse(frame.cells(window.box), window.box.cuts(frame.whole), parts, marked))
        return joined(glimpses)

    def conclude(self, intent: Intent, control: Control) -> tuple[Portable, list[Floats]]:
        """The model, and on the host each window's distances from its own strokes."""
        device = self.device
        terms = label_terms(np.sum([label_sums(device, blended) for blended in self._counted_once()], axis=0))
        totals: list[Floats] = []
        distances = []
        for (_, _, (features, *_), _), measures in zip(self.sittings, self._measures(intent), strict=True):
            control.report(len(totals) / len(self.sittings))
            local = LocalColours.of(Evidence(device, measures, terms, intent), features.grid, features.colours, WEIGHTS)
            totals.append(device.to_host(local.totals))
            distances.append(device.to_host(measures[PROBABILITIES:]).copy())
        return Portable(self.palette, self.edge_scale, self.appearance, terms, np.sum(totals, axis=0)), distances

    def _counted_once(self) -> Iterator[Floats]:
        """Each window's blended probabilities, but 0 where an earlier one has the same cells."""
        for count, (frame, window, lesson, _) in enumerate(self.sittings):
            blended, cells = blend(self.device, lesson.probabilities), frame.cells(window.box)
            for earlier in (own.window for own in self.sittings[:count] if own.frame is frame):
                blended[frame.cells(earlier.box).within(cells).seen_from(cells).trailing] = 0
            yield blended

    def _measures(self, intent: Intent) -> Iterator[Floats]:
        for frame, window, (features, _, probabilities), _ in self.sittings:
            measures = self.device.empty(MEASURES, *probabilities.shape[1:])
            measures[:PROBABILITIES] = probabilities
            position = Position.of(features, self.palette.strengths, self.path_scale)
            position.start(measures[PROBABILITIES:], window.strokes, intent.surrounding, frame.border_in(window.box))
            position.measure(blend(self.device, probabilities), measures[PROBABILITIES:])
            yield measures
