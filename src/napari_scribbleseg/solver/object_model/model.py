"""The default model's costs, with those between the object and its background found anew."""

from dataclasses import replace

import numpy as np

from napari_scribbleseg.solver.control import Control
from napari_scribbleseg.solver.data_term import DataTerm
from napari_scribbleseg.solver.default_model.model import SHARPNESS, DefaultLearner
from napari_scribbleseg.solver.default_model.weights import WEIGHTS
from napari_scribbleseg.solver.image import Image
from napari_scribbleseg.solver.object_model.network import log_odds, networks
from napari_scribbleseg.solver.object_model.terms import Scene
from napari_scribbleseg.solver.settings import Settings
from napari_scribbleseg.solver.strokes import Strokes

_SMOOTHNESS = 8.0


class ObjectLearner:
    """Guesses the object in rounds, each of which learns its colour and its rim's from the guess before."""

    def __init__(self, image: Image, background: int) -> None:
        self._default, self._background = DefaultLearner(image), background

    def data_term(self, strokes: Strokes, settings: Settings, control: Control) -> DataTerm:
        """See `Learner.data_term`."""
        device, (*cell_networks, pixel_network) = self._default.image.device, networks()
        scene, default = self.scene(strokes, control.part(0, 0.4))
        guess = scene.first_guess
        for done, network in enumerate(cell_networks):
            control.report(0.4 + 0.6 * done / len(cell_networks))
            guess = log_odds(device, network, scene.cell_terms(guess))
        odds, costs = log_odds(device, pixel_network, scene.pixel_terms(guess)), default.costs
        is_background = strokes.ids == self._background
        # The default model still shares the object out among its parts.
        costs -= costs[device.xp.asarray(np.flatnonzero(~is_background))].min(axis=0)
        costs[int(is_background.argmax())] = odds / SHARPNESS
        return replace(default, smoothness=_SMOOTHNESS)

    def scene(self, strokes: Strokes, control: Control) -> tuple[Scene, DataTerm]:
        """The part of fitting that the networks do not touch, and the default model's answer."""
        learner = self._default
        evidence = learner.evidence(strokes, dict.fromkeys(strokes.ids.tolist(), "object"), control.part(0, 0.8))
        default = learner.weigh(strokes, evidence, WEIGHTS)
        return Scene.of(learner, strokes, strokes.ids != self._background, evidence, default), default
