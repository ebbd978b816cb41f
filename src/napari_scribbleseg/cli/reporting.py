"""Progress, messages and exit codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from tqdm import tqdm

from napari_scribbleseg.volumes.failures import MENDABLE, in_words

FAILED = 1
UNCONVERGED = 3
"""The labels are written, but they break a hard rule or miss the tolerance."""


def say(message: object) -> None:
    """On the error stream, which leaves the paths of the outputs alone on the other."""
    typer.echo(message, err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """Yield a `progress` callback. Outside a terminal it reports rarely, so that logs stay short."""
    form = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
    interval = 0.1 if typer.get_text_stream("stderr").isatty() else 30
    with tqdm(total=1.0, desc=title, bar_format=form, mininterval=interval, maxinterval=30, smoothing=0) as bar:
        yield lambda fraction: bar.update(max(fraction - bar.n, 0))


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the user can mend into a message and an exit code."""
    try:
        yield
    except MENDABLE as error:
        say(f"Error: {in_words(error)}")
        raise typer.Exit(FAILED) from error
