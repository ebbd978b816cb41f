import pytest
from qtpy.QtCore import QModelIndex, QPoint, QPointF, Qt
from qtpy.QtGui import QTextDocumentFragment, QWheelEvent
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_scribbleseg import load_rules
from napari_scribbleseg.io.statements import InOrder, NeverTouches, StaysAway, Strength
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from plugin.scenes import BACKGROUND, DISC, SQUARE
from plugin.window.user import User


def sentences(dock):
    """The table as it reads on the screen, without its swatches."""
    texts = [QTextDocumentFragment.fromHtml(row.sentence.value).toPlainText() for row in dock.rules_panel.rows]
    return [" ".join(text.replace("■", "").split()) for text in texts]


def test_name_labels_state_a_rule_and_see_where_it_breaks(qtbot, viewer, dock, user, image, scribbles):
    for layer in viewer.layers:
        layer.scale, layer.units = (0.5, 0.5), ("um", "um")
    name_box = dock.labels_panel.rows[1].name_box
    user.type(name_box, "<i>disc")
    dock.controller.refresh()
    user.type(name_box, " & co")
    qtbot.keyClick(name_box.native, Qt.Key.Key_Return)

    dialog = user.open_dialog(dock.rules_panel.add_button)
    dialog.controls["kind"].value = StaysAway
    dialog.controls["label"].value = dialog.controls["other"].value = DISC
    assert not dialog.ok_button.isEnabled()
    dialog.controls["other"].value = SQUARE
    dialog.controls["distance"].value = 1.5
    for strength in (Strength.SOFT, Strength.HARD):
        dialog.controls["strength"].value = strength
        assert dialog.controls["weight"].visible == (strength is Strength.SOFT)
    user.confirm(dialog)
    sentence = "<i>disc & co stays at least 1.5 µm from label 3"
    assert sentences(dock) == [sentence]

    scribbles.data[25, 15] = SQUARE
    user.press_and_wait(dock.actions_panel.segment_button)
    assert viewer.layers["Violations"].data[25, 15] == 1
    assert sentences(dock) == [f"{sentence} Broken at 1 pixel: show"]
    assert dock.actions_panel.status.value.startswith(f"“{sentence}” is broken at 1 pixel.")
    (row,) = dock.rules_panel.rows
    row.sentence.native.linkActivated.emit("#")
    assert viewer.scene.camera.center[-2:] == pytest.approx((12.5, 7.5))

    row.strength.value = Strength.OFF
    user.wait()
    assert "out of date" in dock.actions_panel.status.value
    user.press_and_wait(dock.actions_panel.segment_button)
    assert "Violations" not in viewer.layers
    user.press(row.remove_button)
    assert sentences(dock) == []


def test_an_order_is_ticked_dragged_and_edited(dock, user):
    user.press(dock.labels_panel.add_button)
    dialog = user.open_dialog(dock.rules_panel.add_button)
    dialog.controls["kind"].value = InOrder
    order = dialog.controls["labels"].list
    order.item(0).setCheckState(Qt.CheckState.Unchecked)
    order.model().moveRow(QModelIndex(), 3, QModelIndex(), 0)
    assert dialog.summary.value.startswith("In this order along y: label 4, label 2, label 3")
    user.confirm(dialog)

    dialog = user.open_dialog(dock.rules_panel.rows[0].edit_button)
    dialog.controls["direction"].value = (0, 1)
    dialog.controls["thickness"].value = 3
    user.confirm(dialog)
    assert sentences(dock) == [
        "In this order along x, each at least 3 px thick: label 4, label 2, label 3 Waiting for strokes of label 4"
    ]


def test_opening_a_rule_and_confirming_it_changes_nothing(dock, user):
    statements = (
        StaysAway(label=DISC, other=SQUARE, distance=12345.678912, strength="soft", weight=0.0012),
        InOrder(labels=(SQUARE, DISC), direction=(1, -1), strength="off"),
    )
    for statement in statements:
        LegendEditor(dock.controller).add_rule(statement)
    for row in dock.rules_panel.rows:
        user.confirm(user.open_dialog(row.edit_button))
    assert dock.controller.selection.legend.statements == statements


def test_learn_from_kept_save_and_load(monkeypatch, dock, user, tmp_path):
    panel, path = dock.rules_panel, tmp_path / "rules.json"
    for name in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
    dialog = user.open_dialog(panel.learn_button)
    assert not dialog.ok_button.isEnabled()
    dialog.reject()

    user.press_and_wait(dock.actions_panel.keep_button)
    dialog = user.open_dialog(panel.learn_button)
    assert dialog.example.current_choice == "Kept"
    assert dialog.summary.value.endswith("1 is read as label 2.")
    user.confirm(dialog)
    learned = sentences(dock)
    assert learned[0].startswith("Learned from Kept")
    assert panel.rows[0].strength.choices == (Strength.SOFT, Strength.OFF)

    user.press(panel.save_button)
    prices = {(rule.label, rule.avoid): rule.penalty for rule in load_rules(path)}
    assert prices[DISC, SQUARE] > prices.get((DISC, BACKGROUND), 0)
    user.press(panel.rows[0].remove_button)
    user.press(panel.load_button)
    assert sentences(dock) == learned


def test_the_sample_fits_a_laptop_screen(qtbot, viewer, open_dock):
    viewer.open_sample("napari-scribbleseg", "sample_rules")
    dock = open_dock()
    User(qtbot, viewer, dock).press_and_wait(dock.actions_panel.segment_button)
    qtbot.wait(100)
    assert sentences(dock) == ["axon stays at least 0.5 µm from background"]
    assert dock.window().height() <= 700
    assert dock.scroll_area.verticalScrollBar().maximum() == dock.scroll_area.horizontalScrollBar().maximum() == 0


def test_a_long_table_scrolls_past_its_boxes_and_leaves_the_buttons_in_sight(qtbot, dock):
    LegendEditor(dock.controller).rename(DISC, "x" * 200)
    for other in range(4, 24):
        LegendEditor(dock.controller).add_rule(NeverTouches(label=DISC, other=other))
    qtbot.wait(100)
    assert dock.window().height() <= 700
    assert dock.scroll_area.horizontalScrollBar().maximum() == 0
    assert not dock.actions_panel.segment_button.native.visibleRegion().isEmpty()

    box, here = dock.rules_panel.rows[0].strength, QPointF(5, 5)
    unpressed = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(here, here, QPoint(), QPoint(0, -120), *unpressed, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(box.native, wheel)
    assert box.value == Strength.HARD
