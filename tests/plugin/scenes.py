"""A phantom that any sound model segments, and ways to drive a controller without Qt."""

import math
from concurrent.futures import wait

import numpy as np

SHAPE = (64, 80)
BACKGROUND, DISC, SQUARE = 1, 2, 3


def truth():
    """A disc and a square on a background."""
    rows, columns = np.indices(SHAPE)
    labels = np.full(SHAPE, BACKGROUND, np.uint8)
    labels[np.hypot(rows - 22, columns - 20) < 13] = DISC
    labels[34:56, 48:70] = SQUARE
    return labels


def image():
    grey_levels = np.array([0, 20, 220, 120], np.float32)
    return grey_levels[truth()] + np.random.default_rng(0).normal(0, 2, SHAPE).astype(np.float32)


def strokes():
    labels = np.zeros(SHAPE, np.uint8)
    labels[3:5, 4:76] = labels[60:62, 4:76] = labels[4:60, 39:41] = BACKGROUND
    labels[21:24, 12:29] = DISC
    labels[44:47, 51:67] = SQUARE
    return labels


def assert_same_regions(found, expected):
    """Each label overlaps its expected region almost wholly. Models may differ on the boundary."""
    assert found.shape == expected.shape
    assert set(np.unique(found)) == set(np.unique(expected))
    for label in np.unique(expected):
        ours, theirs = found == label, expected == label
        assert 2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()) > 0.9, f"label {label}"


def snapshot(viewer):
    """Every layer with its pixels, to show that nothing changed."""
    return [(layer, np.asarray(layer.data).tobytes()) for layer in viewer.layers]


def pending(controller):
    """What the background threads still owe the controller."""
    work = controller.run, controller.chores.current, controller.jobs.current
    return [future for future in (controller.reading, *(each and each.outcome for each in work)) if future]


def finish(controller):
    """Do what the dock does, until nothing is left."""
    while futures := pending(controller):
        wait(futures)
        controller.poll()


def catch_up(controller):
    controller.refresh()
    finish(controller)


class Counted:
    """A lazy array that notes the shape of each part that is read."""

    def __init__(self, array):
        self._array, self.boxes = array, []
        self.shape, self.dtype, self.ndim, self.size = array.shape, array.dtype, array.ndim, array.size

    def __getitem__(self, key):
        part = np.asarray(self._array[key])
        self.boxes.append(part.shape)
        return part

    @property
    def read(self):
        """The number of pixels."""
        return sum(map(math.prod, self.boxes))
