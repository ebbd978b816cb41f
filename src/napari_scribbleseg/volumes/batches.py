"""Labels many files by one model."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from dask.system import CPU_COUNT

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.exports import WRITABLE_SUFFIXES
from napari_scribbleseg.io.formats.dicom_slices import is_dicom_file
from napari_scribbleseg.io.images import format_of, open_image
from napari_scribbleseg.io.model_file import model_text
from napari_scribbleseg.solver.blockwise.taught import TaughtModel
from napari_scribbleseg.solver.control import Cancelled, Control
from napari_scribbleseg.solver.devices import check_device
from napari_scribbleseg.volumes.applying import apply_to_volume
from napari_scribbleseg.volumes.budget import ENOUGH, checked_memory
from napari_scribbleseg.volumes.destination import ZARR_SUFFIX
from napari_scribbleseg.volumes.failures import MENDABLE, in_words
from napari_scribbleseg.volumes.output import claimed, is_taken
from napari_scribbleseg.volumes.running import digest
from napari_scribbleseg.volumes.scheduling import connected

_JOURNAL = ".scribbleseg-journal"
_SUFFIXES = {"tiff": ".tif", "bitmap": ".tif", "nrrd": ".nrrd", "ome_zarr": ".ome.zarr"}
_MEDICAL_SUFFIX = ".nii.gz"


class Outcome(NamedTuple):
    """What became of one image."""

    image: Path
    output: Path
    error: str | None = None
    """Why there are no labels from this run, if there are none."""
    converged: bool = True
    """See `VolumeResult.converged`."""
    notes: tuple[str, ...] = ()
    """See `Picture.notes`."""


def apply_to_files(
    model: TaughtModel,
    images: Iterable[str | PathLike[str]],
    folder: str | PathLike[str],
    *,
    suffix: str | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    device: str = "auto",
    report: Callable[[Outcome], object] = lambda _: None,
    progress: Callable[[float], object] | None = None,
    cancel: Event | None = None,
) -> list[Outcome]:
    """Label many images. One that fails does not stop the rest, so read each outcome's `error`.

    The same call again passes over the images that are done, unless they or the model have changed.

    Parameters
    ----------
    images
        Files, and folders that are searched for them.
    folder
        It gets ``<name>_labels`` for each image, in the subfolders that tell the images apart.
    suffix
        The format of the labels, as for `segment_volume`. By default it follows each image's.
    report
        Called with each outcome as soon as it is known.
    model, memory, scheduler, overwrite, device, progress, cancel
        As for `apply_to_volume`.
    """
    check_device(device)
    control, target, limit = Control(progress, cancel), Path(folder).resolve(), checked_memory(memory)
    given = [images] if isinstance(images, str | PathLike) else images
    found = [image for path in given for image in _found(Path(os.path.abspath(path)), (target,))]  # noqa: PTH100
    tasks = _named(found, target, suffix)
    workers = max(min(limit // ENOUGH, CPU_COUNT, len(tasks)), 1)
    (target / _JOURNAL).mkdir(parents=True, exist_ok=True)
    with claimed(target / _JOURNAL / "batch"), connected(scheduler, cancel) as runner:
        keywords = {"memory": limit // workers, "overwrite": overwrite, "device": device}
        batch = _Batch(model, digest(model_text(model)), target / _JOURNAL, keywords)
        if len(tasks) == 1:  # Then its blocks are the tasks.
            more = {"scheduler": runner.client, "progress": progress, "cancel": cancel}
            report(outcome := replace(batch, keywords=keywords | more).label(tasks[0]))
            return [outcome]
        batch = replace(batch, keywords=keywords | {"cancel": runner.stop})
        return runner.map(batch.label, tasks, workers, control, watch=report)


@dataclass(frozen=True, eq=False)
class _Batch:
    model: TaughtModel
    model_digest: str
    journal: Path
    """It holds, for each output, a digest of its inputs."""
    keywords: dict[str, Any]

    def label(self, task: Outcome) -> Outcome:
        if task.error:
            return task
        try:
            return self._label(task)
        except MENDABLE as error:
            return task._replace(error=in_words(error))
        except Cancelled:
            raise
        except Exception as error:  # An odd file may provoke any kind, and the rest must still be labelled.
            return task._replace(error=f"It failed unexpectedly: {error!r}")

    def _label(self, task: Outcome) -> Outcome:
        stamp = self._stamp(task.image)
        entry = self.journal / digest(str(task.output.relative_to(self.journal.parent)))
        noted = entry.read_text().split() if entry.exists() else []
        is_free, overwrite = not is_taken(task.output), self.keywords["overwrite"]
        if not is_free and not overwrite and noted[:1] == [stamp]:
            return task._replace(converged="unconverged" not in noted)
        if is_free or overwrite:
            self._note(entry, stamp if is_free else "")  # So a kill just after an output appears does not disown it.
        task.output.parent.mkdir(parents=True, exist_ok=True)
        picture = open_image(task.image)
        converged = apply_to_volume(self.model, picture, task.output, **self.keywords).converged
        if not (converged and is_free):
            self._note(entry, stamp if converged else f"{stamp} unconverged")
        return task._replace(converged=converged, notes=picture.notes)

    def _stamp(self, image: Path) -> str:
        """Labels that are written inside an image's folder do not change it."""
        image, target = image.resolve(), self.journal.parent
        outputs = {image / "labels", self.journal, target} - {image, *image.parents}
        files = [file for file in sorted(image.rglob("*")) if outputs.isdisjoint(file.parents) and file.is_file()]
        files = [file for file in files if not file.name.lower().endswith(WRITABLE_SUFFIXES)]
        states = [(info.st_size, info.st_mtime_ns) for info in map(Path.stat, files or [image])]
        return digest([self.model_digest, str(image), states])

    def _note(self, entry: Path, text: str) -> None:
        with replacing(entry) as draft:
            draft.write_text(text)


def _found(path: Path, skipped: tuple[Path, ...]) -> Iterator[Path]:
    """A folder stands for the images in it, and for one more if it holds DICOM files."""
    try:
        is_folder = path.is_dir() and format_of(path)[0] == "dicom"
        entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith(".")] if is_folder else []
        subfolders = set(filter(Path.is_dir, entries))
    except OSError:  # Its outcome will say why.
        yield path
        return
    unknown = {entry for entry in entries if entry not in subfolders and format_of(entry)[0] == "dicom"}
    if not is_folder or any(map(_is_slice, unknown)):
        yield path
    for entry in entries:
        if entry not in unknown and Path(os.path.realpath(entry)) not in (inner := (*skipped, path.resolve())):
            yield from _found(entry, inner)  # Links may run in circles.


def _is_slice(file: Path) -> bool:
    """One that cannot be read might be."""
    try:
        return file.name != "DICOMDIR" and is_dicom_file(file)
    except OSError:
        return True


def _named(images: list[Path], target: Path, suffix: str | None) -> list[Outcome]:
    """Each image with its output. Earlier outputs among them are left out."""
    if suffix is not None and not suffix.lower().endswith((ZARR_SUFFIX, *WRITABLE_SUFFIXES)):
        raise ValueError(f"The suffix is '{suffix}'. Choose .ome.zarr, {', '.join(WRITABLE_SUFFIXES)}.")
    if not images:
        raise ValueError("There are no images. Name some files, or a folder that holds them.")
    root, outputs = Path(os.path.commonpath([image.parent for image in images])), {}
    for image in images:
        try:
            kind, stem = format_of(image)
        except OSError:  # Its outcome will say why.
            kind, stem = "", image.stem
        name = f"{stem}_labels{suffix or _SUFFIXES.get(kind, _MEDICAL_SUFFIX)}"
        outputs[image] = target / image.parent.relative_to(root) / name
    owners = {output: image for image, output in reversed(outputs.items())}
    clash = "Its labels would have the same name as those of '{}'. Rename one of the two."
    return [
        Outcome(image, output, None if owners[output] == image else clash.format(owners[output].name))
        for image, output in outputs.items()
        if Path(os.path.realpath(image)) not in owners
    ]
