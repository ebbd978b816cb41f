"""Steps and units as a file states them, each axis by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.units import convert, known_unit


@dataclass(frozen=True)
class Scale:
    """What a file says about its axes."""

    steps: Mapping[str, tuple[float, str | None]] = field(default_factory=dict)
    """A length and the file's word for its unit, for some of T, Z, Y and X."""
    channel_names: tuple[str, ...] = ()

    def geometry(self, axes: str, shape: tuple[int, ...]) -> Geometry:
        """With all lengths in the unit of x. A step that is not stated is 1."""
        return Geometry.model_validate(
            {
                "axes": axes,
                "shape": shape,
                "spacing": [self.in_unit_of_x(self._step(axis), axis) or 1 for axis in axes],
                "unit": self._unit("X"),
                "time_unit": self._unit("T") if "T" in axes else None,
            }
        )

    def in_unit_of_x(self, length: float, axis: str) -> float:
        """A length along an axis, converted if both have a unit. Times stay as they are."""
        own, unit = self._unit(axis), self._unit("X")
        return convert(length, own, unit) if own and unit and axis != "T" else length

    def notes(self, axes: str) -> tuple[str, ...]:
        """A warning if volumes would rest on a guess."""
        if "Z" in axes and (unit := self._unit("X")) and not self._step("Z"):
            return (f"The file gives no distance between slices, so 1 {unit} is assumed. Check it before measuring.",)
        return ()

    def _step(self, axis: str) -> float:
        return abs(self.steps.get(axis, (0, None))[0])

    def _unit(self, axis: str) -> str | None:
        return known_unit(self.steps[axis][1], "second" if axis == "T" else "meter") if self._step(axis) else None
