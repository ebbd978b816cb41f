"""Chooses the device, and says why."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.kernels.cpu import Cpu
from napari_scribbleseg.solver.kernels.device import Device, DeviceError
from napari_scribbleseg.solver.potts.descent import minimise
from napari_scribbleseg.solver.potts.problem import FREE, Problem
from napari_scribbleseg.solver.potts.rounding import rounded

T = TypeVar("T")

_CPU = Cpu()
_INSTALL = "Install napari-scribbleseg[cuda12] or [cuda13], whichever suits the NVIDIA driver"


class Choice(NamedTuple):
    """A device, and a sentence on why it was taken."""

    device: Device
    reason: str


def check_device(name: str) -> None:
    """Refuse an unknown name."""
    if name not in ("auto", "cpu", "cuda"):
        raise ValueError(f"`device` is {name!r}. Choose 'auto', 'cpu' or 'cuda'.")


def on_device(name: str, work: Callable[[Choice], T]) -> T:
    """Do the work on the named device. Where a GPU is missing, broken or too small, "auto" takes the CPU."""
    check_device(name)
    if name == "cpu":
        return work(Choice(_CPU, "The CPU was asked for."))
    gpu = _tested_gpu()
    if isinstance(gpu, Choice):
        try:
            return work(gpu)
        except MemoryError:
            obstacle = "The GPU ran out of memory. Free some of it, or segment a smaller part"
        except RuntimeError as error:
            obstacle = f"The GPU failed ({error}). Update its driver and CuPy, and restart Python"
    else:
        obstacle = gpu
    if name == "cuda":
        raise DeviceError(f"{obstacle}, or choose the device 'cpu'.")
    return work(Choice(_CPU, f"{obstacle}, to use a GPU."))


@cache
def _tested_gpu() -> Choice | str:
    """The GPU if it solves a phantom, or else the obstacle and its remedy."""
    try:
        from napari_scribbleseg.solver.kernels.cuda import Cuda
    except ImportError:
        return f"CuPy is missing or cannot be imported. {_INSTALL}"
    try:
        gpu = Cuda()
    except RuntimeError as error:
        return f"CUDA finds no GPU ({error}). Install an NVIDIA card and its driver"
    try:
        passed = _solves_phantom(gpu)
    except Exception as error:  # CuPy's compiler, loader and allocator share no narrower base class.
        return f"CuPy could not run a test on the {gpu.model} ({error}). {_INSTALL}"
    if not passed:
        return f"The {gpu.model} got a test image wrong. Update its driver and CuPy"
    return Choice(gpu, f"The {gpu.model} solved a test image correctly.")


def _solves_phantom(device: Device) -> bool:
    """Three stripes, with lone wrong pixels that smoothness must remove."""
    xp = device.xp
    stripes = np.broadcast_to(np.arange(180) // 60, (1, 150, 180))
    seen = stripes.copy()
    seen[:, 3::7, 5::10] = (seen[:, 3::7, 5::10] + 1) % 3
    costs = xp.asarray(np.arange(3)[:, None, None, None] != seen, np.float32)
    constraints = xp.full(stripes.shape, FREE, np.uint16)
    problem = Problem.from_volumes(device, costs, xp.ones(stripes.shape, np.float32), 1.0, constraints, (1.0, 1.0, 1.0))
    return np.array_equal(device.to_host(rounded(minimise(problem, 1e-3, Control()).state)), stripes)
