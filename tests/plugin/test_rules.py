"""Rules, names and violations, as the controller handles them without Qt."""

import math

import numpy as np
import pytest
from scipy import ndimage

from napari_scribbleseg import Rule, learn_rules, load_rules, segment, segment_layer
from napari_scribbleseg.io.statements import EnclosedBy, InOrder, NeverTouches, StaysAway
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.learning import Lesson
from napari_scribbleseg.plugin.legend import Legend
from napari_scribbleseg.plugin.legend_editor import LegendEditor
from napari_scribbleseg.plugin.outputs import new_scribbles
from napari_scribbleseg.plugin.tools import Tools
from plugin import scenes
from plugin.scenes import BACKGROUND, DISC, SQUARE, finish

APART = StaysAway(label=DISC, other=SQUARE, distance=26)
NOT_TOUCHING = NeverTouches(label=DISC, other=SQUARE)


def solve(controller):
    controller.segment()
    finish(controller)
    return controller.result.labels


def distance_between(labels, one, other, spacing=1):
    return ndimage.distance_transform_edt(labels != one, spacing)[labels == other].min()


def set_units(viewer, scale, unit):
    for layer in viewer.layers:
        layer.scale, layer.units = (scale, scale), (unit, unit)


@pytest.fixture
def contradicted(controller, scribbles):
    """Solved with a stroke of the square that touches one of the disc, against the second rule."""
    scribbles.data[24, 15:20] = SQUARE
    LegendEditor(controller).rename(DISC, "disc")
    LegendEditor(controller).add_rule(APART.changed(strength="off"))
    LegendEditor(controller).add_rule(NOT_TOUCHING)
    solve(controller)
    return controller


def test_a_distance_is_in_the_layers_units(viewer, controller):
    set_units(viewer, 0.5, "um")
    assert distance_between(solve(controller), DISC, SQUARE, 0.5) < 13
    LegendEditor(controller).add_rule(APART.changed(distance=13))
    finish(controller)
    assert controller.status == guidance.OUT_OF_DATE
    assert 13 < distance_between(solve(controller), DISC, SQUARE, 0.5) < 17
    assert "Violations" not in viewer.layers


def test_an_order_runs_along_its_axis(controller):
    LegendEditor(controller).add_rule(InOrder(labels=(DISC, SQUARE), direction=(0, 1)))
    solve(controller)
    assert not controller.breaches
    strokes = controller.selection.scribbles.data
    strokes[22, 70:74] = SQUARE
    solve(controller)
    assert not controller.breaches
    strokes[22, 2:4] = SQUARE
    solve(controller)
    assert len(controller.breaches) == 1


def test_an_order_with_a_thickness_keeps_a_faint_layer_whole(viewer):
    image, strokes = np.zeros((40, 60)), np.zeros((40, 60), np.uint8)
    image[20:], image[18:22, :20] = 100, 200
    strokes[5, 5:55], strokes[19:21, 4:16], strokes[35, 5:55] = 1, 2, 3
    viewer.add_image(image, scale=(2, 2))
    viewer.add_labels(strokes, scale=(2, 2))
    controller = Controller(viewer)
    order = InOrder(labels=(1, 2, 3), direction=(1, 0))
    LegendEditor(controller).add_rule(order)
    assert (solve(controller) == 2).sum(axis=0).min() == 0
    LegendEditor(controller).replace_rule(order, order.changed(thickness=3).scaled(2))
    assert (solve(controller) == 2).sum(axis=0).min() == 3


@pytest.mark.parametrize(("strength", "penalties"), [("hard", [math.inf]), ("soft", [3]), ("off", [])])
def test_the_strength_sets_the_penalty(controller, strength, penalties):
    LegendEditor(controller).add_rule(APART.changed(strength=strength, weight=3))
    controller.segment()
    assert [rule.penalty for rule in controller.run.request.result().rules] == penalties


def test_a_new_rule_starts_a_running_solve_again(controller):
    controller.segment()
    overtaken = controller.run
    LegendEditor(controller).add_rule(APART)
    finish(controller)
    assert overtaken.cancelled.is_set()
    assert distance_between(controller.result.labels, DISC, SQUARE) > APART.distance


def test_a_rule_waits_for_its_strokes(solved, scribbles):
    LegendEditor(solved).add_rule(NeverTouches(label=9, other=BACKGROUND))
    assert solved.status == guidance.solved(solved.result)
    scribbles.data[10, 60] = 9
    assert distance_between(solve(solved), 9, BACKGROUND) > math.sqrt(2)


def test_enclosure_and_order_follow_the_labels_that_are_painted():
    legend = Legend(statements=(EnclosedBy(label=3, other=2), InOrder(labels=(1, 2, 7), direction=(1, 0))))
    assert legend.rules([1, 2, 3, 9]) == (Rule(3, (1, 9)), Rule(2, 1, direction=(1, 0), within=math.inf))
    assert legend.rules([1, 3]) == ()


def test_a_broken_rule_is_named_counted_and_drawn(viewer, contradicted, scribbles):
    labels, layer = contradicted.result.labels, viewer.layers["Violations"]
    touching = ndimage.binary_dilation(labels == DISC, np.ones((3, 3))) & (labels == SQUARE)
    assert touching.sum() >= 5
    np.testing.assert_array_equal(layer.data, 2 * touching)
    assert contradicted.status.is_error
    assert f"“disc never touches label 3” is broken at {touching.sum()} pixels." in contradicted.status.text
    assert (viewer.layers[-1], viewer.layers.selection.active, layer.editable) == (layer, scribbles, False)
    selection = contradicted.selection
    assert layer not in (*selection.scribbles_choices, *selection.kept_choices, *selection.example_choices)


def test_violations_go_once_the_rule_holds(viewer, contradicted, scribbles):
    scribbles.data = scenes.strokes()
    solve(contradicted)
    assert "Violations" not in viewer.layers
    assert contradicted.status == guidance.solved(contradicted.result)


def test_keep_warns_of_a_broken_rule_and_the_rules_stay(viewer, contradicted):
    contradicted.keep()
    finish(contradicted)
    assert "Violations" not in viewer.layers
    assert contradicted.status.text.startswith("Kept 2 classes, but “disc never touches label 3” is broken")
    assert NOT_TOUCHING in contradicted.selection.legend.statements


def test_the_view_moves_to_a_violation_in_another_slice(viewer):
    strokes = np.zeros((5, *scenes.SHAPE), np.uint8)
    strokes[4] = scenes.strokes()
    strokes[4, 24, 15] = SQUARE
    viewer.add_image(np.stack([scenes.image()] * 5), scale=(3, 2, 2))
    viewer.add_labels(strokes, scale=(3, 2, 2))
    controller = Controller(viewer)
    LegendEditor(controller).add_rule(NOT_TOUCHING)
    solve(controller)
    Tools(controller).look_at(*controller.breaches)
    assert viewer.dims.current_step[0] == 4
    assert viewer.scene.camera.center[-2:] == (48, 30)


def test_the_legend_belongs_to_its_scribbles(viewer, controller, image, scribbles):
    LegendEditor(controller).rename(DISC, "  left   lobe ")
    LegendEditor(controller).set_meaning(DISC, "object")
    LegendEditor(controller).add_rule(APART)
    legend = Legend(names={DISC: "left lobe"}, meanings={DISC: "object"}, statements=(APART,))
    assert Controller(viewer).selection.legend == legend
    viewer.add_layer(new_scribbles(image))
    assert controller.selection.legend == Legend()
    controller.selection.choose_scribbles(scribbles)
    assert controller.selection.legend == legend


def test_a_name_serves_one_label(controller):
    LegendEditor(controller).rename(DISC, "cell")
    LegendEditor(controller).rename(SQUARE, "Cell")
    assert "names label 2" in controller.status.text
    LegendEditor(controller).rename(DISC, " ")
    LegendEditor(controller).rename(SQUARE, "Cell")
    assert controller.selection.legend.names == {SQUARE: "Cell"}


@pytest.mark.parametrize("is_numbered_as_kept", [False, True])
def test_learning_adds_one_row_in_the_strokes_ids_and_the_images_unit(viewer, controller, is_numbered_as_kept):
    set_units(viewer, 0.5, "um")
    example = viewer.add_labels(scenes.truth() - np.uint8(is_numbered_as_kept), scale=(500, 500), units=("nm", "nm"))
    LegendEditor(controller).learn_rules(Lesson(example, is_numbered_as_kept, within=2))
    finish(controller)
    (learned,) = controller.selection.legend.statements
    assert learned.rules({1, 2, 3}) == learn_rules(scenes.truth(), within=2, spacing=(0.5, 0.5))
    scenes.assert_same_regions(solve(controller), scenes.truth())
    assert not controller.breaches


@pytest.mark.parametrize(
    ("labels", "geometry", "message"),
    [
        (np.ones((9, 9), int), {}, "fewer than two labels"),
        (np.minimum(scenes.truth(), DISC), {}, "teaches no rule"),
        (np.arange(1, 901).reshape(30, 30), {}, "900 labels"),
        (scenes.truth(), {"units": ("um", "um")}, "measured in 'micrometer'"),
    ],
)
def test_an_example_that_cannot_teach_is_refused(viewer, controller, labels, geometry, message):
    LegendEditor(controller).learn_rules(Lesson(viewer.add_labels(labels, **geometry), within=2))
    finish(controller)
    assert message in controller.status.text
    assert controller.selection.legend == Legend()


def test_saved_rules_serve_a_script_and_a_layer_in_another_unit(viewer, controller, image, scribbles, tmp_path):
    path = tmp_path / "rules.json"
    set_units(viewer, 0.5, "um")
    LegendEditor(controller).rename(DISC, "disc")
    LegendEditor(controller).add_rule(APART.changed(distance=13))
    LegendEditor(controller).save_rules(path, controller.painted)
    assert controller.status.text == "Saved 1 rule to 'rules.json'."
    scripted = segment(image.data, scribbles.data, spacing=(0.5, 0.5), rules=load_rules(path)).labels
    np.testing.assert_array_equal(scripted, solve(controller))

    set_units(viewer, 500, "nm")
    Tools(controller).create_scribbles()
    LegendEditor(controller).add_rule(NOT_TOUCHING)
    for _ in range(2):
        LegendEditor(controller).load_rules(path)
    expected = Legend(names={DISC: "disc"}, statements=(NOT_TOUCHING, APART.changed(distance=13_000)))
    assert controller.selection.legend == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ('"rules": [{"kind": "never touches", "label": 1, "other": 2}', "cut short"),
        ('"labels": {"1": "air", "2": "vessel"}, "rules": []', "Label 2 is 'vessel' in the file but 'disc' here"),
        ('"labels": {"3": "Disc"}, "rules": []', "cannot name label 3, since it names label 2"),
        ('"unit": "mm", "rules": [{"kind": "stays away from", "label": 1, "other": 2, "distance": 3}]', "'pixel'"),
    ],
)
def test_a_file_that_does_not_fit_changes_nothing(controller, tmp_path, content, message):
    path = tmp_path / "rules.json"
    if content is not None:
        path.write_text(f'{{"format": "scribbleseg rules", "version": 1, {content}}}')
    LegendEditor(controller).rename(DISC, "disc")
    LegendEditor(controller).load_rules(path)
    assert controller.status.is_error
    assert message in controller.status.text
    assert controller.selection.legend == Legend(names={DISC: "disc"})


def test_segment_layer_takes_the_layers_rules_unless_given_others(viewer, contradicted, image, scribbles):
    own, other = segment_layer(viewer, image, scribbles), segment_layer(viewer, image, scribbles, rules=())
    np.testing.assert_array_equal(own.data, contradicted.result.labels)
    assert [violation.rule for violation in own.metadata["violations"]] == [Rule(DISC, SQUARE)]
    assert other.metadata["violations"] == ()


def test_a_rule_that_breaks_beside_a_kept_class_is_reported(viewer, controller, scribbles):
    scribbles.data = np.where(scenes.strokes() == SQUARE, 1, scenes.strokes())
    controller.keep()
    finish(controller)
    scribbles.data = scenes.strokes() * (scenes.strokes() != DISC)
    LegendEditor(controller).add_rule(StaysAway(label=DISC, other=SQUARE, distance=25))
    controller.segment()
    finish(controller)
    is_near = ndimage.distance_transform_edt(viewer.layers["Kept"].data == 0) <= 25
    is_wrong = is_near & (viewer.layers["Preview"].data == SQUARE)
    assert is_wrong.any()
    np.testing.assert_array_equal(viewer.layers["Violations"].data > 0, is_wrong)
    assert controller.status.is_error
    assert "beside kept pixels" in controller.status.text
