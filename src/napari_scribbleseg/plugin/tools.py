"""What the user paints and draws with, and where they look."""

from functools import partial

import numpy as np
from napari.layers import Points
from numpy.typing import NDArray

from napari_scribbleseg.plugin.breaches import Breach
from napari_scribbleseg.plugin.controller import Controller
from napari_scribbleseg.plugin.grid import Grid
from napari_scribbleseg.plugin.guidance import Status
from napari_scribbleseg.plugin.numbering import KeepAs
from napari_scribbleseg.plugin.outputs import centre_view, new_region, new_scribbles, selection_unchanged
from napari_scribbleseg.plugin.request import Scope
from napari_scribbleseg.plugin.roles import Role, role_of
from napari_scribbleseg.plugin.worker import Outcome
from napari_scribbleseg.solver.suggestions import suggest_strokes

_RING = 0.06  # of the image's longest side
_LONGEST_SIDE = 1024


class Tools:
    """The brush, the region and the view."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._selection, self._viewer = controller, controller.selection, controller.viewer
        self._suggested_for: Outcome | None = None
        self._suggestions: list[list[int]] = []
        controller.watcher.painted.connect(self._clear_rings)

    def create_scribbles(self) -> None:
        """Add a scribbles layer that matches the image. A segmentation that was taken for strokes becomes Kept."""
        with self._controller.action():
            latest, former = self._controller.latest, self._selection.scribbles
            scribbles = self._viewer.add_layer(new_scribbles(self._selection.require_image()))
            scribbles.mode = "paint"
            if latest and latest.looks_finished and self._selection.kept is None:
                self._selection.choose_kept(former)
                self._controller.keep_as = KeepAs.OBJECTS

    def paint_with(self, label: int) -> None:
        """Put the brush for `label` into the user's hand."""
        with self._controller.action():
            scribbles = self._selection.require_scribbles()
            scribbles.selected_label = label
            scribbles.visible = True
            self._viewer.layers.selection.active = scribbles
            scribbles.mode = "paint"

    def choose_scope(self, scope: Scope) -> None:
        """Say how much to segment. For a region, put the rectangle tool into the user's hand."""
        with self._controller.editing():
            if scope is Scope.REGION:
                region = self._selection.region or self._viewer.add_layer(new_region(self._selection.require_image()))
                self._viewer.layers.selection.active = region
                region.mode = "add_rectangle"
            self._controller.scope = scope

    def look_at(self, breach: Breach) -> None:
        """Move the view to one of the pixels that break a rule."""
        pixel = [indices[breach.pixels // 2] for indices in breach.where]
        centre_view(self._viewer, self._selection.require_image().data_to_world(pixel))

    def suggest(self) -> None:
        """Move the view to where a stroke should help most. Each further call goes on to the next place."""
        controller = self._controller
        with controller.action():
            shown = controller.shown
            if shown is None or shown.result is None:
                raise ValueError("There is no result to improve yet. Paint two labels, and press Segment.")
            if shown is self._suggested_for:
                self._visit_next()
            else:
                seek = partial(suggest_strokes, shown.result)
                controller.chores.start("Looking for the least certain place.", seek, partial(self._take, shown))

    def _take(self, outcome: Outcome, places: NDArray[np.intp]) -> None:
        if outcome is self._controller.shown:
            self._suggested_for, self._suggestions = outcome, (places + outcome.corner).tolist()
            self._visit_next()

    def _visit_next(self) -> None:
        if not self._suggestions:
            self._controller.notify(Status("The result is sure everywhere. Press Keep."))
            return
        pixel, *others = self._suggestions
        self._suggestions = [*others, pixel]
        image = self._selection.require_image()
        centre_view(self._viewer, image.data_to_world(pixel))
        self._draw_ring(pixel, Grid.of(image))
        self._controller.notify(Status("Paint the right label in the ring, or press Suggest again for another place."))

    @property
    def _rings(self) -> list[Points]:
        return [layer for layer in self._viewer.layers if role_of(layer) is Role.SUGGESTION]

    def _draw_ring(self, pixel: list[int], grid: Grid) -> None:
        size = _RING * min(max(grid.shape[-2:]), _LONGEST_SIDE)
        style = {"size": size, "face_color": "transparent", "border_color": "yellow"}
        ring = Points([pixel], name=Role.SUGGESTION.value, metadata=Role.SUGGESTION.metadata, **style, **grid.geometry)
        with selection_unchanged(self._viewer):
            for old in self._rings:
                self._viewer.layers.remove(old)
            self._viewer.layers.append(ring)

    def _clear_rings(self) -> None:
        for ring in self._rings:
            ring.visible = False
