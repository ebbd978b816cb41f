"""The words of the status line. Each says what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_scribbleseg.plugin.keeping import KeepAs
from napari_scribbleseg.solver import Result


@dataclass(frozen=True)
class Status:
    """A line of plain text."""

    text: str
    is_error: bool = False


NO_IMAGE = Status("Open an image and select it above, or try File > Open Sample > Scribble Segmentation.")
NO_SCRIBBLES = Status("Press New scribbles, or choose a Labels layer that holds your strokes.")
READY = Status("Press Segment.")
SOLVING = Status("Segmenting. You can go on painting.")
FIRST_SOLVE = Status("Segmenting. After an install, the first run also compiles the solver, which takes some seconds.")
OUT_OF_DATE = Status("Preview is out of date. Press Segment.")
CANCELLED = Status("Cancelled. Press Segment to start again.")
LAYERS_CHANGED = Status("Stopped, because the chosen layers changed. Press Segment to start again.")


def paint_more(painted: Sequence[int], background: int | None) -> Status:
    """Ask for the labels that are missing before a solve can start."""
    if not painted:
        return Status("Click a label above and paint a stroke on the background. Then paint an object with another.")
    if painted[0] == background:
        return Status("Now click another label above, and paint a stroke on an object.")
    return Status(f"Only label {painted[0]} is painted. Now paint the background with another label.")


def failed(error: Exception) -> Status:
    """Report an error. Ours name the way out themselves, but NumPy's lack of memory does not."""
    advice = " Close other images, or crop this one." if isinstance(error, MemoryError) else ""
    return Status(f"{error}{advice}", is_error=True)


def solved(result: Result) -> Status:
    """Offer the two ways on from a result."""
    warning = "" if result.converged else "The solver stopped before it reached the tolerance. "
    return Status(f"{warning}Paint where Preview is wrong and press Segment again, or press Keep.")


def kept(count: int, keep_as: KeepAs) -> Status:
    """Say what Keep did."""
    one, many = ("class", "classes") if keep_as is KeepAs.CLASSES else ("object", "objects")
    return Status(f"Kept {count} {one if count == 1 else many}. Paint new strokes for more, or press Undo keep.")
