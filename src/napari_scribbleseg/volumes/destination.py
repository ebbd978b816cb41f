"""Where a run's labels go, and what they may replace."""

import math
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import zarr
from dask.utils import format_bytes
from numpy.typing import NDArray

from napari_scribbleseg.io.exports import WRITABLE_SUFFIXES, write_labels
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.volumes.budget import for_arrays
from napari_scribbleseg.volumes.output import Output, attributes_of, is_taken, ome_attributes, write_group
from napari_scribbleseg.volumes.paths import check_apart

ZARR_SUFFIX = ".zarr"
_COPIES = 3  # That writing a file may make of its labels.


@dataclass(frozen=True, eq=False)
class Destination:
    """Blocks for a format other than Zarr are gathered in a hidden folder beside the file."""

    path: Path
    geometry: Geometry
    is_zarr: bool
    is_in_image: bool
    """Whether it lies in the `labels` folder of an OME-Zarr image, which lists it while it is finished."""

    @classmethod
    def of(cls, output: str | PathLike[str], geometry: Geometry, inputs: Iterable[Any]) -> "Destination":
        """Refuse a name of no known format, and one that an input has or lies in."""
        path = Path(output).resolve()
        is_zarr, image = not path.name.lower().endswith(WRITABLE_SUFFIXES), path.parent.parent
        is_in_image = is_zarr and path.parent.name == "labels" and "multiscales" in ome_attributes(image)
        if is_zarr and not is_in_image and not path.name.lower().endswith(ZARR_SUFFIX):
            raise ValueError(
                f"Cannot write '{output}'. Give a name that ends in .zarr, {', '.join(WRITABLE_SUFFIXES)}."
            )
        check_apart(path, inputs)
        if is_in_image:
            if zarr.open_group(image, mode="r").metadata.zarr_format < 3:
                raise ValueError(
                    f"The labels are OME-Zarr 0.5, which cannot lie inside the older '{image.name}'. Write beside it."
                )
            path.parent.mkdir(exist_ok=True)
        return cls(path, geometry, is_zarr, is_in_image)

    @property
    def output(self) -> Output:
        """Where blocks are written."""
        return Output(self.path if self.is_zarr else self.path.with_name(f".{self.path.name}.zarr"), self.geometry)

    def check_free(self, *, overwrite: bool) -> None:
        """Refuse to replace anything unasked, and ever to replace a folder that holds something other than labels."""
        if self.path.exists() and self.path.is_dir() != self.is_zarr:
            raise FileExistsError(f"'{self.path}' exists, and is no output of this kind. Write elsewhere.")
        if is_taken(self.path):
            if self.is_zarr and "image-label" not in ome_attributes(self.path):
                raise FileExistsError(f"'{self.path}' exists, and holds something other than labels. Write elsewhere.")
            if not overwrite:
                raise FileExistsError(f"'{self.path}' exists. Write elsewhere, or ask to overwrite it.")

    def check_size(self, memory: int) -> None:
        """Refuse a format that is written in one piece, if the memory does not hold that."""
        if not self.is_zarr and _COPIES * math.prod(self.geometry.shape) > max(for_arrays(memory), 2**28):
            raise ValueError(
                f"Labels of shape {self.geometry.shape} are too large to write as one file within "
                f"{format_bytes(memory)}. Write them as .ome.zarr."
            )

    def write_file(self, labels: NDArray[Any], names: Mapping[int, str]) -> None:
        """In a format other than Zarr. Any gathered blocks go."""
        write_labels(self.path, labels, self.geometry, names=names)
        if self.output.record() is not None:
            shutil.rmtree(self.output.path)

    def list_in_image(self, *, is_finished: bool) -> None:
        """Tell the image that it lies in, if any, whether these labels are there."""
        if not self.is_in_image:
            return
        folder, own = self.path.parent, self.path.name
        attributes = attributes_of(folder)
        ome = attributes.setdefault("ome", {"version": "0.5"})
        others = [name for name in ome.get("labels", []) if name != own]
        ome["labels"] = [*others, own] if is_finished else others
        write_group(folder, attributes)
