"""Where similar tools fail their users, as far as that concerns layers, the dock and projects.

The faults that need a window are in `window/test_dock.py`.
"""

import re
from concurrent.futures import ThreadPoolExecutor, wait

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from napari.components import ViewerModel

from napari_scribbleseg import Settings, segment, segment_layer
from napari_scribbleseg.plugin import guidance
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.projects import Projects
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.tools import Tools
from napari_scribbleseg.plugin.worker import Map
from plugin import scenes
from plugin.scenes import BACKGROUND, DISC, SQUARE, assert_same_regions, catch_up, finish

IMAGE, STROKES, TRUTH = scenes.image(), scenes.strokes(), scenes.truth()


def names(viewer):
    return [layer.name for layer in viewer.layers]


def preview(controller):
    controller.segment()
    finish(controller)
    assert not controller.status.is_error, controller.status.text
    return controller.viewer.layers["Preview"].data


def preview_of(image, strokes=STROKES, **geometry):
    viewer = ViewerModel()
    viewer.add_image(image, **geometry)
    viewer.add_labels(strokes, **geometry)
    return preview(Controller(viewer))


def assert_same_labels(found, expected):
    assert np.mean(found != expected) <= 0.001


# Layers that do not belong together get a message with the cause and the way out, and no layer changes.

FAULTS = {
    "no strokes": (IMAGE, 0 * STROKES, {}, [r"(?i)no strokes", r"(?i)paint"]),
    "one label": (IMAGE, STROKES * (STROKES == 2), {}, [r"(?i)only (one )?label", r"(?i)paint"]),
    "smaller scribbles": (IMAGE, STROKES[:-1], {}, [r"\(64, 80\)", r"\(63, 80\)", "New scribbles"]),
    "more axes": (IMAGE, np.stack([STROKES] * 2), {}, [r"\(64, 80\)", r"\(2, 64, 80\)", "New scribbles"]),
    "no overlap": (IMAGE, STROKES[1:], {"translate": (500, 0)}, ["outside", r"\(63, 80\)", r"\(64, 80\)", "Paint it"]),
    "ambiguous axis": (np.stack([IMAGE] * 3), STROKES, {}, ["channels or depth", "Split Stack", "channel_axis"]),
    "four axes": (np.tile(IMAGE, (2, 2, 1, 1)), np.tile(STROKES, (2, 2, 1, 1)), {}, ["4 axes", "Split Stack"]),
}


@pytest.fixture(params=FAULTS)
def phrases(request, viewer):
    """Put a fault into the viewer, and give what its message must say."""
    image, strokes, geometry, phrases = FAULTS[request.param]
    viewer.add_image(image)
    viewer.add_labels(strokes, **geometry)
    return phrases


def test_a_script_raises(viewer, phrases):
    before = scenes.snapshot(viewer)
    with pytest.raises(ValueError, match=phrases[0]) as raised:
        segment_layer(viewer, *viewer.layers)
    assert all(re.search(phrase, str(raised.value)) for phrase in phrases)
    assert scenes.snapshot(viewer) == before


@pytest.mark.parametrize("action", [Controller.segment, Controller.keep])
def test_the_dock_says_so(viewer, phrases, action):
    before = scenes.snapshot(viewer)
    controller = Controller(viewer)
    action(controller)
    finish(controller)
    assert controller.status.is_error
    assert all(re.search(phrase, controller.status.text) for phrase in phrases), controller.status.text
    assert scenes.snapshot(viewer) == before


def test_float_scribbles(viewer, image):
    floats = viewer.add_image(STROKES.astype(np.float32))
    before = scenes.snapshot(viewer)
    with pytest.raises(TypeError, match=r"float32.*whole numbers.*Convert to Labels"):
        segment_layer(viewer, image, floats)
    assert scenes.snapshot(viewer) == before


def test_layers_in_the_wrong_order(viewer, image, scribbles):
    with pytest.raises(TypeError, match="Pass the image first"):
        segment_layer(viewer, scribbles, image)


def test_channels_on_different_grids(viewer, image, scribbles):
    other = viewer.add_image(IMAGE, scale=(2, 2))
    with pytest.raises(ValueError, match="same shape, scale and position"):
        segment_layer(viewer, [image, other], scribbles)


def test_the_next_solve_works_after_an_error(viewer, controller, scribbles):
    scribbles.data = 0 * STROKES
    controller.segment()
    finish(controller)
    scribbles.data = STROKES
    controller.segment()
    finish(controller)
    assert not controller.status.is_error
    scenes.assert_same_regions(viewer.layers["Preview"].data, TRUTH)


# Geometry


def test_the_result_lies_on_an_oblique_volume(viewer):
    geometry = {"scale": (0.5, 0.1, 0.1), "translate": (3, -2, 7), "rotate": 25, "units": ("um",) * 3}
    strokes = np.zeros((4, *scenes.SHAPE), np.uint8)
    strokes[1] = STROKES
    image = viewer.add_image(np.stack([scenes.image()] * 4), axis_labels=("z", "y", "x"), **geometry)
    result = segment_layer(viewer, image, viewer.add_labels(strokes, **geometry))
    assert_same_regions(result.data, np.stack([TRUTH] * 4))
    np.testing.assert_allclose(result.data_to_world((3, 60, 70)), image.data_to_world((3, 60, 70)))
    assert (result.units, result.axis_labels) == (image.units, image.axis_labels)


@pytest.mark.parametrize(
    ("strokes", "geometry"),
    [
        (np.pad(STROKES, ((0, 30), (0, 9))), {}),
        (np.pad(STROKES, 10), {"translate": (-10, -10)}),
        (STROKES[::2, ::2], {"scale": (2, 2)}),
        (STROKES.repeat(3, 0).repeat(3, 1), {"scale": (1 / 3, 1 / 3), "translate": (-1 / 3, -1 / 3)}),
    ],
    ids=["larger", "shifted", "coarser", "finer"],
)
def test_scribbles_on_another_grid_are_mapped_through_the_world(viewer, image, strokes, geometry):
    result = segment_layer(viewer, image, viewer.add_labels(strokes, **geometry))
    assert_same_regions(result.data, TRUTH)
    np.testing.assert_array_equal(result.scale, image.scale)


@pytest.mark.parametrize(
    ("scale", "units"), [((4e-9, 1e-9), ("m", "m")), ((4, 1), ("nm", "nm")), ((0.004, 1), ("um", "nm"))]
)
def test_the_unit_of_length_changes_nothing(scale, units):
    noisy = IMAGE + np.random.default_rng(1).normal(0, 90, scenes.SHAPE)
    assert_same_labels(preview_of(noisy, scale=scale, units=units), segment(noisy, STROKES, spacing=(4, 1)).labels)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_strokes_land_where_they_are_painted_along_each_axis(viewer, order):
    is_ball = np.linalg.norm(np.indices((16, 32, 32)).T * (2, 1, 1) - 16, axis=-1).T < 9
    image = viewer.add_image(np.float32(is_ball), scale=(2, 1, -1), translate=(5, -3, 40))
    controller = Controller(viewer)
    Tools(controller).create_scribbles()
    scribbles, viewer.dims.order = controller.selection.scribbles, order
    outside = np.array([8, 16, 16])
    outside[order[1]] = 1
    for pixel, label in (outside, 1), ((8, 16, 16), 2):
        scribbles.paint(scribbles.world_to_data(image.data_to_world(pixel)), label)
    assert np.ptp(np.nonzero(scribbles.data)[order[0]]) == 0
    assert_same_regions(preview(controller), is_ball + 1)


# Channels, types and values


@pytest.mark.parametrize("form", ["layers", "rgb", "first axis", "last axis"])
def test_every_channel_counts(viewer, form):
    channels = np.stack([np.full(scenes.SHAPE, 50, np.float32), scenes.image(), np.full(scenes.SHAPE, 9, np.float32)])
    last = np.moveaxis(channels, 0, -1)
    add_image, keywords = {
        "layers": (lambda: viewer.add_image(channels, channel_axis=0), {}),
        "rgb": (lambda: viewer.add_image(last.astype(np.uint8), rgb=True), {}),
        "first axis": (lambda: viewer.add_image(channels), {"channel_axis": 0}),
        "last axis": (lambda: viewer.add_image(last, rgb=False), {"channel_axis": -1}),
    }[form]
    result = segment_layer(viewer, add_image(), viewer.add_labels(STROKES), **keywords)
    assert_same_regions(result.data, TRUTH)


def test_axes_of_length_one_do_not_count(viewer):
    image, strokes, truth = (array[None, None] for array in (scenes.image(), STROKES, TRUTH))
    assert_same_regions(segment_layer(viewer, viewer.add_image(image), viewer.add_labels(strokes)).data, truth)


@pytest.mark.parametrize(
    "form",
    [
        lambda rgb: np.dstack([rgb, np.full(scenes.SHAPE, 255, np.uint8)]),
        lambda rgb: rgb[..., 0].astype(">u2") + np.array(1000, ">u2"),
        lambda rgb: np.asfortranarray(rgb[..., 0].astype(np.int16) - 1024),
        lambda rgb: zarr.array(rgb[..., 0], chunks=(16, 16)),
        lambda rgb: da.from_array(rgb, chunks=16),
    ],
    ids=["RGBA", "big-endian with an offset", "int16 in Fortran order", "zarr", "RGB in dask"],
)
def test_the_form_of_the_pixels_changes_nothing(form):
    grey = IMAGE.round().astype(np.uint8)
    assert_same_labels(preview_of(form(np.dstack([grey] * 3))), segment(grey, STROKES).labels)


def test_missing_pixels_reach_no_layer(viewer, controller, image):
    image.data[22, 14:18], image.data[10, 60] = np.nan, np.inf
    controller.show_maps(list(Map))
    assert_same_regions(preview(controller), TRUTH)
    assert len(viewer.layers) == 7
    assert all(np.isfinite(layer.data).all() for layer in viewer.layers if layer is not image)


def test_a_lazy_pyramid_is_segmented_at_full_resolution(viewer):
    full = da.from_array(scenes.image(), chunks=32)
    image = viewer.add_image([full, full[::2, ::2]], multiscale=True)
    assert_same_regions(segment_layer(viewer, image, viewer.add_labels(STROKES)).data, TRUTH)


def test_a_huge_lazy_image_is_refused_before_it_is_read(viewer):
    pixels = scenes.Counted(da.zeros((4000,) * 3, chunks=500, dtype=np.uint8))
    image = viewer.add_image(pixels, contrast_limits=(0, 1), visible=False)
    controller = Controller(viewer)
    Tools(controller).create_scribbles()
    controller.selection.scribbles.data[0, 0, :2] = 1, 2
    pixels.boxes.clear()
    Tools(controller).choose_scope(Scope.IMAGE)
    controller.segment()
    finish(controller)
    assert re.search("GiB.*In view", controller.status.text)
    with pytest.raises(ValueError, match=r"GiB.*segment_volume"):
        segment_layer(viewer, image, controller.selection.scribbles)
    assert not pixels.boxes


def test_of_a_lazy_image_only_the_drawn_region_is_read(viewer):
    pixels = scenes.Counted(np.tile(IMAGE, (4, 4)))
    viewer.add_image(pixels, contrast_limits=(0, 255))
    viewer.add_labels(np.pad(STROKES, ((0, 192), (0, 240))))
    controller = Controller(viewer)
    Tools(controller).choose_scope(Scope.REGION)
    viewer.layers["Region"].add_rectangles([[0, 0], [63, 79]])
    pixels.boxes.clear()
    assert_same_regions(preview(controller)[:64, :80], TRUTH)
    assert pixels.read == TRUTH.size


# Labels


def test_large_ids_survive_with_their_colours(viewer, image):
    ids = np.array([0, 7, 300, 70000], np.uint32)
    scribbles = viewer.add_labels(ids[STROKES])
    result = segment_layer(viewer, image, scribbles)
    assert_same_regions(result.data, ids[TRUTH])
    np.testing.assert_array_equal(result.get_color(70000), scribbles.get_color(70000))
    scribbles.show_selected_label = True
    assert result.colormap.map(70000)[3] == 1


@pytest.mark.parametrize(
    "ids", [np.array([0, 1, 3, 255], np.uint8), np.array([0, 1, 246, 70000], np.uint32)], ids=["uint8", "uint32"]
)
def test_ids_survive_preview_keep_and_a_project(viewer, controller, scribbles, ids, tmp_path):
    scribbles.data = ids[STROKES]
    assert_same_regions(preview(controller), ids[TRUTH])
    assert [viewer.layers["Preview"].get_color(label)[3] for label in ids[1:]] == [0, 1, 1]
    controller.keep()
    finish(controller)
    scribbles.data = ids[STROKES]
    for step in Projects.save, Projects.open:
        step(Projects(controller), tmp_path / "work.scribbleseg")
        finish(controller)
    assert controller.selection.scribbles is not scribbles
    np.testing.assert_array_equal(controller.selection.scribbles.data, ids[STROKES])
    assert_same_regions(controller.selection.kept.data, ids[TRUTH] - 1)


@pytest.mark.parametrize(
    "strokes",
    [TRUTH, np.uint8(np.indices(scenes.SHAPE)[1] // 2 + 1) * (np.indices(scenes.SHAPE)[0] == 5)],
    ids=["everything painted", "40 labels"],
)
def test_strokes_keep_their_labels(strokes):
    found = preview_of(IMAGE, strokes)
    assert found.all()
    np.testing.assert_array_equal(found[strokes > 0], strokes[strokes > 0])


def test_a_label_of_one_pixel_appears_beside_a_large_one():
    strokes = np.uint8(TRUTH != DISC)
    strokes[22, 20] = DISC
    assert_same_regions(preview_of(IMAGE, strokes) == DISC, TRUTH == DISC)


# Time


@pytest.fixture
def series(viewer):
    """Three frames, in which the scene moves right. The middle one has the strokes."""
    viewer.add_image(np.stack([np.roll(scenes.image(), 6 * t - 6, 1) for t in range(3)]), axis_labels=("t", "y", "x"))
    viewer.add_labels(np.stack([STROKES * (t == 1) for t in range(3)]).astype(np.uint8))
    viewer.dims.set_point(0, 1)
    return Controller(viewer)


def test_the_frame_that_was_asked_for_is_segmented_and_kept(viewer, series):
    series.segment()
    viewer.dims.set_point(0, 2)
    catch_up(series)
    assert viewer.layers["Preview"].data.any(axis=(1, 2)).tolist() == [False, True, False]
    series.selection.scribbles.data[0, 5, 5] = DISC
    series.keep()
    finish(series)
    kept = viewer.layers["Kept"].data
    assert_same_regions(kept[1], TRUTH - 1)
    assert not kept[[0, 2]].any()
    assert np.argwhere(series.selection.scribbles.data).tolist() == [[0, 5, 5]]


def test_a_script_segments_the_frame_that_is_shown(viewer, series):
    labels = segment_layer(viewer, *viewer.layers).data
    assert_same_regions(labels[1], TRUTH)
    assert not labels[[0, 2]].any()


# Edits during and after a solve


def test_preview_follows_a_stroke_its_undo_and_an_erasure(viewer, live, scribbles):
    scribbles.brush_size = 4
    scribbles.paint((10, 60), 9)
    catch_up(live)
    assert viewer.layers["Preview"].data[10, 60] == 9
    scribbles.undo()
    catch_up(live)
    assert_same_regions(viewer.layers["Preview"].data, TRUTH)
    scribbles.data = scribbles.data * (scribbles.data == DISC)
    catch_up(live)
    assert not viewer.layers["Preview"].data.any()
    assert not live.status.is_error


def test_of_many_quick_strokes_only_the_last_result_appears(viewer, live, scribbles):
    shown = []
    viewer.layers["Preview"].events.data.connect(lambda event: shown.append(event.value[10, 60]))
    scribbles.brush_size = 4
    for label in range(10, 30):
        live.poll()
        assert shown in ([], [label - 1])
        shown.clear()
        scribbles.paint((10, 60), label)
        live.refresh()
    finish(live)
    assert shown == [29]


def test_only_the_newest_result_appears(viewer, controller, scribbles):
    controller.segment()
    overtaken = controller.run
    wait([overtaken.outcome])
    scribbles.data = np.where(scribbles.data == SQUARE, 9, scribbles.data)
    controller.poll()
    assert "Preview" not in viewer.layers
    finish(controller)
    assert viewer.layers["Preview"].data[50, 60] == 9


def test_cancel_reaches_the_solver_and_nothing_appears(viewer, controller, scribbles):
    before, runs = scenes.snapshot(viewer), []
    for _ in range(20):
        controller.keep()
        runs.append(controller.run)
    controller.cancel()
    wait([run.outcome for run in runs])
    controller.poll()
    assert all(run.cancelled.is_set() for run in runs)
    assert controller.status == guidance.CANCELLED
    assert scenes.snapshot(viewer) == before


@pytest.mark.parametrize("name", ["image", "strokes"])
def test_deleting_a_layer_stops_the_solve(viewer, controller, name):
    controller.segment()
    run = controller.run
    viewer.layers.remove(name)
    wait([run.outcome])
    controller.poll()
    assert run.cancelled.is_set()
    assert len(viewer.layers) == 1
    assert controller.status == guidance.LAYERS_CHANGED


def test_renaming_layers_does_not_disturb_the_solve(viewer, controller, image, scribbles):
    controller.segment()
    image.name, scribbles.name = "Preview", "Kept"
    finish(controller)
    assert_same_regions(viewer.layers[1].data, TRUTH)
    np.testing.assert_array_equal(scribbles.data, STROKES)


def test_an_image_replaced_by_one_of_another_shape_is_reported(viewer, controller, image):
    controller.segment()
    image.data = np.zeros((90, 90))
    finish(controller)
    assert "(90, 90)" in controller.status.text
    assert names(viewer) == ["image", "strokes"]


def test_a_setting_that_changes_during_a_solve_counts(viewer, live, image):
    image.data = IMAGE + np.random.default_rng(1).normal(0, 90, scenes.SHAPE)
    live.segment()
    live.configure(Settings(smoothness=0), "auto")
    finish(live)
    rough, smooth = (segment(image.data, STROKES, settings=Settings(smoothness=value)).labels for value in (0, 1))
    np.testing.assert_array_equal(viewer.layers["Preview"].data, rough)
    assert np.any(rough != smooth)


@pytest.mark.parametrize("name", ["Kept", "Preview"])
def test_a_layer_that_is_deleted_during_keep_is_not_written_to(viewer, controller, scribbles, name):
    for step in controller.keep, controller.undo:
        step()
        finish(controller)
    controller.keep()
    deleted = viewer.layers.pop(name)
    before = deleted.data.copy()
    finish(controller)
    np.testing.assert_array_equal(deleted.data, before)
    assert scribbles.data.any() == (name == "Kept")


def test_hand_edits_of_kept_outlast_further_strokes(viewer, live, scribbles):
    scribbles.data = np.where(STROKES == SQUARE, BACKGROUND, STROKES)
    live.keep()
    finish(live)
    kept = viewer.layers["Kept"]
    kept.brush_size = 5
    kept.paint((40, 60), 7)
    kept.paint((10, 70), 8)
    edited = kept.data.copy()
    scribbles.data = STROKES * (STROKES != DISC)
    live.keep()
    finish(live)
    np.testing.assert_array_equal(kept.data[edited > 0], edited[edited > 0])
    assert kept.data[52, 60] == SQUARE - 1


def test_pixels_that_kept_objects_cut_off_are_labelled_too(viewer, controller):
    wall = np.zeros_like(TRUTH)
    wall[:, 77] = 9
    controller.selection.choose_kept(viewer.add_labels(wall))
    assert_same_regions(preview(controller), TRUTH * (wall == 0))


def test_two_viewers_solve_at_once_and_give_the_same_labels():
    viewers = [ViewerModel(), ViewerModel()]
    for viewer in viewers:
        viewer.add_image(IMAGE)
        viewer.add_labels(STROKES)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(preview, map(Controller, viewers))
    np.testing.assert_array_equal(first, second)


def test_a_missing_gpu_is_explained_and_the_next_solve_works(monkeypatch, viewer, controller):
    monkeypatch.setattr("napari_scribbleseg.solver.devices._tested_gpu", lambda: "CuPy is missing. Install it")
    controller.configure(Settings(), "cuda")
    controller.segment()
    finish(controller)
    assert controller.status.is_error
    assert "Install it" in controller.status.text
    controller.configure(Settings(), "auto")
    assert_same_regions(preview(controller), TRUTH)
    assert "CuPy is missing" in controller.result.device_reason


# Projects


@pytest.mark.parametrize("is_right", [True, False], ids=["the image", "another image"])
def test_a_moved_image_is_asked_for_and_nothing_is_lost(viewer, tmp_path, is_right):
    tifffile.imwrite(tmp_path / "scene.tif", IMAGE)
    path, moved, controller = tmp_path / "work.scribbleseg", tmp_path / "moved.tif", Controller(viewer)
    projects = Projects(controller)
    projects.open(tmp_path / "scene.tif")
    finish(controller)
    controller.selection.scribbles.data = STROKES
    projects.save(path)
    finish(controller)
    viewer.layers.clear()
    (tmp_path / "scene.tif").unlink()
    tifffile.imwrite(moved, IMAGE if is_right else IMAGE[::-1])
    saved = path.read_bytes()

    projects.open(path)
    finish(controller)
    assert "has moved" in controller.status.text
    projects.image_missing.connect(lambda project, _, source: projects.open(project, {source: moved}))
    projects.open(path)
    finish(controller)
    assert path.read_bytes() == saved
    assert controller.status.is_error != is_right
    assert [np.array_equal(layer.data, STROKES) for layer in viewer.layers] == [False, True] * is_right
