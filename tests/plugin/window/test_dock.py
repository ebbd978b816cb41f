import gc
import threading
import weakref
from concurrent.futures import wait
from dataclasses import fields
from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog

from napari_scribbleseg import Segmenter, Settings
from napari_scribbleseg.plugin.worker import Map
from plugin import scenes
from plugin.scenes import DISC, assert_same_regions
from plugin.window.user import LONG_ENOUGH_TO_COMPILE_MS, User


def test_paint_segment_keep_and_undo(qtbot, viewer, open_dock):
    dock = open_dock()
    dock.actions_panel.live.value = False
    user, labels, actions = User(qtbot, viewer, dock), dock.labels_panel, dock.actions_panel
    image = viewer.add_image(scenes.image(), scale=(2, 1.5), translate=(40, -30))
    user.press(dock.layers_panel.create_button)
    scribbles = viewer.layers["Scribbles"]
    qtbot.wait(200)
    viewer.reset_view()

    user.drag(scribbles, (4, 5), (4, 75), (20, 40), (60, 40), (60, 5))
    user.press(labels.rows[1].brush)
    user.drag(scribbles, (22, 12), (22, 28))
    qtbot.waitUntil(lambda: actions.status.value == "Press Segment.")
    user.press(labels.add_button)
    user.drag(scribbles, (45, 52), (45, 66))
    painted = scribbles.data.copy()
    np.testing.assert_array_equal(painted[painted > 0], scenes.truth()[painted > 0])

    user.press_and_wait(actions.segment_button)
    preview = viewer.layers["Preview"]
    assert_same_regions(preview.data, scenes.truth())
    np.testing.assert_allclose(preview.extent.world, image.extent.world)
    assert dock.controller.result.device_reason in dock.settings_panel.device_taken.tooltip

    user.press_and_wait(actions.keep_button)
    assert_same_regions(viewer.layers["Kept"].data, scenes.truth() - 1)
    assert (viewer.layers.selection.active, scribbles.mode) == (scribbles, "paint")
    assert [label_row.label_id for label_row in labels.rows] == [1, 2, 3]
    assert actions.kept.value is viewer.layers["Kept"]
    user.press_and_wait(actions.undo_button)
    assert not viewer.layers["Kept"].data.any()
    np.testing.assert_array_equal(scribbles.data, painted)


def test_cancel_is_offered_only_while_solving(monkeypatch, viewer, dock, user):
    monkeypatch.setattr(Segmenter, "update", lambda *_, cancel, **__: cancel.wait())
    actions = dock.actions_panel
    assert not actions.cancel_button.enabled
    user.press(actions.segment_button)
    user.press(actions.cancel_button)
    assert not actions.cancel_button.enabled
    assert actions.status.value.startswith("Cancelled")
    assert "Preview" not in viewer.layers


def test_every_setting_has_a_control_that_starts_at_its_default(dock, user):
    panel = dock.settings_panel
    defaults = {field.name: field.default for field in fields(Settings) if field.name != "meanings"}
    assert {name: control.value for name, control in panel.controls.items()} == defaults
    assert panel.controls["smoothness"].visible
    assert not panel.controls["tolerance"].visible

    panel.unfold.value = True
    assert panel.controls["tolerance"].visible
    assert not all(control.visible for control in panel.controls.values())
    panel.controls["smoothness"].value = 2.5
    panel.controls["model"].value = "paper"
    assert all(control.visible for control in panel.controls.values())
    assert dock.controller.settings == Settings.paper(smoothness=2.5)


def test_meanings_are_shown_and_can_be_overruled(dock, user):
    user.press_and_wait(dock.actions_panel.segment_button)
    meaning = dock.labels_panel.rows[1].meaning
    words = {"object": "Auto: this object", "alike": "Auto: all like this", None: "Auto"}
    assert meaning.current_choice == words[dock.controller.result.meanings.get(DISC)]
    meaning.value = "object"
    assert dock.controller.selection.legend.meanings == {DISC: "object"}
    assert meaning.current_choice == "This object"


def test_maps_come_and_go_with_their_boxes(qtbot, viewer, dock, user):
    user.press_and_wait(dock.actions_panel.segment_button)
    dock.settings_panel.maps[Map.UNCERTAINTY].value = True
    qtbot.waitUntil(lambda: "Uncertainty" in viewer.layers, timeout=LONG_ENOUGH_TO_COMPILE_MS)
    dock.settings_panel.maps[Map.UNCERTAINTY].value = False
    assert "Uncertainty" not in viewer.layers


def test_the_lists_follow_the_layers(viewer, dock, image, scribbles):
    panel = dock.layers_panel
    other = viewer.add_image(scenes.image())
    image.name, scribbles.name = "first", "mine"
    assert (panel.images.current_choice, panel.scribbles.current_choice) == (["first"], "mine")
    panel.images.value = [image, other]
    viewer.layers.remove(image)
    assert panel.images.value == dock.controller.selection.images == [other]
    viewer.layers.clear()
    assert (panel.images.choices, panel.scribbles.value) == ((), None)


def test_an_error_shows_a_layer_name_as_plain_text(viewer, dock, user, image):
    image.name, image.data = "<b>big</b>", np.zeros((90, 90))
    user.press_and_wait(dock.actions_panel.segment_button)
    status = dock.actions_panel.status
    assert "'<b>big</b>' has shape (90, 90)" in status.value
    assert status.native.textFormat() == Qt.TextFormat.PlainText


def test_closing_the_dock_stops_the_solve_and_a_new_dock_works(qtbot, viewer, dock, user, open_dock):
    user.press(dock.actions_panel.segment_button)
    run = dock.controller.run
    viewer.window.remove_dock_widget(dock)
    assert run.cancelled.is_set()
    wait([run.outcome])
    qtbot.wait(50)
    assert "Preview" not in viewer.layers

    second = open_dock()
    User(qtbot, viewer, second).press_and_wait(second.actions_panel.segment_button)
    assert_same_regions(viewer.layers["Preview"].data, scenes.truth())


def test_closing_the_window_stops_the_solve(dock, user):
    user.press(dock.actions_panel.segment_button)
    run = dock.controller.run
    dock.window().hide()
    assert run.cancelled.is_set()


def test_closing_the_dock_puts_an_open_object_back(viewer, dock, user, scribbles):
    user.press_and_wait(dock.actions_panel.keep_button)
    kept = viewer.layers["Kept"].data
    before = kept.copy()
    scribbles.paint((22, 20), DISC)
    user.press_and_wait(dock.objects_panel.reopen_button)
    assert kept[22, 20] == 0
    viewer.window.remove_dock_widget(dock)
    np.testing.assert_array_equal(kept, before)


def test_a_mouse_stroke_and_its_undo_update_a_live_preview(viewer, dock, user, scribbles):
    user.key("a")
    user.press(dock.labels_panel.add_button)
    viewer.reset_view()
    user.drag(scribbles, (15, 60), (15, 70))
    user.wait()
    assert viewer.layers["Preview"].data[15, 65] == 4
    scribbles.undo()
    user.wait()
    assert_same_regions(viewer.layers["Preview"].data, scenes.truth())


def test_the_swatch_chooses_a_labels_colour(monkeypatch, dock, user, scribbles):
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#00ff00"))
    swatch = dock.labels_panel.rows[1].color_button
    user.press_and_wait(swatch)
    assert scribbles.get_color(DISC).tolist() == [0, 1, 0, 1]
    assert swatch.native.icon().pixmap(4).toImage().pixelColor(1, 1).name() == "#00ff00"


def test_a_closed_dock_leaves_no_object_thread_or_connection(qtbot, viewer, scribbles, open_dock):
    def use_and_close():
        dock = open_dock()
        User(qtbot, viewer, dock).press_and_wait(dock.actions_panel.segment_button)
        viewer.window.remove_dock_widget(dock)
        return weakref.ref(dock), weakref.ref(dock.controller)

    def connections():
        viewer.layers.remove(viewer.add_points())  # napari drops dead connections when it next emits
        emitters = viewer.layers.events, viewer.layers.events.removed, viewer.dims.events.ndisplay
        return [len(emitter.callbacks) for emitter in emitters]

    def is_gone(references):
        gc.collect()
        return not any(reference() for reference in references)

    gc.collect()
    threads, connected = set(threading.enumerate()), []
    for _ in range(2):
        qtbot.waitUntil(partial(is_gone, use_and_close()), timeout=60_000)
        connected.append(connections())
    qtbot.waitUntil(lambda: not [new for new in set(threading.enumerate()) - threads if "scribbleseg-" in new.name])
    assert connected[0] == connected[1]
