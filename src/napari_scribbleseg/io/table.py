"""The table of measurements, and its CSV file."""

import csv
import math
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.refusals import in_memory
from napari_scribbleseg.io.units import symbol
from napari_scribbleseg.solver.objects.measuring import measure

Table = dict[str, list[Any]]
_FORMULA_STARTS = ("=", "+", "-", "@")


def measure_labels(
    labels: ArrayLike,
    geometry: Geometry | None = None,
    *,
    channels: Mapping[str, ArrayLike] | None = None,
    names: Mapping[int, str] | None = None,
) -> Table:
    """Measure each label's area or volume, centroid and intensities.

    Parameters
    ----------
    labels
        Classes or objects. 0 is not measured.
    geometry
        Gives the spacing and the unit, which are otherwise pixels. A time series gets a row for each frame and label.
    channels
        Images of the labels' shape, by name.
    names
        A name for any of the labels.

    Returns
    -------
    dict
        Columns by their headings, which hold the units. `write_csv` and `pandas.DataFrame` take it.
    """
    values = in_memory(labels)
    geometry = geometry or Geometry.plain(values.shape)
    geometry.require_shape(values, "labels")
    images = {name: in_memory(image) for name, image in (channels or {}).items()}
    for name, image in images.items():
        geometry.require_shape(image, f"pixels of '{name}'")
    if not geometry.has_time:
        return _measure_frame(values, geometry, images, names or {})
    table: Table = {}
    for index, frame in enumerate(values):
        part = _measure_frame(
            frame, geometry.frame, {name: image[index] for name, image in images.items()}, names or {}
        )
        when: dict[str, float] = {"frame": index}
        if geometry.time_unit:
            when[f"time ({symbol(geometry.time_unit)})"] = index * geometry.step("T")
        for heading, column in ({key: [value] * len(part["label"]) for key, value in when.items()} | part).items():
            table.setdefault(heading, []).extend(column)
    return table


def write_csv(path: str | PathLike[str], table: Mapping[str, Sequence[Any]]) -> None:
    """Write columns as CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    rows = [list(table), *zip(*table.values(), strict=True)]
    # The byte-order mark makes Excel read the file as UTF-8.
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)


def _measure_frame(
    labels: ArrayLike, geometry: Geometry, channels: Mapping[str, ArrayLike], names: Mapping[int, str]
) -> Table:
    found = measure(labels, list(channels.values()), spacing=geometry.spacing)
    unit = symbol(geometry.unit) if geometry.unit else "px"
    columns = {
        "pixels": found.pixels,
        f"volume ({unit}^3)" if "Z" in geometry.axes else f"area ({unit}^2)": found.sizes,
        **{f"centroid {axis} ({unit})": at for axis, at in zip(geometry.axes.lower(), found.centroids, strict=True)},
        "at border": found.at_border,
    }
    for channel, statistics in zip(channels, found.intensities, strict=True):
        columns |= {f"{channel} {statistic}": column for statistic, column in statistics.items()}
    ids = [int(label) for label in found.labels]
    leading: Table = {"label": ids, "name": [names.get(label, "") for label in ids]}
    return leading | {heading: column.tolist() for heading, column in columns.items()}


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    if isinstance(value, float):
        return "" if math.isnan(value) else float(f"{value:.12g}")
    return value
