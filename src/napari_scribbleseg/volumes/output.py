"""The OME-Zarr labels of a run, and the receipts that let it resume."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.formats.ome_zarr import UNFINISHED_KEY, label_attributes
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.solver.blockwise.boxes import Box
from napari_scribbleseg.solver.region import Region
from napari_scribbleseg.volumes.source import MOST_PIXELS

_RECEIPTS = ".receipts"
_CHUNK_SIDE = (1024, 128)  # For planes and for volumes.
_COARSEST_SIDE = 64


class Block(NamedTuple):
    """A box of one frame."""

    time: int
    box: Box


class Receipt(NamedTuple):
    """Written once a block's labels are."""

    pixels: int
    """The checksum of what was read."""
    labels: int
    """The checksum of what was written."""
    converged: bool


class Record(NamedTuple):
    """What an unfinished run noted about itself."""

    memory: int
    inputs: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Output:
    """A Zarr group, which is marked as unfinished until `finish` gives it the attributes of an image."""

    path: Path
    geometry: Geometry
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Of the run that writes it: a digest of each thing that decides the labels."""

    def record(self) -> Record | None:
        """None unless a run is unfinished there."""
        match attributes_of(self.path).get(UNFINISHED_KEY):
            case {"memory": int(memory), "inputs": dict(inputs)}:
                return Record(memory, inputs)
        return None

    def begin(self, memory: int, sides: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        """Start afresh. Whatever was there stops looking finished before any of it goes."""
        self.path.mkdir(exist_ok=True)
        write_group(self.path, {UNFINISHED_KEY: True})
        for entry in self.path.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != "zarr.json":
                entry.unlink()
        (self.path / _RECEIPTS).mkdir()
        self._create(0, [_divisor(side, self._chunk_side) for side in sides], dtype)
        write_group(self.path, {UNFINISHED_KEY: Record(memory, self.inputs)._asdict()})

    def level(self, number: int, mode: Any = "r") -> Any:
        """One array of the pyramid."""
        return zarr.open_array(self.path / str(number), mode=mode)

    def read(self, block: Block) -> NDArray[Any]:
        """As a volume."""
        return np.reshape(self.level(0)[self._index(block)], block.box.shape)

    def write(self, block: Block, labels: NDArray[Any], receipt: Receipt) -> None:
        """Blocks share no chunk, so any number may be written at once."""
        # A cluster lets the tasks of a stopped run go on, and by their end another may have taken its place.
        if (record := self.record()) is None or record.inputs != self.inputs:
            raise BlockingIOError(f"'{self.path}' was changed during the run. Start it again, or write elsewhere.")
        index = self._index(block)
        self._store(0, index, labels.reshape([side.stop - side.start for side in index]))
        with replacing(self._receipt(block)) as draft:
            draft.write_text(json.dumps(receipt))

    def receipt(self, block: Block) -> Receipt | None:
        """None until the block is done."""
        if not (self.path / _RECEIPTS).is_dir():
            raise FileNotFoundError(f"A worker does not see '{self.path}'. Write to a folder that all workers share.")
        try:
            return Receipt(*json.loads(self._receipt(block).read_text()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def withdraw(self, block: Block) -> None:
        """Have the block done again."""
        self._receipt(block).unlink()

    def prepare_level(self, number: int) -> list[tuple[int, Box]]:
        """Make an empty level, and return the pieces for `fill`."""
        array = self._create(number, [self._chunk_side] * 3, self.level(0).dtype)
        sides = np.multiply(array.chunks, 2).tolist()
        return [(number, piece) for piece in Box.whole(array.shape).tiles(sides)]

    def fill(self, piece: tuple[int, Box]) -> None:
        """With every second pixel of the level before, along the axes that are halved."""
        (number, box), factors = piece, self.factors
        steps = np.floor_divide(factors[number], factors[number - 1]).tolist()
        finer = tuple(map(slice, *Box.between(*np.multiply(box, steps)), steps))
        self._store(number, box.slices, self.level(number - 1)[finer])

    def finish(self, names: Mapping[int, str]) -> None:
        """In one step."""
        write_group(self.path, label_attributes(self.geometry, self.factors, names))
        shutil.rmtree(self.path / _RECEIPTS, ignore_errors=True)

    @property
    def factors(self) -> list[tuple[int, ...]]:
        """Each level's stride along each axis. Thick slices wait until the other axes have caught up."""
        shape, spacing = np.array(self.geometry.frame.shape), np.array(self.geometry.frame.spacing)
        levels = [np.ones_like(shape)]
        while (shape / levels[-1]).max() > _COARSEST_SIDE:
            steps = np.where(shape > levels[-1], spacing * levels[-1], np.inf)
            levels.append(levels[-1] * (1 + (steps < 1.5 * steps.min())))
        return [(1,) * self.geometry.has_time + tuple(level.tolist()) for level in levels]

    @property
    def _frame(self) -> Region:
        return Region.of(self.geometry.frame.shape, None, None, MOST_PIXELS)

    @property
    def _chunk_side(self) -> int:
        return _CHUNK_SIDE[len(self._frame.axes) > 2]

    def _index(self, block: Block) -> tuple[slice, ...]:
        return (slice(block.time, block.time + 1),) * self.geometry.has_time + self._frame.index(block.box.slices)

    def _store(self, level: int, index: tuple[slice, ...], labels: NDArray[Any]) -> None:
        try:
            self.level(level, "r+")[index] = labels
        except OSError as error:
            message = f"Cannot write '{self.path}'. {error.strerror}. Mend that, and the same run goes on from here."
            raise OSError(error.errno, message) from error

    def _receipt(self, block: Block) -> Path:
        return self.path / _RECEIPTS / "-".join(map(str, (block.time, *block.box.start)))

    def _create(self, number: int, sides: list[int], dtype: np.dtype[Any]) -> Any:
        shape = -(-np.array(self.geometry.shape) // self.factors[number])
        chunks = np.minimum([side.stop for side in self._index(Block(0, Box.whole(sides)))], shape)
        return zarr.create_array(
            self.path / str(number),
            shape=shape.tolist(),
            chunks=tuple(chunks.tolist()),
            dtype=dtype,
            fill_value=0,
            dimension_names=list(self.geometry.axes.lower()),
            zarr_format=3,
            overwrite=True,
        )


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer. The system frees the lock of a process that is killed."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder '{path.parent}' does not exist. Make it, or write elsewhere.")
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(f"Another run is writing '{path}'. Wait for it, or write elsewhere.") from None
    except OSError as error:
        raise OSError(
            error.errno, f"Cannot write '{path}'. {error.strerror}. Mend that, or write elsewhere."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses while it is open, and there the release removes it.
            Path(lock.lock_file).unlink()
        lock.release()


def is_taken(path: Path) -> bool:
    """Whether something is there that is neither an empty folder nor an unfinished run."""
    if not path.is_dir():
        return path.exists()
    is_empty = all(entry.name.startswith(".scribbleseg-") for entry in path.iterdir())
    return not is_empty and UNFINISHED_KEY not in attributes_of(path)


def write_group(path: Path, attributes: Mapping[str, Any]) -> None:
    """Not through zarr, which does not wait for the disk."""
    with replacing(path / "zarr.json") as draft:
        draft.write_text(json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=2))


def ome_attributes(path: Path) -> dict[str, Any]:
    """Of any version."""
    attributes = attributes_of(path)
    return dict(attributes.get("ome", attributes))


def attributes_of(path: Path) -> dict[str, Any]:
    """Empty for anything but a Zarr group."""
    try:
        return zarr.open_group(path, mode="r").attrs.asdict()
    except (OSError, ValueError, TypeError):
        return {}


def _divisor(side: int, most: int) -> int:
    """The largest up to `most`, unless that is tiny."""
    return next((part for part in range(most, most // 4 - 1, -1) if side % part == 0), side)
