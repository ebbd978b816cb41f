"""Progress and cancellation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event


class Cancelled(Exception):
    """The solve was stopped through its `cancel` event."""


@dataclass(frozen=True)
class Control:
    """One stage's share of a caller's progress callback, and the caller's cancel event."""

    progress: Callable[[float], object] | None = None
    cancel: Event | None = None
    start: float = 0.0
    end: float = 1.0

    def __post_init__(self) -> None:
        if self.cancel is not None and not hasattr(self.cancel, "is_set"):
            raise TypeError(f"`cancel` is {self.cancel!r}. Give a `threading.Event`, and set it to stop the solve.")

    def part(self, start: float, end: float) -> "Control":
        """The control of a stage that runs between two fractions of this one."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def report(self, fraction: float) -> None:
        """Say how much of the stage is done, and raise `Cancelled` if the caller wants no more."""
        if self.cancel is not None and self.cancel.is_set():
            raise Cancelled("The segmentation was cancelled.")
        if self.progress is not None:
            self.progress(self._overall(fraction))

    def _overall(self, fraction: float) -> float:
        return self.end if fraction >= 1 else min(self.start + fraction * (self.end - self.start), self.end)
