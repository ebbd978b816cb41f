from .plugin.scripting import segment_layer
from .solver import Cancelled, DeviceError, Result, Segmenter, Settings, segment, solve

__all__ = ["Cancelled", "DeviceError", "Result", "Segmenter", "Settings", "segment", "segment_layer", "solve"]
