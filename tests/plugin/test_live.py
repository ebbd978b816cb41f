"""Live mode, the scopes, suggestions and time series."""

import threading

import numpy as np

from napari_scribbleseg import SparseLabels
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.worker import Map
from plugin import scenes
from plugin.scenes import DISC, SQUARE, assert_same_regions, catch_up, finish


def test_no_layer_is_read_on_the_calling_thread(monkeypatch, live, scribbles):
    threads, read = set(), SparseLabels.of
    monkeypatch.setattr(SparseLabels, "of", lambda labels: threads.add(threading.current_thread()) or read(labels))
    scribbles.paint((10, 60), 1)
    catch_up(live)
    live.keep()
    finish(live)
    assert threads
    assert threading.current_thread() not in threads


def test_a_cancelled_solve_waits_for_the_next_stroke(live, scribbles):
    scribbles.paint((10, 60), 1)
    live.segment()
    live.cancel()
    catch_up(live)
    assert live.status == guidance.CANCELLED
    scribbles.paint((10, 70), 1)
    catch_up(live)
    assert "press Keep" in live.status.text


def test_one_object_at_a_time_never_disturbs_a_finished_one(viewer, live, scribbles):
    Tools(live).choose_scope(Scope.OBJECT)
    live.keep_as, kept = KeepAs.OBJECTS, []
    for label in DISC, SQUARE:
        scribbles.data = (scenes.strokes() == 1) + np.uint8(2) * (scenes.strokes() == label)
        live.keep()
        finish(live)
        kept.append(viewer.layers["Kept"].data.copy())
    assert_same_regions(kept[1], scenes.truth() - 1)
    np.testing.assert_array_equal(kept[0], kept[1] == 1)


def test_only_a_drawn_region_is_segmented(viewer, live):
    Tools(live).choose_scope(Scope.REGION)
    finish(live)
    assert live.status == guidance.DRAW_REGION
    live.show_maps([Map.UNCERTAINTY])
    viewer.layers["Region"].add_rectangles([[2, 2], [44, 41]])
    catch_up(live)
    expected = np.zeros_like(scenes.truth())
    expected[2:45, 2:42] = scenes.truth()[2:45, 2:42]
    assert_same_regions(viewer.layers["Preview"].data, expected)
    assert not viewer.layers["Uncertainty"].data[expected == 0].any()


def test_suggest_moves_the_view_to_a_ring_and_then_to_another(viewer, live, scribbles):
    tools, visited = Tools(live), []
    for _ in range(2):
        tools.suggest()
        finish(live)
        visited.append(tuple(viewer.layers["Suggestion"].data[0]))
        assert tuple(viewer.scene.camera.center[-2:]) == visited[-1]
    assert visited[0] != visited[1]
    assert viewer.layers.selection.active is scribbles


def test_the_user_can_name_the_first_of_four_axes_time(viewer):
    viewer.add_image(np.tile(scenes.image(), (2, 3, 1, 1)))
    viewer.add_labels(np.tile(scenes.strokes(), (2, 3, 1, 1)))
    viewer.dims.set_point(0, 1)
    controller = Controller(viewer)
    controller.selection.name_time_axis(True)
    controller.segment()
    finish(controller)
    assert not viewer.layers["Preview"].data[0].any()
    assert_same_regions(viewer.layers["Preview"].data[1, 2], scenes.truth())
