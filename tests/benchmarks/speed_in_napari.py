"""What napari and the dock add to a solve.

xvfb-run -a python tests/benchmarks/speed_in_napari.py [compare_interfaces responsiveness]
"""

import subprocess
import sys
import time
from contextlib import contextmanager

import napari
import numpy as np
from generated import organ, regions
from napari.components import ViewerModel
from qtpy.QtCore import QEventLoop, QStandardPaths, Qt, QTimer
from qtpy.QtTest import QTest
from timing import best_of, heading, row

from napari_scribbleseg import Segmenter, segment, segment_layer
from napari_scribbleseg.io.statements import NeverTouches
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.request import Scope

_START = """
import sys, time, napari, npe2
manager = npe2.PluginManager.instance()
start = time.perf_counter()
manager.register("napari-scribbleseg")
print(time.perf_counter() - start)
viewer = napari.Viewer()
print(sum(name.startswith("napari_scribbleseg.") for name in sys.modules))
start = time.perf_counter()
viewer.window.add_plugin_dock_widget("napari-scribbleseg")
print(time.perf_counter() - start)
"""


def add_layers(viewer, case, legend):
    image = viewer.add_image(case.image, scale=case.spacing)
    return image, viewer.add_labels(case.scribbles.copy(), scale=case.spacing, metadata=legend.metadata)


@contextmanager
def window(case, legend, *, is_live, scope=Scope.IMAGE):
    """A real window whose Preview already holds a result."""
    QStandardPaths.setTestModeEnabled(True)  # Autosave stays out of the user's own folder.
    viewer = napari.Viewer()
    _, scribbles = add_layers(viewer, case, legend)
    scribbles.brush_size = 4
    _, dock = viewer.window.add_plugin_dock_widget("napari-scribbleseg")
    dock.controller.device, dock.controller.is_live, dock.controller.scope = "cpu", is_live, scope
    dock.controller.segment()
    settle(dock.controller)
    yield viewer, scribbles, dock
    viewer.close()


def settle(controller):
    QTest.qWait(100)
    while controller.run or controller.reading or controller.chores.current:
        QTest.qWait(20)
    QTest.qWait(100)


def dab(scribbles, case, number):
    """One more small stroke near the middle."""
    place = (*(side // 2 for side in case.truth.shape[:-1]), case.truth.shape[-1] * 5 // 7 + 3 * number)
    scribbles.paint(place, int(case.truth[place]))


def until_preview(viewer, action):
    """The seconds from `action` until Preview has new data, and the longest that the interface was held meanwhile."""
    loop, beat, beats = QEventLoop(), QTimer(), []
    beat.setTimerType(Qt.TimerType.PreciseTimer)
    beat.timeout.connect(lambda: beats.append(time.perf_counter()))
    arrivals = []

    def arrive():
        arrivals.append(time.perf_counter())
        loop.quit()

    viewer.layers["Preview"].events.data.connect(arrive)
    beat.start(5)
    start = time.perf_counter()
    action()
    loop.exec()
    held = np.diff([start, *beats, time.perf_counter()]).max()
    viewer.layers["Preview"].events.data.disconnect(arrive)
    return arrivals[0] - start, held


def update_and_dock(case, legend, runs):
    """The median seconds after one more stroke, taking turns so that both see the same strokes."""
    segmenter, rules, seconds = Segmenter(case.image, device="cpu"), legend.rules({1, 2, 3, 4}), []
    segmenter.update(case.scribbles, rules=rules)
    with window(case, legend, is_live=False) as (viewer, scribbles, dock):
        for number in range(runs):
            dab(scribbles, case, number)
            settle(dock.controller)
            pressed, _ = until_preview(viewer, dock.actions_panel.segment_button.native.click)
            settle(dock.controller)
            seconds.append((best_of(lambda: segmenter.update(scribbles.data, rules=rules), 1)[0], pressed))
    return np.median(seconds, axis=0)


def compare_interfaces():
    heading("input", "`segment`, ms", "`segment_layer`", "`update`", "the dock's Segment", "the dock adds")
    for shape, runs in ((256, 256), 5), ((1024, 1024), 7), ((64, 256, 256), 3):
        for legend in Legend(), Legend(statements=(NeverTouches(label=2, other=3),)):
            case, viewer = regions(shape), ViewerModel()
            layers, rules = add_layers(viewer, case, legend), legend.rules({1, 2, 3, 4})
            update, dock = update_and_dock(case, legend, runs)
            function, _ = best_of(lambda c=case, r=rules: segment(c.image, c.scribbles, rules=r, device="cpu"))
            script, _ = best_of(lambda v=viewer, given=layers: segment_layer(v, *given, device="cpu"))
            name = "x".join(map(str, shape)) + ", with a rule" * bool(rules)
            row(name, *(f"{1e3 * seconds:.0f}" for seconds in (function, script, update, dock, dock - update)))
    printed = subprocess.run([sys.executable, "-c", _START], check=True, capture_output=True, text=True).stdout
    manifest, modules, opening = map(float, printed.split())
    heading("napari's start", "reading the manifest, ms", "modules imported", "opening the dock, ms")
    row("the plugin adds", f"{1e3 * manifest:.0f}", f"{modules:.0f}", f"{1e3 * opening:.0f}")


def responsiveness():
    heading("live, after a stroke", "until Preview follows, ms", "the interface is held, ms", "during Keep, ms")
    for case, scope in (regions((2048, 2048)), Scope.IMAGE), (organ(), Scope.IMAGE), (organ(), Scope.OBJECT):
        with window(case, Legend(), is_live=True, scope=scope) as (viewer, scribbles, dock):
            measured = []
            for number in range(3):
                measured.append(until_preview(viewer, lambda n=number, c=case, s=scribbles: dab(s, c, n)))
                settle(dock.controller)
            waits, holds = 1e3 * np.transpose(measured)
            _, keeping = until_preview(viewer, dock.controller.keep)
        name = f"{'x'.join(map(str, case.truth.shape))}, {scope.lower()}"
        row(name, f"{np.median(waits):.0f}", f"{holds.max():.0f}", f"{1e3 * keeping:.0f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["compare_interfaces", "responsiveness"]:
        {"compare_interfaces": compare_interfaces, "responsiveness": responsiveness}[part]()
