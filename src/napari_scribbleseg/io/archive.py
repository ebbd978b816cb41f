"""The ZIP archives of our own formats. Members are read by name, and none is ever unpacked to disk."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from napari_scribbleseg.io.atomic import replacing
from napari_scribbleseg.io.records import loading


def write_archive(path: Path, members: Mapping[str, str | bytes]) -> None:
    """Replace the file in one step."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@contextmanager
def reading_archive(path: Path, kind: str, *, most_bytes: int) -> Iterator[Callable[[str], bytes]]:
    """Yield a function that reads a member. Every fault becomes a ValueError that names the file."""

    def read(name: str) -> bytes:
        member = archive.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a bound
            raise zipfile.BadZipFile(f"'{name}' has another compression")
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)

    with path.open("rb") as file, loading(path):
        try:
            with zipfile.ZipFile(file) as archive:
                if (size := sum(member.file_size for member in archive.infolist())) > most_bytes:
                    raise zipfile.BadZipFile(f"it would unpack to {size / 2**20:,.0f} MiB")
                yield read
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError) as error:
            raise ValueError(f"It is cut short, damaged or no {kind} ({error}). Use another copy.") from error
