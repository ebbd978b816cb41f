"""Slow work other than solving, kept off the interface thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")


class Chore(NamedTuple):
    """Work in progress, and what to do with its value."""

    description: str
    outcome: Future[Any]
    then: Callable[[Any], object]


class Chores:
    """One at a time, so that each starts from what the last one left."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.current: Chore | None = None
        self._wake = wake
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg-chores")

    def start(self, description: str, work: Callable[[], Value], then: Callable[[Value], object]) -> None:
        """Run `work` in the background. `deliver` hands its value to `then`."""
        self.require_idle()
        self.current = Chore(description, self._thread.submit(work), then)
        self.current.outcome.add_done_callback(lambda _: self._wake())

    def require_idle(self) -> None:
        """Refuse to go on while a chore may still change the layers."""
        if self.current is not None:
            raise ValueError(f"Still busy. {self.current.description} Try again when that is done.")

    @property
    def is_done(self) -> bool:
        """Whether there is something to deliver."""
        return self.current is not None and self.current.outcome.done()

    def deliver(self) -> None:
        """Finish a chore that is done, or raise its error, on the calling thread."""
        if self.current is not None and self.is_done:
            chore, self.current = self.current, None
            chore.then(chore.outcome.result())
