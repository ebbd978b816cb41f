"""A training case in the folders and names that nnU-Net 2 expects."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.exports import write_image, write_labels
from napari_scribbleseg.io.labels import as_labels
from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.records import loading

_SUFFIX = ".nii.gz"
_TABLES = ("labels", "channel_names")
_MOST_CLASSES = 1000


def write_nnunet_case(
    folder: str | PathLike[str],
    case: str,
    picture: Picture,
    labels: ArrayLike,
    *,
    names: Mapping[int, str] | None = None,
) -> None:
    """Add an image and its labels to a dataset, and bring its ``dataset.json`` up to date.

    Parameters
    ----------
    folder
        The dataset's folder, such as ``nnUNet_raw/Dataset001_Organs``. It is made if need be.
    case
        A name of letters, digits, ``_`` and ``-``. A case of that name is replaced.
    picture
        The image, without a time axis.
    labels
        Classes on the image's grid.
    names
        A name for any of the classes. It must agree with the dataset's earlier cases.
    """
    if not re.fullmatch(r"[\w-]+", case):
        raise ValueError(f"'{case}' cannot name a case. Use letters, digits, _ and - only.")
    if picture.geometry.has_time:
        raise ValueError("nnU-Net takes no time series. Export each frame as a case.")
    values, root = as_labels(labels), Path(folder)
    picture.geometry.require_shape(values, "labels")
    index = root / "dataset.json"
    with loading(index):
        dataset = json.loads(index.read_bytes()) if index.exists() else {}
        if not (isinstance(dataset, dict) and all(isinstance(dataset.get(key, {}), dict) for key in _TABLES)):
            raise ValueError("It is not in the form that nnU-Net 2 reads. Mend it, or use another folder.")
    dataset |= _description(dataset, picture, int(values.max()), names or {})
    images, cases = root / "imagesTr", root / "labelsTr"
    for each in images, cases:
        each.mkdir(parents=True, exist_ok=True)
    dataset["numTraining"] = len({cases / f"{case}{_SUFFIX}", *cases.glob(f"*{_SUFFIX}")})
    # No file is replaced before all are written, so that a failure cannot pair a new image with old labels.
    with ExitStack() as drafts:
        drafts.enter_context(replacing(index)).write_text(f"{json.dumps(dataset, indent=2)}\n", encoding="utf-8")
        write_labels(drafts.enter_context(replacing(cases / f"{case}{_SUFFIX}")), values, picture.geometry, names=names)
        for number, channel in enumerate(picture.channels):
            draft = drafts.enter_context(replacing(images / f"{case}_{number:04}{_SUFFIX}"))
            write_image(draft, replace(picture, channels=channel[None], label_names=None))


def _description(
    dataset: Mapping[str, Any], picture: Picture, highest: int, names: Mapping[int, str]
) -> dict[str, Any]:
    count = len(picture.channels)
    channels = dataset.get("channel_names") or dict(enumerate(picture.channel_names or ["image"] * count))
    if len(channels) != count or dataset.get("file_ending", _SUFFIX) != _SUFFIX:
        raise ValueError(
            f"The dataset's other cases are not {_SUFFIX} files with {count} channels. Use another folder."
        )
    classes = _classes(dataset.get("labels", {}), highest, names)
    return {"channel_names": channels, "labels": classes, "file_ending": _SUFFIX}


def _classes(earlier: Mapping[str, Any], highest: int, names: Mapping[int, str]) -> dict[str, int]:
    """Numbers must be consecutive, so one that is not in use is listed too, and no class is renumbered."""
    if not all(isinstance(number, int) for number in earlier.values()):
        raise ValueError("The dataset trains on regions, so its labels cannot be checked. Use another folder.")
    known = {number: name for name, number in earlier.items() if name != f"label {number}"}
    for number, name in names.items():
        if number and known.setdefault(number, name) != name:
            raise ValueError(f"Class {number} is '{name}' here, but '{known[number]}' in the dataset. Make them agree.")
    last = max([highest, *known, *earlier.values()])
    if last > _MOST_CLASSES:
        raise ValueError(f"The labels go up to {last}, which suggests objects. nnU-Net needs classes.")
    known[0] = "background"
    classes = {known.get(number, f"label {number}"): number for number in range(last + 1)}
    if len(classes) <= last:
        raise ValueError("Two classes of the dataset would have the same name. Give each its own name and number.")
    return classes
