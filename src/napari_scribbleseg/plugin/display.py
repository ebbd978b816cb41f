"""Whether a napari window can open here."""

import os
import subprocess
import sys

_PROBE = "from qtpy.QtWidgets import QApplication; app = QApplication([]); print(app.platformName())"


def why_no_window() -> str | None:
    """The reason that no window can open, or None if one can."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display."
    # Qt aborts the process when it cannot reach the display or lacks a system library, so another one tries first.
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True, check=False)
    if probe.returncode != 0:
        return f"Qt cannot start. The README lists the packages that it needs. It said:\n{probe.stderr.strip()}"
    if probe.stdout.strip() in ("offscreen", "minimal"):
        return "QT_QPA_PLATFORM tells Qt to use no display."
    return None
