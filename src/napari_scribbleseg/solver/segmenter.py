"""Segmentation of an image from scribbles."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import Any

from numpy.typing import ArrayLike

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm, Learner
from napari_scribbleseg.solver.default_model.model import DefaultLearner
from napari_scribbleseg.solver.devices import Choice, check_device, on_device
from napari_scribbleseg.solver.footprint import Footprint, Given
from napari_scribbleseg.solver.image import (
    Image,
    checked_channel_axis,
    checked_image,
    guess_channel_axis,
    spatial_shape,
)
from napari_scribbleseg.solver.labelling import check_size, label
from napari_scribbleseg.solver.limits import check_memory, check_reach
from napari_scribbleseg.solver.paper_model.model import PaperLearner
from napari_scribbleseg.solver.region import Region, shape_of
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.rules.terms import Terms
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes, check_two_labels

_LEARNERS: dict[str, Callable[[Image], Learner]] = {"default": DefaultLearner, "paper": PaperLearner}
_DEFAULTS = Settings()


@dataclass
class _Memory:
    """What earlier updates worked out, on one device."""

    image: Image
    kinds: Mapping[str, Callable[[Image], Learner]]
    learners: dict[str, Learner] = field(default_factory=dict)
    latest: tuple[Strokes, Settings, DataTerm] | None = None

    def data_term(self, strokes: Strokes, settings: Settings, control: Control) -> DataTerm:
        settings = replace(settings, smoothness=_DEFAULTS.smoothness, tolerance=_DEFAULTS.tolerance)
        if self.latest is None or self.latest[1] != settings or not self.latest[0].same_as(strokes):
            self.latest = None
            if settings.model not in self.learners:
                self.learners[settings.model] = self.kinds[settings.model](self.image)
            self.latest = strokes, settings, self.learners[settings.model].data_term(strokes, settings, control)
        return self.latest[2]


class Segmenter:
    """Segments one image again and again, and keeps what the image alone decides.

    The parameters are those of `segment`. The image is read at the first update, so make a new `Segmenter` if it
    changes. Updates from several threads take turns.
    """

    _model_size = 1.0  # In memory, beside the default model.

    def __init__(
        self,
        image: ArrayLike,
        *,
        spacing: Sequence[float] | None = None,
        channel_axis: int | None = None,
        mask: ArrayLike | None = None,
        device: str = "auto",
    ) -> None:
        check_device(device)
        self._array, self._spacing, self._mask, self._device = checked_image(image), spacing, mask, device
        shape = shape_of(self._array)
        self._channel_axis = None if channel_axis is None else checked_channel_axis(shape, channel_axis)
        self._region = None if channel_axis is None else self._region_without(self._channel_axis)
        self._memory: _Memory | None = None
        self._learners = _LEARNERS
        self._label: Callable[..., Result] = label
        self._granted = 0.0
        self._turn = Lock()

    def update(
        self,
        scribbles: ArrayLike,
        *,
        settings: Settings = _DEFAULTS,
        rules: Iterable[Rule] = (),
        progress: Callable[[float], object] | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Segment from these scribbles. The result is that of `segment`, whatever came before."""
        if not isinstance(settings, Settings):
            raise TypeError(f"`settings` is {settings!r}. Give a `Settings`, such as `Settings(smoothness=2)`.")
        control = Control(progress, cancel)
        with self._turn:
            region, strokes = self._read(scribbles)
            terms = Terms.of(rules, strokes.ids.tolist(), region)
            check_reach(region, terms)
            control.report(0)

            def work(choice: Choice) -> Result:
                if choice.device.name == "cpu":
                    self._check_memory(region, len(strokes.ids), has_rules=bool(terms))
                if self._memory is None or self._memory.image.device is not choice.device:
                    image = Image.read(choice.device, self._array, self._channel_axis, region)
                    self._memory = _Memory(image, self._learners)
                term = self._memory.data_term(strokes, settings, control.part(0, 0.7))
                term = replace(term, smoothness=term.smoothness * settings.smoothness)
                return self._label(choice, region, term, strokes, terms, settings.tolerance, control.part(0.7, 1))

            # The solver's state is the largest thing that a result could hold, and only `solve` can resume from it.
            return replace(on_device(self._device, work), _state=None)

    def _check_memory(self, region: Region, labels: int, *, has_rules: bool) -> None:
        """Only when more is needed than before, since what earlier updates still hold is no longer free."""
        channels = 1 if self._channel_axis is None else shape_of(self._array)[self._channel_axis]
        footprint = Footprint.of(Given(self._array, channels, region), labels, has_rules)
        if (needed := max(self._model_size * footprint.model, footprint.easy_solver)) > self._granted:
            check_memory(region, needed)
            self._granted = needed

    def _region_without(self, channel_axis: int | None) -> Region:
        return Region.of(spatial_shape(self._array, channel_axis), self._spacing, self._mask)

    def _read(self, scribbles: Any) -> tuple[Region, Strokes]:
        """Check the scribbles. The first good ones settle which axis holds the channels, if the caller did not."""
        axis = self._channel_axis if self._region else guess_channel_axis(shape_of(self._array), scribbles)
        region = self._region or self._region_without(axis)
        strokes = Strokes.read(scribbles, region)
        check_two_labels(strokes.ids, "" if region.mask is None else " inside the mask")
        check_size(len(strokes.ids), region)
        self._channel_axis, self._region = axis, region
        return region, strokes


def segment(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    settings: Settings = _DEFAULTS,
    rules: Iterable[Rule] = (),
    device: str = "auto",
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Label every pixel of a 2D or 3D image from a few strokes a label.

    Parameters
    ----------
    image
        Real numbers of any dtype and range. NaN and infinite values count as missing.
    scribbles
        Whole numbers, in the image's shape without its channels. 0 is unmarked. At least two labels need strokes.
    spacing
        The size of a pixel along each spatial axis, in any one unit.
    channel_axis
        The image's axis of channels. One of up to four channels is found without it, if the shapes leave no doubt.
    mask
        Where to segment. The rest gets the label 0, and strokes there are ignored.
    settings
        The smoothness, the model and their details.
    rules
        Which labels may not lie near which. Every label that they name needs strokes.
    device
        "cpu", "cuda", or "auto" for a working GPU if there is one.
    progress
        Called with the fraction done.
    cancel
        Set it from any thread, and the call raises `Cancelled`.
    """
    segmenter = Segmenter(image, spacing=spacing, channel_axis=channel_axis, mask=mask, device=device)
    return segmenter.update(scribbles, settings=settings, rules=rules, progress=progress, cancel=cancel)
