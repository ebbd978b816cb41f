"""Opening images, segmentations and projects, and saving projects."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from numpy.typing import NDArray
from psygnal import Signal

from napari_scribbleseg.io.formats.dicom_slices import is_dicom_file
from napari_scribbleseg.io.images import read_again, read_image, view_image
from napari_scribbleseg.io.picture import ImageSource, Picture
from napari_scribbleseg.io.project import PROJECT_SUFFIX, Project, load_project, save_project
from napari_scribbleseg.io.sparse import SparseLabels
from napari_scribbleseg.plugin.changes import STROKES_KEY
from napari_scribbleseg.plugin.colors import chosen_colors, set_colors
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import NUMBERING_KEY, KeepAs, Numbering
from napari_scribbleseg.plugin.outputs import new_kept, new_scribbles
from napari_scribbleseg.plugin.placing import NAMES_KEY, SOURCE_KEY, geometry_of, layer_keywords
from napari_scribbleseg.plugin.reading import layers_of
from napari_scribbleseg.plugin.roles import Role
from napari_scribbleseg.plugin.tiled import paintable


def project_reader(controller: Controller) -> Callable[[], Project]:
    """Note all that a project holds. The function that is returned reads the pixels, on any thread."""
    selection, reopened = controller.selection, controller.history.reopened
    inputs, legend = replace(controller.capture(), frame=None), selection.legend
    remembered, numbering = selection.kept.metadata if selection.kept else {}, Numbering.of(selection.kept)
    project = partial(
        Project,
        geometry=geometry_of(selection.require_image()),
        kept_strokes=dict(remembered.get(STROKES_KEY, {})),
        kept_names=dict(remembered.get(NAMES_KEY, {})),
        keeps_objects=(numbering.keep_as if numbering else controller.keep_as) is KeepAs.OBJECTS,
        images=_sources(selection.images),
        background=legend.background,
        names=legend.names,
        colors=chosen_colors(selection.require_scribbles()),
        meanings=legend.meanings,
        rules=legend.statements,
        settings=controller.settings,
    )

    def read() -> Project:
        if inputs.scribbles.grid.matches(inputs.grid):
            strokes = inputs.scribbles.sparse()
        else:
            inputs.check()
            strokes = SparseLabels.of(inputs.scribbles.grid.resample(inputs.scribbles.read(), onto=inputs.grid))
        kept = inputs.kept.read() if inputs.kept else None
        if kept is not None and reopened is not None:
            kept = kept.copy()
            kept[replace(inputs, frame=reopened.frame).on_grid(reopened.pixels)] = reopened.label
        return project(scribbles=strokes, kept=None if kept is None else SparseLabels.of(kept))

    return read


class Projects:
    """Files are read and written in the background. Opening one adds layers, and never replaces any."""

    saving = Signal()
    """The work is about to be read."""
    saved = Signal()
    """The work is now in a project file."""
    opened = Signal(Path, tuple, int)
    """An image's file, the names of the series in it, and the one that was opened."""
    image_missing = Signal(Path, dict, ImageSource)
    """A project, the images that were located so far, and one that has moved. Ask for it, and `open` again."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._selection, self._viewer = controller, controller.selection, controller.viewer

    def save(self, path: Path) -> None:
        """Write the strokes, the kept labels, the names, the rules and the settings."""
        with self._controller.action():
            read = project_reader(self._controller)
            self._controller.chores.start("Saving.", lambda: save_project(path, read()), lambda _: self._saved(path))
            self.saving.emit()

    def open(self, path: Path, located: Mapping[ImageSource, Path] | None = None, series: int = 0) -> None:
        """Open a project, an image, or a segmentation to proofread."""
        with self._controller.action():
            start = partial(self._controller.chores.start, "Opening.")
            if path.suffix == PROJECT_SUFFIX:
                start(partial(load_project, path), partial(self._find_images, path, dict(located or {})))
            else:
                start(partial(_read_picture, path, series), partial(self._add_picture, path, series))

    def _saved(self, path: Path) -> None:
        self._controller.notify(Status(f"Saved the project to '{path.name}'."))
        self.saved.emit()

    def _add_picture(self, path: Path, series: int, picture: Picture) -> None:
        """An image gets scribbles at once, and a segmentation becomes Kept."""
        selection = self._selection
        if picture.label_names is None:
            selection.choose(self._add_layers(picture), None, None)
            self._add_scribbles(new_scribbles(selection.require_image()))
            self.opened.emit(path, picture.series_names, series)
        else:
            image = selection.require_image()
            ((data, keywords, _),) = layers_of(picture)
            geometry_of(image).require_shape(data, f"labels in '{picture.name}'")
            metadata = keywords["metadata"] | Role.KEPT.metadata
            kept = self._viewer.add_layer(Labels(data, name=picture.name, metadata=metadata, **Grid.of(image).geometry))
            selection.choose_kept(kept)
            self._controller.keep_as = KeepAs.CLASSES if picture.label_names else KeepAs.OBJECTS
            self._add_scribbles(selection.scribbles or new_scribbles(image))
        if picture.notes:
            self._controller.notify(Status(" ".join(picture.notes)))

    def _add_layers(self, picture: Picture) -> list[Image]:
        layers = layers_of(replace(picture, label_names=None))
        self._selection.choose([], None, None)  # or the layers could pass for more channels of the present image
        return [self._viewer.add_layer(Layer.create(*layer)) for layer in layers]

    def _add_scribbles(self, scribbles: Labels) -> None:
        """On top, with the brush in hand."""
        layers = self._viewer.layers
        if scribbles in layers:
            layers.move(layers.index(scribbles), len(layers))
        else:
            self._viewer.add_layer(scribbles)
        layers.selection.active, scribbles.mode = scribbles, "paint"

    def _find_images(self, path: Path, located: dict[ImageSource, Path], project: Project) -> None:
        images, shape = self._selection.images, project.geometry.shape
        fits = bool(images) and Grid.of(images[0]).shape == shape
        if not (fits or project.images):
            raise ValueError(f"This project's image, of shape {shape}, came from no file. Open it, then the project.")
        is_open = fits and _identities(_sources(images)) == _identities(project.images)
        project_images = () if is_open else project.images
        for source in project_images:
            if source not in located and not (source.path and source.path.exists()):
                self._controller.notify(Status("The project's image has moved. Open the project again to locate it."))
                self.image_missing.emit(path, located, source)
                return

        def read() -> tuple[list[Picture], NDArray[Any], NDArray[Any] | None]:
            pictures = [_read_source(source, located.get(source), shape) for source in project_images]
            return pictures, paintable(project.scribbles), project.kept.dense(np.uint32) if project.kept else None

        self._controller.chores.start("Opening.", read, lambda parts: self._restore(project, *parts))

    def _restore(
        self, project: Project, pictures: list[Picture], strokes: NDArray[Any], labels: NDArray[Any] | None
    ) -> None:
        controller, selection = self._controller, self._selection
        if pictures:
            selection.choose([layer for picture in pictures for layer in self._add_layers(picture)], None, None)
            for layer in selection.images:
                for name, value in layer_keywords(project.geometry).items():  # the user may have corrected the file's
                    setattr(layer, name, value)
        elif project.geometry.has_time:
            selection.name_time_axis(True)
        image, kept = selection.require_image(), None
        controller.settings = project.settings
        controller.keep_as = KeepAs.OBJECTS if project.keeps_objects else KeepAs.CLASSES
        scribbles = new_scribbles(image)
        scribbles.data = strokes
        scribbles.metadata.update(Legend(project.background, project.names, project.meanings, project.rules).metadata)
        set_colors(scribbles, project.colors)
        if labels is not None:
            kept = new_kept(image, scribbles)
            kept.data = labels
            kept.metadata.update({STROKES_KEY: dict(project.kept_strokes), NAMES_KEY: dict(project.kept_names)})
            kept.metadata[NUMBERING_KEY] = Numbering(controller.keep_as, project.background)
            self._viewer.add_layer(kept)
        self._add_scribbles(scribbles)
        selection.choose_kept(kept)


def _sources(images: list[Image]) -> tuple[ImageSource, ...]:
    """The files of all these layers, or none if any came from no file."""
    sources = [image.metadata.get(SOURCE_KEY) or _foreign_source(image) for image in images]
    return tuple(dict.fromkeys(filter(None, sources))) if all(sources) else ()


def _foreign_source(image: Image) -> ImageSource | None:
    """The file that another reader opened, unless it is DICOM or a plain folder, whose name may be the patient's."""
    path = Path(image.source.path or "").absolute()
    is_safe = path.suffix == ".zarr" or (path.is_file() and not is_dicom_file(path))
    return ImageSource(path=path) if image.source.path and is_safe else None


def _identities(sources: tuple[ImageSource, ...]) -> list[object]:
    return [source.fingerprint or source.path for source in sources]


def _read_picture(path: Path, series: int) -> Picture:
    """A large image stays on disk, but labels are read, so that they can be edited."""
    picture = view_image(path, series=series)
    return picture if picture.label_names is None or picture.stored is None else read_image(path, series=series)


def _read_source(source: ImageSource, moved_to: Path | None, shape: tuple[int, ...]) -> Picture:
    """An image that napari's own reader opened has no fingerprint, so only its shape can be checked."""
    path = moved_to or source.path
    picture = view_image(path) if path and not source.fingerprint else read_again(source, moved_to=moved_to)
    if picture.geometry.shape != shape:
        raise ValueError(f"'{picture.name}' does not open with the shape {shape}. Open it first, then the project.")
    return picture
