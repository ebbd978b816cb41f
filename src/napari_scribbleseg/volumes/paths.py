"""The files that inputs lie in."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import dask.array as da
import zarr
from zarr.storage import FsspecStore, LocalStore

from napari_scribbleseg.io.picture import Picture
from napari_scribbleseg.io.stored import StoredArray


def paths_of(given: Any) -> list[Path]:
    """Of a path, a `Picture`, an array or its levels, as far as they are known."""
    match given:
        case str() | PathLike():
            return [Path(given)]
        case Picture():
            return paths_of([given.source.path, given.channels])
        case StoredArray():
            return [given.path]
        case zarr.Array(store=LocalStore() as store):
            return [store.root / given.path]
        case zarr.Array(store=FsspecStore() as store) if "local" in store.fs.protocol:
            return [Path(store.path, given.path)]
        case da.Array():  # `from_array` and `from_zarr` keep what they wrap in a layer of its own.
            return paths_of([layer[name] for name, layer in given.dask.layers.items() if name.startswith("original-")])
        case list() | tuple():
            return [path for each in given for path in paths_of(each)]
    return []


def check_apart(output: Path, inputs: Iterable[Any]) -> None:
    """Refuse an output that is one of the inputs, or holds one."""
    if any(path.resolve().is_relative_to(output.resolve()) for path in paths_of(list(inputs))):
        raise ValueError(f"The output '{output}' would replace an input. Write elsewhere.")


def check_present(paths: Iterable[Path]) -> None:
    """Zarr reads a folder that is not there as zeros."""
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(
                f"'{path}' is gone, or a worker does not see it. Put it back, or give a full path that all share."
            )
