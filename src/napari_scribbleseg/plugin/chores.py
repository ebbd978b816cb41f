"""Slow work other than solving, kept off the interface thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")


@dataclass
class Reins:
    """How far some work has come, and the means to stop it."""

    progress: float = 0.0
    cancelled: Event = field(default_factory=Event)

    @property
    def keywords(self) -> dict[str, Any]:
        """For the solver's functions."""
        return {"progress": self.report, "cancel": self.cancelled}

    def report(self, progress: float) -> None:
        """Note the fraction done."""
        self.progress = progress


class Chore(NamedTuple):
    """Work in progress, and what to do with its value."""

    description: str
    outcome: Future[Any]
    then: Callable[[Any], object]
    reins: Reins


class Chores:
    """One at a time, so that each starts from what the last one left."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.current: Chore | None = None
        self._wake = wake
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="scribbleseg-chores")

    def start(self, description: str, work: Callable[[], Value], then: Callable[[Value], object]) -> None:
        """Run `work` in the background. `deliver` hands its value to `then`."""
        self.start_reined(description, lambda _: work(), then)

    def start_reined(self, description: str, work: Callable[[Reins], Value], then: Callable[[Value], object]) -> None:
        """The same, for work that reports its progress and can be cancelled."""
        self.require_idle()
        reins = Reins()
        self.current = Chore(description, self._thread.submit(work, reins), then, reins)
        self.current.outcome.add_done_callback(lambda _: self._wake())

    def cancel(self) -> None:
        """Ask the work to stop."""
        if self.current is not None:
            self.current.reins.cancelled.set()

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
