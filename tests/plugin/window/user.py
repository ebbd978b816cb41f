import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QDialog, QOpenGLWidget

from plugin.scenes import pending

LEFT = Qt.MouseButton.LeftButton
LONG_ENOUGH_TO_COMPILE_MS = 300_000


class User:
    """Works the window with the mouse and the keyboard."""

    def __init__(self, qtbot, viewer, dock):
        self.qtbot, self.viewer, self.dock = qtbot, viewer, dock

    def press(self, button):
        self.qtbot.waitUntil(lambda: button.enabled)
        self.qtbot.mouseClick(button.native, LEFT)

    def press_and_wait(self, button):
        self.press(button)
        self.wait()

    def key(self, letter):
        self.qtbot.keyClick(self.dock.window().findChild(QOpenGLWidget), letter)
        self.wait()

    def wait(self):
        self.qtbot.wait(30)
        self.qtbot.waitUntil(lambda: not pending(self.dock.controller), timeout=LONG_ENOUGH_TO_COMPILE_MS)

    def open_dialog(self, button):
        self.press(button)
        return self.dialog()

    def dialog(self):
        self.wait()
        (dialog,) = [dialog for dialog in self.dock.findChildren(QDialog) if dialog.isVisible()]
        return dialog

    def confirm(self, dialog):
        self.qtbot.mouseClick(dialog.ok_button, LEFT)
        self.wait()

    def type(self, box, text):
        self.qtbot.keyClicks(box.native, text)

    def drag(self, layer, *pixels):
        canvas = self.dock.window().findChild(QOpenGLWidget)
        camera = self.viewer.scene.camera
        offsets = [(np.array(layer.data_to_world(pixel))[-2:] - camera.center[-2:]) * camera.zoom for pixel in pixels]
        points = [canvas.rect().center() + QPoint(round(x), round(y)) for y, x in offsets]
        self.qtbot.mousePress(canvas, LEFT, pos=points[0])
        for point in points:
            self.qtbot.mouseMove(canvas, point)
            self.qtbot.wait(30)
        self.qtbot.mouseRelease(canvas, LEFT, pos=points[-1])
