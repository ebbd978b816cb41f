"""Reads a kernel's signature, and gives its names their meaning on one device."""

import dis
import hashlib
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np

from napari_scribbleseg.solver.kernels import lanes

Kernel: TypeAlias = Callable[..., None]

_ELEMENTS: dict[Any, type[np.generic]] = {
    lanes.Floats: np.float32,
    lanes.Doubles: np.float64,
    lanes.Ints: np.int64,
    lanes.Shorts: np.uint16,
    lanes.Bytes: np.uint8,
    int: np.int64,
    float: np.float32,
}


class Parameter(NamedTuple):
    """One of a kernel's arguments after `item` and `lane`."""

    name: str
    dtype: np.dtype[Any]
    is_array: bool


@cache
def is_phased(kernel: Kernel) -> bool:
    """Whether the kernel takes a phase before its item."""
    return next(iter(inspect.signature(kernel).parameters)) == "phase"


@cache
def parameters(kernel: Kernel) -> tuple[Parameter, ...]:
    """What the caller passes to the kernel."""
    declared = list(inspect.signature(kernel, eval_str=True).parameters.values())[2 + is_phased(kernel) :]
    return tuple(Parameter(p.name, np.dtype(_ELEMENTS[p.annotation]), bool(get_args(p.annotation))) for p in declared)


def checked(kernel: Kernel, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments in the declared types. Kernels see bare pointers, so a wrong array must not reach them."""
    typed = []
    for (name, dtype, is_array), value in zip(parameters(kernel), arguments, strict=True):
        if is_array and (value.dtype != dtype or not value.flags.c_contiguous):
            raise TypeError(f"{kernel.__name__} needs `{name}` as a contiguous {dtype} array.")
        typed.append(value if is_array else dtype.type(value))
    return tuple(typed)


def rebound(function: Any, names: Mapping[str, Any]) -> Any:
    """A copy of the function in which some global names mean something else."""
    return FunctionType(function.__code__, {**function.__globals__, **names}, function.__name__)


class Binder:
    """Compiles functions, and all that they call, for one device.

    `vocabulary` holds the device's own versions of names in `lanes`, and `compile_function` is its compiler.
    """

    def __init__(self, vocabulary: Mapping[str, Any], compile_function: Callable[[Any], Any]) -> None:
        self._vocabulary = vocabulary
        self._compile_function = compile_function
        self._compiled: dict[Any, Any] = {}

    def __call__(self, function: Any) -> Any:
        """The device's version of the function."""
        if function not in self._compiled:
            used = {name: self._resolve(name, function.__globals__) for name in _global_names(function)}
            self._compiled[function] = self._compile_function(rebound(function, used))
        return self._compiled[function]

    def _resolve(self, name: str, scope: Mapping[str, Any]) -> Any:
        value = scope[name]
        if name in self._vocabulary and value is getattr(lanes, name):
            value = self._vocabulary[name]
        return self(value) if inspect.isfunction(value) else value


@cache
def fingerprint(function: Any) -> str:
    """Text that changes when the function, anything that it calls or a constant that they use changes."""
    code = function.__code__
    parts = [function.__module__, code.co_code.hex(), repr(code.co_consts), repr(code.co_names)]
    for name in _global_names(function):
        value = function.__globals__[name]
        if not inspect.ismodule(value):
            parts.append(fingerprint(value) if inspect.isfunction(value) else repr(value))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _global_names(function: Any) -> list[str]:
    loaded = {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}
    return sorted(loaded & function.__globals__.keys())
