"""What the solver asks of a device."""

from typing import Any, Protocol

from numpy.typing import NDArray

from napari_scribbleseg.solver.kernels.binding import Kernel
from napari_scribbleseg.solver.kernels.lanes import Floats


class DeviceError(Exception):
    """The device cannot be used. Not a `RuntimeError`, which napari's workers swallow."""


class Device(Protocol):
    """Holds arrays and runs kernels on them."""

    name: str
    xp: Any
    """The array module: NumPy or CuPy."""
    width: int
    """How many items take about as long as one."""

    def run(self, kernel: Kernel, items: int, *arguments: Any, phases: int = 1) -> None:
        """Call ``kernel(item, lane, *arguments)`` for every item.

        A kernel written as ``kernel(phase, item, lane, ...)`` runs for each of the phases in turn, and each phase
        sees all that the earlier ones wrote.
        """

    def empty(self, *shape: int) -> Floats:
        """An unset float32 array that starts on a cache line, so that no aligned pack straddles two."""

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        """The array as a NumPy array, once the device has written it."""
