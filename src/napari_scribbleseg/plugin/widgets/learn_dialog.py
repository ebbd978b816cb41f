"""The dialog that chooses a segmentation to learn rules from."""

from collections.abc import Sequence

import numpy as np
from magicgui.widgets import ComboBox
from napari.layers import Labels
from qtpy.QtWidgets import QWidget

from napari_scribbleseg.plugin.learning import Lesson
from napari_scribbleseg.plugin.numbering import stroke_numbers
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.widgets.form_dialog import FormDialog, distance_box
from napari_scribbleseg.plugin.widgets.layers import by_name
from napari_scribbleseg.plugin.wording import Wording


class LearnDialog(FormDialog[Lesson]):
    """The example, how it is numbered, and what counts as near."""

    def __init__(self, parent: QWidget, examples: Sequence[Labels], wording: Wording) -> None:
        self._wording = wording
        finished_first = sorted(examples, key=lambda layer: role_of(layer) is Role.PREVIEW)
        self.example = ComboBox(label="Example", choices=by_name(finished_first))
        self.numbering = ComboBox(
            label="Numbers",
            choices=[("as the strokes; 0 is unlabelled", False), ("as kept classes; 0 is background", True)],
        )
        self.distance = distance_box("Distance", wording, None, "touching")
        self.direction = ComboBox(
            label="Direction",
            choices=[("all round", None), *((f"along {name}", step) for step, name in wording.axes.items())],
            tooltip="Along an axis, the rules also learn which label comes first.",
        )
        super().__init__(parent, "Learn rules", [self.example, self.numbering, self.distance, self.direction])
        self.example.changed.connect(self._guess_numbering)
        self._guess_numbering()

    def read(self) -> Lesson:
        """The lesson that the controls make."""
        if self.example.value is None:
            raise ValueError("There is nothing to learn from. Open a finished segmentation as a Labels layer first.")
        return Lesson(self.example.value, self.numbering.value, self.distance.value or None, self.direction.value)

    def describe(self, value: Lesson) -> str:
        """What will be learned, and how the example's numbers will be read."""
        legend = self._wording.legend
        (first,) = stroke_numbers(np.array([1]), legend.background) if value.is_numbered_as_kept else (1,)
        return (
            "Labels that seldom lie this near each other in the example will be kept apart, softly. "
            f"The example's 1 is read as {legend.name(int(first))}."
        )

    def _guess_numbering(self) -> None:
        self.numbering.value = self.example.value is not None and role_of(self.example.value) is Role.KEPT
