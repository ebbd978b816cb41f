"""What napari and the dock add to a solve.

xvfb-run -a python tests/benchmarks/speed_in_napari.py [compare_interfaces responsiveness huge_volume leaks]
"""

import gc
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from unittest import mock

import napari
import numpy as np
import psutil
import zarr
from generated import organ, regions
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QEventLoop, QStandardPaths, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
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
    """A real window with the dock, before its first solve."""
    QStandardPaths.setTestModeEnabled(True)  # Autosave stays out of the user's own folder.
    viewer = napari.Viewer()
    _, scribbles = add_layers(viewer, case, legend)
    scribbles.brush_size = 4
    _, dock = viewer.window.add_plugin_dock_widget("napari-scribbleseg")
    dock.controller.device, dock.controller.is_live, dock.controller.scope = "cpu", is_live, scope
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


def until_done(controller, action):
    """The seconds from `action` until its result is in the layers, and the longest that the interface was held."""
    loop, beat, beats, ends, runs = QEventLoop(), QTimer(), [], [], []
    beat.setTimerType(Qt.TimerType.PreciseTimer)
    beat.timeout.connect(lambda: beats.append(time.perf_counter()))

    def follow():
        if controller.run is not None:
            runs.append(controller.run)
        elif runs:
            ends.append(time.perf_counter())
            loop.quit()

    controller.changed.connect(follow, priority=1)
    beat.start(5)
    start = time.perf_counter()
    action()
    loop.exec()
    controller.changed.disconnect(follow)
    return ends[0] - start, np.diff([start, *beats, time.perf_counter()]).max()


@contextmanager
def timed_updates():
    """The seconds of each call of `Segmenter.update`."""
    seconds, update = [], Segmenter.update

    def timed(*arguments, **keywords):
        elapsed, result = best_of(lambda: update(*arguments, **keywords), 1)
        seconds.append(elapsed)
        return result

    with mock.patch.object(Segmenter, "update", timed):
        yield seconds


def update_and_dock(case, legend, runs):
    """After one more stroke, the median seconds of `update`, of the dock, and of the dock outside its `update`."""
    segmenter, rules, seconds = Segmenter(case.image, device="cpu"), legend.rules({1, 2, 3, 4}), []
    segmenter.update(case.scribbles, rules=rules)
    with window(case, legend, is_live=False) as (_, scribbles, dock), timed_updates() as updates:
        until_done(dock.controller, dock.controller.segment)
        for number in range(runs):
            dab(scribbles, case, number)
            settle(dock.controller)
            pressed, _ = until_done(dock.controller, dock.actions_panel.segment_button.native.click)
            settle(dock.controller)
            segmenter.update(scribbles.data, rules=rules)
            seconds.append((updates[-1], pressed, pressed - updates[-2]))
    return np.median(seconds, axis=0)


def compare_interfaces():
    heading("input", "`segment`, ms", "`segment_layer`", "`update`", "the dock's Segment", "the dock adds")
    for shape, runs in ((256, 256), 5), ((1024, 1024), 7), ((64, 256, 256), 3):
        for legend in Legend(), Legend(statements=(NeverTouches(label=2, other=3),)):
            case, viewer = regions(shape), ViewerModel()
            layers, rules = add_layers(viewer, case, legend), legend.rules({1, 2, 3, 4})
            update, dock, added = update_and_dock(case, legend, runs)
            function, _ = best_of(lambda c=case, r=rules: segment(c.image, c.scribbles, rules=r, device="cpu"))
            script, _ = best_of(lambda v=viewer, given=layers: segment_layer(v, *given, device="cpu"))
            name = "x".join(map(str, shape)) + ", with a rule" * bool(rules)
            row(name, *(f"{1e3 * seconds:.0f}" for seconds in (function, script, update, dock, added)))
    printed = subprocess.run([sys.executable, "-c", _START], check=True, capture_output=True, text=True).stdout
    manifest, modules, opening = map(float, printed.split())
    heading("napari's start", "reading the manifest, ms", "modules imported", "opening the dock, ms")
    row("the plugin adds", f"{1e3 * manifest:.0f}", f"{modules:.0f}", f"{1e3 * opening:.0f}")


def responsiveness():
    holds = "held by a stroke's solve", "by the first solve", "by a Keep", "by the first Keep"
    heading("live, in ms", "until Preview follows", *holds)
    for case, scope in (regions((2048, 2048)), Scope.IMAGE), (organ(), Scope.IMAGE), (organ(), Scope.OBJECT):
        with window(case, Legend(), is_live=True, scope=scope) as (_, scribbles, dock):
            controller = dock.controller
            dabs = [partial(dab, scribbles, case, number) for number in range(3)]
            measured = []
            for action in controller.segment, *dabs, controller.keep, controller.undo, controller.keep:
                measured.append(until_done(controller, action))
                settle(controller)
        waits, held = 1e3 * np.transpose(measured)
        name = f"{'x'.join(map(str, case.truth.shape))}, {scope.lower()}"
        row(name, *(f"{ms:.0f}" for ms in (np.median(waits[1:4]), held[1:4].max(), held[0], held[6], held[4])))


def huge_volume():
    """A Zarr array of 4000³ on disk. Only the chunks around the strokes are stored, and only those are read."""
    heading("4000³ in view, in ms", "until Preview follows", "the interface is held")
    case, corner = regions((192, 768, 768)), (1920, 1536, 1536)
    with TemporaryDirectory() as folder, window(regions((64, 64)), Legend(), is_live=True) as (viewer, _, dock):
        pixels = zarr.create_array(folder, shape=(4000,) * 3, chunks=(64, 128, 128), dtype=case.image.dtype)
        pixels[tuple(map(slice, corner, np.add(corner, case.image.shape)))] = case.image
        coarse = np.zeros((250,) * 3, pixels.dtype)
        controller, middle = dock.controller, np.add(corner, np.array(case.image.shape) // 2)
        image = viewer.add_image([pixels, coarse], multiscale=True, contrast_limits=(0, 1), visible=False)
        controller.selection.choose_images([image])
        dock.layers_panel.create_button.native.click()
        scribbles, camera, where = controller.selection.scribbles, viewer.scene.camera, np.nonzero(case.scribbles)
        viewer.dims.set_point(0, middle[0])
        camera.center, camera.zoom = middle[1:], max(viewer.canvas.size) / 512
        settle(controller)
        until_done(controller, lambda: scribbles.data_setitem(tuple(map(np.add, where, corner)), case.scribbles[where]))
        steps = {
            "after a stroke": lambda n: scribbles.paint(middle + 9 * n * np.array([0, 1, 1]), 1 + n % 2),
            "after a move to other slices": lambda n: viewer.dims.set_point(0, middle[0] + 8 * (n + 1)),
        }
        for name, step in steps.items():
            waits, holds = np.transpose([until_done(controller, partial(step, number)) for number in range(3)])
            row(name, f"{1e3 * np.median(waits):.0f}", f"{1e3 * holds.max():.0f}")
        print("The box:", [side.stop - side.start for side in controller.latest.region])


def usage(viewer):
    """Memory, Python's objects and threads, Qt's widgets, and the callbacks on the layer list."""
    viewer.layers.remove(viewer.add_points())  # napari drops dead connections when it next emits
    for _ in range(2):
        gc.collect()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        QTest.qWait(200)
    events = viewer.layers.events
    connections = sum(len(emitter.callbacks) for emitter in (events, *events.emitters.values()))
    counts = len(gc.get_objects()), threading.active_count(), len(QApplication.allWidgets()), connections
    return np.array([psutil.Process().memory_info().rss / 2**20, *counts])


def leaks():
    """Each is done twice. The first round fills the caches, the allocator's pools and napari's undo history."""
    heading("growth", "MiB", "Python objects", "threads", "widgets", "connections")
    case = regions((256, 256))
    with window(case, Legend(), is_live=True) as (viewer, scribbles, dock):

        def update(number):
            until_done(dock.controller, partial(scribbles.paint, (9, 9), 1 + number % 2))

        def open_and_close(_):
            _, other = viewer.window.add_plugin_dock_widget("napari-scribbleseg")
            until_done(other.controller, other.controller.segment)
            viewer.window.remove_dock_widget(other)

        for name, step, times in ("updates", update, 1000), ("openings and closings of the dock", open_and_close, 50):
            levels = []
            for _ in range(2):
                for number in range(times):
                    step(number)
                levels.append(usage(viewer))
            row(f"{times:,} {name}", *(f"{growth:.0f}" for growth in levels[1] - levels[0]))
            viewer.window.remove_dock_widget("all")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (compare_interfaces, responsiveness, huge_volume, leaks)}
    for name in sys.argv[1:] or parts:
        parts[name]()
