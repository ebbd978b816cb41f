"""From strokes on a small part to all the rest: a whole volume, other images and other frames."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels

from napari_scribbleseg.io.images import view_image
from napari_scribbleseg.io.model_file import load_model, save_model
from napari_scribbleseg.io.numbering import class_names, class_numbers
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.plugin.chores import Reins
from napari_scribbleseg.plugin.colors import class_colormap
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.inputs import is_huge
from napari_scribbleseg.plugin.material import Example, Subject, shared_names
from napari_scribbleseg.plugin.numbering import NUMBERING_KEY, KeepAs, Numbering
from napari_scribbleseg.plugin.outputs import RESULT_OPACITY
from napari_scribbleseg.plugin.placing import GEOMETRY_KEY, SOURCE_KEY
from napari_scribbleseg.plugin.reading import layers_of
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.wording import counted
from napari_scribbleseg.solver.blockwise.taught import TaughtModel
from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.volumes.applying import apply_model, apply_to_volume
from napari_scribbleseg.volumes.running import VolumeResult
from napari_scribbleseg.volumes.teaching import teach
from napari_scribbleseg.volumes.whole import segment_volume


class Destination(NamedTuple):
    """Where OME-Zarr labels go."""

    path: Path
    overwrites: bool = False


class _Labelled(NamedTuple):
    """The labels of a whole image, numbered as classes."""

    picture: Picture
    background: int | None
    notes: list[str]


class Spreader:
    """Each method starts a job, during which the user can go on painting. Its labels arrive as a new layer."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._selection, self._viewer = controller, controller.selection, controller.viewer

    @property
    def teachers(self) -> dict[Labels, list[Image]]:
        """The scribbles layers whose images are open, with those images. The chosen one comes first."""
        selection = self._selection
        found = {selection.scribbles: selection.images} if selection.scribbles else {}
        for layer in selection.scribbles_choices:
            found.setdefault(layer, selection.images_under(layer))
        return {layer: images for layer, images in found.items() if images}

    @property
    def needs_destination(self) -> bool:
        """Whether the image's labels are too many to hold in memory."""
        return is_huge(Grid.of(self._selection.require_image()).shape)

    def run_whole(self, destination: Destination) -> None:
        """Label the whole image from its strokes, block by block."""
        controller = self._controller
        with controller.action():
            example = Example.of(self._selection.images, self._selection.require_scribbles())
            legend, settings, device = example.legend, controller.settings, controller.device

            def run(**keywords: Any) -> _Labelled:
                strokes = example.read_strokes()
                painted = np.unique(strokes.labels).tolist()
                keywords |= {"settings": legend.settings(settings, painted), "rules": example.rules(painted)}
                keywords |= {"names": legend.names, "background": legend.background, "device": device}
                return _opened(segment_volume(example.subject.picture, strokes, **keywords), legend.background)

            self._write(destination, run)

    def teach(self, layers: Sequence[Labels], path: Path) -> None:
        """Save a model of the strokes in these layers, with the rules and meanings of the first."""
        controller = self._controller
        with controller.action():
            examples = [Example.of(self.teachers.get(layer, []), layer) for layer in layers]
            first, names, settings = examples[0], shared_names(examples), controller.settings

            def learn(reins: Reins) -> TaughtModel:
                pairs = [(example.subject.picture, example.read_strokes()) for example in examples]
                painted = np.unique(np.concatenate([strokes.labels for _, strokes in pairs])).tolist()
                asked: dict[str, Any] = {"settings": first.legend.settings(settings, painted), "names": names}
                asked |= {"rules": first.rules(painted), "background": first.legend.background}
                model = teach(pairs, **asked, **reins.keywords)
                save_model(path, model)
                return model

            def report(model: TaughtModel) -> None:
                onward = model.notes or ["Choose an image, and press Apply model."]
                controller.notify(Status(" ".join([f"Saved the model to '{path.name}'.", *onward])))

            controller.jobs.start_reined(f"Teaching from {counted(len(examples), 'image')}.", learn, report)

    def apply(self, path: Path, destination: Destination | None = None) -> None:
        """Label every frame of the image by the model in a file. Without a destination, the labels stay in memory."""
        with self._controller.action():
            self._selection.require_image()
            subject, device = Subject.of(self._selection.images), self._controller.device

            def write(**keywords: Any) -> _Labelled:
                model = load_model(path)
                result = apply_to_volume(model, subject.picture, device=device, **keywords)
                return _opened(result, model.background, model.notes)

            if destination is None:
                self._start("Applying the model.", partial(_apply_in_memory, path, subject, device))
            else:
                self._write(destination, write)

    def _write(self, destination: Destination, write: Callable[..., _Labelled]) -> None:
        path, overwrites = destination.path.absolute(), destination.overwrites
        self._controller.jobs.require_idle()
        for layer in list(self._viewer.layers) if overwrites else ():
            if role_of(layer) is Role.RESULT and getattr(layer.metadata.get(SOURCE_KEY), "path", None) == path:
                self._viewer.layers.remove(layer)
        description = f"Writing '{path.name}'. You can go on painting, but this run will not see it."
        self._start(description, lambda reins: write(output=path, overwrite=overwrites, **reins.keywords))

    def _start(self, description: str, work: Callable[[Reins], _Labelled]) -> None:
        image = self._selection.require_image()
        self._controller.jobs.start_reined(description, work, partial(self._show, image, self._selection.scribbles))

    def _show(self, image: Image, scribbles: Labels | None, labelled: _Labelled) -> None:
        """On the image's grid, whatever the file could say of that. Without other work there, it becomes Kept."""
        controller, selection = self._controller, self._selection
        ((data, keywords, _),) = layers_of(labelled.picture)
        metadata = keywords["metadata"] | Role.RESULT.metadata
        metadata[NUMBERING_KEY] = Numbering(KeepAs.CLASSES, labelled.background)
        metadata[GEOMETRY_KEY] = image.metadata.get(GEOMETRY_KEY, labelled.picture.geometry)
        look = {"opacity": RESULT_OPACITY, "colormap": class_colormap(scribbles, labelled.background)}
        layer = Labels(data, name=labelled.picture.name, metadata=metadata, **look, **Grid.of(image).geometry)
        controller.preview.add_result(layer, scribbles)
        if image in selection.images and selection.kept is None and not controller.painted and not layer.multiscale:
            selection.choose_kept(layer)
        controller.notify(Status(" ".join([f"Added the layer '{layer.name}'.", *labelled.notes])))


def _opened(result: VolumeResult, background: int | None, notes: Sequence[str] = ()) -> _Labelled:
    flaws = _flaws(result.converged, sum(result.violations.values()))
    return _Labelled(view_image(result.path), background, [*notes, *flaws])


def _apply_in_memory(path: Path, subject: Subject, device: str, reins: Reins) -> _Labelled:
    model, windows = load_model(path), subject.windows
    labels = np.zeros(subject.geometry.shape, np.uint32)
    converged, broken = True, 0
    for done, window in enumerate(windows):
        control = Control(reins.report, reins.cancelled).part(done / len(windows), (done + 1) / len(windows))
        result = apply_model(model, subject.read_frame(window), device=device, progress=control.report)
        labels[window] = class_numbers(result.labels, model.background)
        converged, broken = converged and result.converged, broken + sum(found.pixels for found in result.violations)
    names = class_names(model.names, model.background)
    picture = Picture(labels[np.newaxis], subject.geometry, f"{subject.images[0].name} labels", label_names=names)
    return _Labelled(picture, model.background, [*model.notes, *_flaws(converged, broken)])


def _flaws(converged: bool, broken: int) -> list[str]:
    unconverged = [] if converged else ["In places the solver stopped before it reached the tolerance."]
    return unconverged + [f"Rules are broken at {counted(broken, 'pixel')}."] * bool(broken)
