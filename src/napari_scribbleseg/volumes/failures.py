"""The errors that a user can mend."""

from napari_scribbleseg.solver.kernels.device import DeviceError

MENDABLE = OSError, ValueError, TypeError, MemoryError, DeviceError


def in_words(error: BaseException) -> str:
    """Its message, without an error number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: '{error.filename}'." if error.filename else error.strerror
    return str(error) or "There is too little memory. Give a lower limit for it."
