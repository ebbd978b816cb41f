"""Writing that leaves either the old file or the whole new one."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place and the permissions of `path` only if the block succeeds."""
    target = path.resolve()
    try:
        if target.is_file():
            target.open("r+b").close()  # renaming would get past a write protection
        elif target.exists():
            raise OSError(errno.EEXIST, "It is a folder or a device")
        with TemporaryDirectory(prefix=".scribbleseg-", dir=target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        while isinstance(error.__cause__, OSError):  # from a write within this one
            error = error.__cause__
        cause = error.strerror or "The disk is full"  # NumPy reports that without a number
        message = f"Cannot write '{path}'. {cause}. Nothing was changed: mend that, or save elsewhere."
        raise OSError(error.errno or errno.ENOSPC, message) from error
