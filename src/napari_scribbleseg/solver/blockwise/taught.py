"""A model for images without strokes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_scribbleseg.solver.blockwise.portable import Portable
from napari_scribbleseg.solver.image import Level
from napari_scribbleseg.solver.rules.rule import Rule
from napari_scribbleseg.solver.settings import Settings

MOST_TAUGHT_LABELS = 255


@dataclass(frozen=True, eq=False, kw_only=True)
class TaughtModel:
    """What the labels look like, as `teach` learned it. It holds no pixel and no position."""

    names: Mapping[int, str]
    background: int | None
    """The label that is written as 0."""
    positional: tuple[int, ...]
    """The labels whose strokes meant one object, and not all that look like it."""
    settings: Settings
    rules: tuple[Rule, ...] = field(repr=False)
    unit: str | None
    """Of the rules' distances."""
    dimensions: int
    channels: int
    levels: tuple[Level, ...] = field(repr=False)
    """The typical range of each channel that counts."""
    order: tuple[int, ...] = field(repr=False)
    """The label ids, in the order of the model's arrays."""
    portable: Portable = field(repr=False)

    @property
    def label_ids(self) -> tuple[int, ...]:
        """Ascending."""
        return tuple(sorted(self.order))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should be told."""
        if not self.positional:
            return ()
        named = ", ".join(self.names.get(label, f"label {label}") for label in self.positional)
        return (
            f"Position does not carry over to other images, and these depended on it: {named}. "
            "All that looks like them will be labelled, so check the results.",
        )
