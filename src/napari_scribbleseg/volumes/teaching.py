"""Teaches a model from the strokes on one image or several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np

from napari_scribbleseg.solver.blockwise.exposure import own_levels, typical_levels
from napari_scribbleseg.solver.blockwise.study import Study
from napari_scribbleseg.solver.blockwise.taught import MOST_TAUGHT_LABELS, TaughtModel
from napari_scribbleseg.solver.blockwise.window import Frame, Window, pooled_levels
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.default_model.intent import Intent, alike_share, meant
from napari_scribbleseg.solver.footprint import Footprint
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes, check_two_labels
from napari_scribbleseg.volumes.budget import checked_memory, for_arrays
from napari_scribbleseg.volumes.fitting import check_model
from napari_scribbleseg.volumes.marks import strokes_by_frame
from napari_scribbleseg.volumes.orders import DEFAULTS, AnyRules, check_background, resolved
from napari_scribbleseg.volumes.scene import spots_of, windows_of
from napari_scribbleseg.volumes.scheduling import Scheduler
from napari_scribbleseg.volumes.source import Source


def teach(
    examples: Iterable[tuple[Any, Any]],
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    names: Mapping[int, str] | None = None,
    background: int | None = None,
    settings: Settings = DEFAULTS,
    rules: AnyRules = (),
    memory: int | str | None = None,
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> TaughtModel:
    """Learn what each label looks like, for images that have no strokes.

    Parameters
    ----------
    examples
        Pairs of an image and its scribbles, each as for `segment_volume`. The images have the same channels, and a
        label means the same in all. It needs strokes in only one of them.
    names, background, settings, rules
        As for `segment_volume`. They become part of the model.
    spacing, channel_axis, memory, progress, cancel
        As for `segment_volume`.

    Returns
    -------
    TaughtModel
        Show its `notes` to the user: they name the labels that depended on position, which does not carry over.
    """
    check_model(settings)
    control, budget = Control(progress, cancel), for_arrays(checked_memory(memory))
    sources, strokes = _painted_frames(examples, spacing, channel_axis, control.part(0, 0.1))
    ids, first = strokes[0].ids.tolist(), sources[0]
    check_background(background, ids)
    rules = resolved(rules, ids, first.geometry.unit)
    Terms.of(rules, ids, first.region)
    footprint = Footprint.of(first, len(ids))
    windows: list[list[Window]] = []
    for source, own in zip(sources, strokes, strict=True):
        control.report(0.1 + 0.2 * len(windows) / len(sources))
        windows.append(list(windows_of(source, own, footprint, budget / len(sources))))
    # The spots are read twice, since those of many images would not fit in memory together.
    levels = typical_levels(map(spots_of, sources), pooled_levels([window for own in windows for window in own]))
    frames = [Frame(own.whole, own.region.spacing, own_levels(spots_of(own), levels)) for own in sources]
    study = Study.of(Cpu(), list(zip(frames, windows, strict=True)), control.part(0.3, 0.7))
    declared = [settings.meanings.get(label) for label in ids]
    alike = max(alike_share(study.marked_parts(frame, declared), declared) for frame in frames)
    meanings = dict(zip(ids, meant(alike, declared), strict=True))
    model = TaughtModel(
        names={int(label): name for label, name in (names or {}).items() if label in ids},
        background=background,
        positional=tuple(label for label in sorted(ids) if meanings[label] == "object" and label != background),
        settings=replace(settings, meanings={}),
        rules=rules,
        unit=first.geometry.unit,
        dimensions=len(first.region.axes),
        channels=first.channels,
        levels=levels,
        order=tuple(ids),
        portable=study.conclude(Intent.all_alike(len(ids)), control.part(0.7, 1))[0],
    )
    control.report(1)
    return model


def _painted_frames(
    examples: Iterable[tuple[Any, Any]], spacing: Sequence[float] | None, channel_axis: int | None, control: Control
) -> tuple[list[Source], list[Strokes]]:
    """The frames that have strokes, and those strokes with the ids of all."""
    pairs, found = list(examples), []
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError("`examples` holds something other than pairs. Give `[(image, scribbles), ...]`.")
    for number, (image, scribbles) in enumerate(pairs):
        source = Source.of(image, spacing, channel_axis, scribbles)
        part = control.part(number / len(pairs), (number + 1) / len(pairs))
        frames = strokes_by_frame(scribbles, source, Scheduler(), part)
        found += [(source.frame(time), strokes) for time, strokes in frames.items()]
        if found and source.kind != found[0][0].kind:
            raise ValueError(
                f"Image {number + 1} is {source.kind}, but the first is {found[0][0].kind}. Give images of one kind."
            )
    order = list(dict.fromkeys(label for _, strokes in found for label in strokes.ids.tolist()))
    check_two_labels(ids := np.array(order))
    if len(ids) > MOST_TAUGHT_LABELS:
        raise ValueError(
            f"There are {len(ids):,} labels, and a model holds {MOST_TAUGHT_LABELS}. "
            "Give objects of one kind the same label."
        )
    renumbered = [
        Strokes(ids, np.array([order.index(label) for label in own.ids.tolist()])[own.labels], own.positions)
        for _, own in found
    ]
    return [source for source, _ in found], renumbered
