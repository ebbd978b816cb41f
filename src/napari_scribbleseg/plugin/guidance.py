"""The words of the status line. Each says what to do next."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_scribbleseg.plugin.breaches import Breach
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.request import Request, Scope
from napari_scribbleseg.plugin.wording import Wording, counted
from napari_scribbleseg.solver import Result

_LONGEST_QUOTE = 80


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
STOPPED = Status("Cancelled. What was written stays, and a run into the same output goes on from there.")
LAYERS_CHANGED = Status("Stopped, because the chosen layers changed. Press Segment to start again.")
ON_KEPT = Status("These strokes lie on kept objects. Press Reopen, Split, Merge or Delete.")
FINISHED = Status("These strokes look like a finished segmentation. Press New scribbles to proofread it.")
OUT_OF_VIEW = Status("Look at the image in slices, to see a preview of the part in view.")
DRAW_REGION = Status("Draw a rectangle around the part to segment. Then click a label and paint inside it.")


def obstacle(request: Request | None, legend: Legend) -> Status | None:
    """What the user has to do before a solve makes sense, if anything."""
    if request is None:
        return _paint_more([], legend)
    if request.untouched:
        return Status(
            f"Object {request.untouched.label} is open. Paint where it is wrong, with some background beside it. "
            "Then press Keep."
        )
    if request.looks_finished:
        return FINISHED
    if request.snapshot.is_on_kept and not request.reopened:
        return ON_KEPT
    if request.scope is Scope.REGION and request.region is None:
        return DRAW_REGION
    if request.scope is Scope.VIEW and request.region is None:
        return OUT_OF_VIEW
    return _paint_more(request.snapshot.painted, legend) if len(request.snapshot.painted) < 2 else None


def _paint_more(painted: Sequence[int], legend: Legend) -> Status:
    if not painted:
        return Status("Click a label above and paint a stroke on the background. Then paint an object with another.")
    if painted[0] == legend.background:
        return Status("Now click another label above, and paint a stroke on an object.")
    return Status(f"Only {legend.name(painted[0])} is painted. Now paint the background with another label.")


def failed(error: Exception) -> Status:
    """Report an error. Ours name the way out themselves, but the system's do not."""
    if isinstance(error, OSError) and error.filename:
        return Status(f"{error.strerror}: '{error.filename}'. Choose another file or folder.", is_error=True)
    advice = " Close other images, or crop this one." if isinstance(error, MemoryError) else ""
    return Status(f"{error}{advice}", is_error=True)


def solved(result: Result, is_live: bool = False, scope: Scope = Scope.IMAGE) -> Status:
    """Offer the two ways on from a result."""
    warning = "" if result.converged else "The solver stopped before it reached the tolerance. "
    again = "" if is_live else " and press Segment again"
    onward = "look at other places, or press Run whole" if scope is Scope.VIEW else "or press Keep"
    return Status(f"{warning}Paint where Preview is wrong{again}, {onward}.")


def broken(breaches: Sequence[Breach], wording: Wording) -> Status:
    """Name the worst breach. That of a hard rule is an error."""
    if all(breach.is_with_kept for breach in breaches):
        advice = "That is beside kept pixels, which the solver does not see. Paint there, or Undo and solve together."
        return Status(f"{_worst(breaches, wording)} {advice}", any(breach.is_hard for breach in breaches))
    if any(breach.is_hard for breach in breaches):
        return Status(f"{_worst(breaches, wording)} Look there for strokes or rules that contradict it.", is_error=True)
    return Status(f"{_worst(breaches, wording)} Make it hard, or press Keep.")


def kept(count: int, keep_as: KeepAs, breaches: Sequence[Breach], wording: Wording) -> Status:
    """Say what Keep did. It may have solved first, so a broken hard rule can be news."""
    what = counted(count, "class", "classes") if keep_as is KeepAs.CLASSES else counted(count, "object")
    if any(breach.is_hard for breach in breaches):
        return Status(f"Kept {what}, but {_worst(breaches, wording)} Press Undo to see where.", is_error=True)
    return Status(f"Kept {what}. Paint new strokes for more, or press Undo.")


def loaded(count: int, path: Path) -> Status:
    """Say what a rules file held."""
    return Status(f"Loaded {counted(count, 'rule')} from '{path.name}'. Press Segment.")


def saved(count: int, path: Path) -> Status:
    """Say where the rules went."""
    return Status(f"Saved {counted(count, 'rule')} to '{path.name}'.")


def _worst(breaches: Sequence[Breach], wording: Wording) -> str:
    worst = max(breaches, key=lambda breach: (breach.is_hard, breach.pixels))
    sentence = textwrap.shorten(wording.sentence(worst.statement), _LONGEST_QUOTE, placeholder=" …")
    tally = f" ({len(breaches)} rules are broken)" if len(breaches) > 1 else ""
    return f"“{sentence}” is broken at {counted(worst.pixels, 'pixel')}{tally}."
