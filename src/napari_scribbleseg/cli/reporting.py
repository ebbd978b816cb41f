"""Progress, messages and exit codes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import typer
from tqdm import tqdm

from napari_scribbleseg.volumes.failures import MENDABLE, in_words

FAILED = 1
UNCONVERGED = 3
"""The labels are written, but they break a hard rule or miss the tolerance."""


def say(message: object) -> None:
    """On the error stream, which leaves the paths of the outputs alone on the other."""
    show(message, err=True)


def show(message: object, *, err: bool = False) -> None:
    """Above a progress bar in a terminal. A log would get a copy of the bar for each line."""
    with tqdm.external_write_mode() if _is_terminal() else nullcontext():
        typer.echo(message, err=err)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """Yield a `progress` callback. Outside a terminal it reports rarely, so that logs stay short."""
    form = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
    # In a log each state gets a line, so that messages start on their own.
    form, interval = (form, 0.1) if _is_terminal() else (f"{form}\n", 30)
    with tqdm(total=1.0, desc=title, bar_format=form, mininterval=interval, maxinterval=30, smoothing=0) as bar:
        yield lambda fraction: bar.update(max(fraction - bar.n, 0))


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the user can mend into a message and an exit code."""
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)  # It logs one when it loses its scheduler.
    try:
        yield
    except MENDABLE as error:
        say(f"Error: {in_words(error)}")
        raise typer.Exit(FAILED) from error


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _is_terminal() -> bool:
    return typer.get_text_stream("stderr").isatty()
