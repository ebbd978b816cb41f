"""How each kind of TIFF states its spacing and units."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping
from typing import Any

import tifffile

from napari_scribbleseg.io.formats.scale import Scale
from napari_scribbleseg.io.geometry import Geometry
from napari_scribbleseg.io.units import convert, symbol

_CENTIMETRE = tifffile.RESUNIT.CENTIMETER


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
