import pytest
from napari.components import ViewerModel

from napari_scribbleseg.plugin.controller import Controller
from plugin import scenes


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def image(viewer):
    return viewer.add_image(scenes.image(), name="image")


@pytest.fixture
def scribbles(viewer, image):
    return viewer.add_labels(scenes.strokes(), name="strokes")


@pytest.fixture
def controller(viewer, scribbles):
    controller = Controller(viewer)
    scenes.finish(controller)
    return controller


@pytest.fixture
def solved(controller):
    """The controller, with a result in Preview."""
    controller.segment()
    scenes.finish(controller)
    return controller


@pytest.fixture
def live(controller):
    controller.set_live(True)
    scenes.finish(controller)
    return controller
