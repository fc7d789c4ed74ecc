"""Stepping through the points of the study's audit, with the map out of sight."""

from dataclasses import replace
from functools import partial

import numpy as np
from napari.layers import Layer, Points

from ..analysis.audit import UNANSWERED, Audit
from ..errors import InputError
from .layers import private
from .layers.geometry import look_closely
from .layers.image_view import ImageView
from .project import Project

_VIEW_PIXELS = 240
# A yellow ring in a black one shows on any ground. The dot marks the pixel that is meant.
_RINGS = {"size": [11.0, 9.5, 2.0], "border_color": ["black", "yellow", "black"], "border_width": [0.16, 0.1, 0.15]}


class Auditor:
    """Keys 1 to 9 give the classes in order, 0 is cannot tell, and Backspace goes back."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.marker: Points | None = None
        self._hidden: list[Layer] = []
        self._view: ImageView | None = None

    @property
    def audit(self) -> Audit | None:
        return self.project.study.audit.audit if self.project.study.audit else None

    @property
    def next(self) -> int | None:
        answers = self.audit.answers.tolist() if self.audit else []
        return answers.index(UNANSWERED) if UNANSWERED in answers else None

    @property
    def stepping(self) -> bool:
        return self.marker is not None

    def answer(self, class_id: int) -> None:
        if self.audit and self.next is not None:
            self.go_on_with(self.audit.answered([*self.audit.answers[: self.next], class_id]))

    def back(self) -> None:
        if self.audit and (last := len(self.audit.answers) if self.next is None else self.next):
            self.go_on_with(self.audit.answered([*self.audit.answers[: last - 1], None]))

    def go_on_with(self, audit: Audit) -> None:
        self.project.do(lambda study: replace(study, audit=study.audit and study.audit._replace(audit=audit)), self)
        self.step()

    def step(self) -> None:
        """Show the first point that has no answer; after the last, pause."""
        if self.next is None or not (held := self.project.study.audit):
            return self.pause()
        key, viewer = held.keys[held.audit.images[self.next]], self.project.viewer
        is_arriving = not (self.stepping and self._view and self._view.key == key)
        if is_arriving:
            self._turn_to(key, held.audit)
        assert self.marker is not None and self._view
        grid, pixel = self._view.source.grid, self._on_layer(held.audit.points[self.next])
        self.marker.data = np.array([grid.in_layer(pixel, 0)] * 3)
        self.marker.selected_data = set()
        look_closely(viewer, grid, pixel, _VIEW_PIXELS if is_arriving else None)
        viewer.layers.selection.active = self.marker
        return None

    def keep_blind(self) -> None:
        """Hide whatever has appeared over the image. If the user has left the point, pause."""
        if self.marker is None or self._view is None:
            return
        viewer = self.project.viewer
        if self.marker not in viewer.layers or self.project.views.on_screen is not self._view or self.next is None:
            self.pause()
            return
        for layer in viewer.layers:
            if layer.visible and layer is not self.marker and layer not in self._view.source.layers:
                layer.visible = False
                self._hidden.append(layer)

    def pause(self) -> None:
        if self.marker is not None:
            private.remove(self.project.viewer, self.marker)
        for layer in self._hidden:
            layer.visible = True
        if self._view and self._view is not self.project.views.on_screen:
            self._view.put_away()
        self.marker, self._hidden, self._view = None, [], None

    def _on_layer(self, point: np.ndarray) -> list[int]:
        """A point lies along the image's own axes or, from release 0.2, along its layer's."""
        assert self._view
        axes = self._view.source.grid.label_axes
        own = self.project.flow.images.of(self._view.member).chosen.label_roles
        along = dict(zip(own if len(own) == len(point) else axes, point.tolist(), strict=False))
        return [along.get(axis, 0) for axis in axes]

    def _turn_to(self, key: int, audit: Audit) -> None:
        self.pause()
        project = self.project
        if key not in project.study.places:
            raise InputError("An image of this audit is no longer in the study. Start another audit.")
        project.viewer.dims.ndisplay = 2
        project.show(key)
        self._view = project.views.open[key]
        grid = self._view.source.grid
        points, faces = np.zeros((3, len(grid.layer_axes))), ["transparent", "transparent", "yellow"]
        self.marker = Points(points, name="audit point", face_color=faces, **_RINGS, **grid.placement()._asdict())
        actions = {str(n): partial(self.answer, c.id) for n, c in enumerate(audit.classes[:9], 1)}
        for letter, action in (actions | {"0": partial(self.answer, 0), "Backspace": self.back}).items():
            self.marker.bind_key(letter, lambda _, action=action: action())
        project.viewer.add_layer(self.marker)
        self.keep_blind()
