"""Arrays in, arrays out. Needs neither napari nor Qt."""

from napari_scribbleseg.solver.control import Cancelled
from napari_scribbleseg.solver.from_costs import solve
from napari_scribbleseg.solver.kernels.device import DeviceError
from napari_scribbleseg.solver.result import Result
from napari_scribbleseg.solver.segmenter import Segmenter, segment
from napari_scribbleseg.solver.settings import Settings

__all__ = ["Cancelled", "DeviceError", "Result", "Segmenter", "Settings", "segment", "solve"]
