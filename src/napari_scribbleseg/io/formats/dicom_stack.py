"""Puts the slices of one DICOM series in order, and works out their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_scribbleseg.io.formats.dicom_slices import Slice
from napari_scribbleseg.io.geometry import Geometry, Placement

_SAME_POSITION = 1e-3  # millimetres
_STEP_TOLERANCE = 0.05
_LEAST_TILT_DEGREES = 0.5


@dataclass(frozen=True)
class Stack:
    """Slices, each with the index of its plane in an array of channels. A plane may be left without one."""

    planes: dict[tuple[int, ...], Slice]
    geometry: Geometry
    notes: tuple[str, ...] = ()


def stacked(slices: Sequence[Slice]) -> Stack:
    """By position, or by number if some slice has none."""
    ordered = sorted(slices, key=lambda each: (each.time_point or 0, each.number, each.frame))
    return _by_position(ordered) if all(each.position and each.orientation for each in slices) else _by_number(ordered)


def _by_number(slices: Sequence[Slice]) -> Stack:
    first = slices[0]
    if len(slices) == 1:
        return Stack({(0,): first}, _geometry(first, {}))
    planes: dict[tuple[int, ...], Slice] = {(0, index): each for index, each in enumerate(slices)}
    if first.frame_milliseconds:
        return Stack(planes, _geometry(first, {"T": (len(slices), first.frame_milliseconds)}, time_unit="millisecond"))
    note = "The slices state no position, so they are ordered by number. Check their spacing before measuring."
    return Stack(planes, _geometry(first, {"Z": (len(slices), first.thickness)}), (note,))


def _by_position(slices: Sequence[Slice]) -> Stack:
    along_row, along_column = np.reshape(np.array(slices[0].orientation), (2, 3))
    normal = np.cross(along_row, along_column)
    piles = _piles(slices, normal)
    positions = np.array([pile[0].position for pile in piles])
    indices, step, notes = _spread(positions @ normal) if len(piles) > 1 else ([0], slices[0].thickness, [])
    notes += _tilt_notes(positions[-1] - positions[0], normal)
    repeats = min(map(len, piles))
    if surplus := len(slices) - repeats * len(piles):
        notes.append(f"{surplus} images were left out, as they repeat only some of the positions.")
    is_timed = repeats > 1 and len({each.time_point for each in piles[0]}) >= repeats
    axes = {"T": (repeats, 1.0)} if is_timed else {}
    axes["Z"] = indices[-1] + 1, step
    planes: dict[tuple[int, ...], Slice] = {
        (0, repeat, index) if is_timed else (repeat, index): pile[repeat]
        for index, pile in zip(indices, piles, strict=True)
        for repeat in range(repeats)
    }
    placement = Placement.of(positions[0], [along_row, along_column, normal])
    return Stack(planes, _geometry(slices[0], axes, placement=placement), tuple(notes))


def _piles(slices: Sequence[Slice], normal: NDArray[Any]) -> list[list[Slice]]:
    """The slices at each position, going along the normal."""
    depths = np.array([each.position for each in slices]) @ normal
    order = np.argsort(depths)
    starts = np.flatnonzero(np.diff(depths[order]) > _SAME_POSITION) + 1
    return [[slices[index] for index in sorted(pile)] for pile in np.split(order, starts)]


def _spread(depths: NDArray[Any]) -> tuple[list[int], float, list[str]]:
    """An index for each depth, the step between indices, and what is wrong with that."""
    gaps, span = np.diff(depths), depths[-1] - depths[0]
    usual = np.quantile(gaps, 0.25, method="lower")
    counts = np.maximum(np.rint(gaps / usual), 1)
    step = span / counts.sum()
    if np.abs(gaps / step - counts).max() > _STEP_TOLERANCE or counts.sum() > 2 * len(depths):
        mean = span / len(gaps)
        note = (
            f"The slices lie unevenly, {gaps.min():.4g} to {gaps.max():.4g} mm apart, so some may be missing. They are "
            f"shown {mean:.4g} mm apart: volumes and positions along z are not exact."
        )
        return list(range(len(depths))), mean, [note]
    indices = [0, *np.cumsum(counts, dtype=int).tolist()]
    if missing := sorted(set(range(indices[-1])) - set(indices)):
        places = ", ".join(map(str, missing[:10])) + ", …" * (len(missing) > 10)
        return indices, step, [f"The series has a gap. Its missing slices are left blank, at z = {places}."]
    return indices, step, []


def _tilt_notes(travel: NDArray[Any], normal: NDArray[Any]) -> list[str]:
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(travel, normal)), travel @ normal))
    note = (
        f"The gantry was tilted by {tilt:.1f}°. Slices are stacked squarely: volumes are right, but shapes are sheared."
    )
    return [note] if tilt > _LEAST_TILT_DEGREES else []


def _geometry(first: Slice, leading: dict[str, tuple[int, float]], **more: Any) -> Geometry:
    """`leading` gives a length and a step for each axis before Y."""
    spacing = first.layout.pixel_spacing
    return Geometry.model_validate(
        {
            "axes": "".join(leading) + "YX",
            "shape": [*(length for length, _ in leading.values()), *first.layout.shape[:2]],
            "spacing": [*(float(f"{step:.10g}") for _, step in leading.values()), *(spacing or (1, 1))],
            "unit": "millimeter" if spacing else None,
            **more,
        }
    )
