"""How each kind of TIFF states its spacing and units."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import tifffile

from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.units import convert, known_unit, symbol

_CENTIMETRE = tifffile.RESUNIT.CENTIMETER


@dataclass(frozen=True)
class Scale:
    """What a file says about its axes."""

    steps: Mapping[str, tuple[float, str | None]] = field(default_factory=dict)
    """A length and the file's word for its unit, for some of T, Z, Y and X."""
    channel_names: tuple[str, ...] = ()

    def geometry(self, axes: str, shape: tuple[int, ...]) -> Geometry:
        """With all lengths in the unit of x. A step that is not stated is 1."""
        unit, time_unit = self._unit("X"), self._unit("T") if "T" in axes else None
        spacing = []
        for axis in axes:
            step, own = self._step(axis), self._unit(axis)
            spacing.append(convert(step, own, unit) if step and own and unit and axis != "T" else step or 1)
        return Geometry.model_validate(
            {"axes": axes, "shape": shape, "spacing": spacing, "unit": unit, "time_unit": time_unit}
        )

    def notes(self, axes: str) -> tuple[str, ...]:
        """A warning if volumes would rest on a guess."""
        if "Z" in axes and (unit := self._unit("X")) and not self._step("Z"):
            return (f"The file gives no distance between slices, so 1 {unit} is assumed. Check it before measuring.",)
        return ()

    def _step(self, axis: str) -> float:
        return abs(self.steps.get(axis, (0, None))[0])

    def _unit(self, axis: str) -> str | None:
        return known_unit(self.steps[axis][1], "second" if axis == "T" else "meter") if self._step(axis) else None


def read(file: tifffile.TiffFile, series: int) -> Scale:
    """The scale of one series."""
    page = file.series[series].keyframe
    width, height = (1 / density if density else 0 for density in page.resolution)
    if file.series[series].kind == "ome":
        return _from_ome(file.ome_metadata or "", series)
    if fields := file.imagej_metadata:
        return _from_imagej(fields, width, height)
    # Dots per inch are nearly always a printer's default, and not the specimen's scale.
    return Scale({"X": (width, "cm"), "Y": (height, "cm")} if page.resolutionunit == _CENTIMETRE else {})


def for_imagej(geometry: Geometry) -> dict[str, Any]:
    """The keywords with which tifffile writes this geometry for ImageJ."""
    fields: dict[str, Any] = {"spacing": geometry.step("Z")} if "Z" in geometry.axes else {}
    if geometry.unit:
        fields["unit"] = symbol(geometry.unit).replace("µm", "micron").encode("unicode_escape").decode()
    if geometry.time_unit:
        fields["finterval"] = convert(geometry.step("T"), geometry.time_unit, "second")
    return {"imagej": True, "resolution": (1 / geometry.step("X"), 1 / geometry.step("Y")), "metadata": fields}


def for_ome(geometry: Geometry) -> dict[str, Any]:
    """The keywords with which tifffile writes this geometry as OME."""
    fields: dict[str, Any] = {}
    for axis in geometry.frame.axes:
        fields[f"PhysicalSize{axis}"] = geometry.step(axis)
        fields[f"PhysicalSize{axis}Unit"] = symbol(geometry.unit) if geometry.unit else "pixel"
    if geometry.time_unit:
        fields["TimeIncrement"] = convert(geometry.step("T"), geometry.time_unit, "second")
    return {"ome": True, "metadata": fields}


def _from_ome(xml: str, series: int) -> Scale:
    pixels = ET.fromstring(xml).findall("{*}Image/{*}Pixels")[series]
    steps = {
        axis: (float(pixels.get(f"PhysicalSize{axis}", 0)), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    steps["T"] = float(pixels.get("TimeIncrement", 0)), pixels.get("TimeIncrementUnit", "s")
    return Scale(steps, tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel")))


def _from_imagej(fields: Mapping[str, Any], width: float, height: float) -> Scale:
    def unit(key: str) -> str:
        return str(fields.get(key, fields.get("unit"))).encode("latin-1", "backslashreplace").decode("unicode_escape")

    return Scale(
        {
            "T": (float(fields.get("finterval", 0)), fields.get("tunit", "s")),
            "Z": (float(fields.get("spacing", 0)), unit("zunit")),
            "Y": (height, unit("yunit")),
            "X": (width, unit("unit")),
        }
    )
