"""Stepping through an audit's points in the viewer, with the map out of sight."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer, Points

from ..analysis.audit import UNANSWERED, Audit, source_name
from ..errors import InputError
from . import editing, reader
from .graph.images import ImageNode
from .layers import private
from .layers.geometry import unit_ratios
from .project import Project

_VIEW_PIXELS, _RING_PIXELS = 240, 9


class Auditor:
    """Keys 1 to 9 give the classes in order, 0 is cannot tell, and Backspace goes back."""

    def __init__(self, project: Project, audit: Audit, images: Sequence[ImageNode]) -> None:
        self.project, self.audit, self.images = project, audit, images
        self.marker: Points | None = None
        self._hidden: list[Layer] = []
        self._image: ImageNode | None = None

    @classmethod
    def resumed(cls, project: Project, audit: Audit, file: Path) -> "Auditor":
        """Each image is taken from the viewer, or else opened."""
        images = []
        for source in audit.sources:
            every = (project.image(project.channels(layer)) for layer in project.image_layers())
            found = next((image for image in every if source_of(image) == source), None)
            path, _, scene = source.partition("\n")
            paths = [one for one in (Path(path), file.parent / Path(path).name) if path and one.exists()]
            if not (found or paths):
                raise InputError(f"Open the audit's image {path} first.")
            if not found:
                project.viewer.layers.extend(layers := reader.layers(paths[0], int(scene or 0)))
            images.append(found or project.image(layers))
        return cls(project, audit, images)

    @property
    def next(self) -> int | None:
        waiting = np.flatnonzero(self.audit.answers == UNANSWERED)
        return int(waiting[0]) if len(waiting) else None

    @property
    def stepping(self) -> bool:
        return self.marker is not None and self.marker in self.project.viewer.layers

    def answer(self, class_id: int) -> None:
        if self.next is not None:
            self.audit = self.audit.answered([*self.audit.answers[: self.next], class_id])
            self.step()

    def back(self) -> None:
        if last := len(self.audit.answers) if self.next is None else self.next:
            self.audit = self.audit.answered([*self.audit.answers[: last - 1], None])
            self.step()

    def step(self) -> None:
        """Show the first point that has no answer; after the last, pause."""
        if self.next is None:
            return self.pause()
        viewer, image = self.project.viewer, self.images[self.audit.images[self.next]]
        grid, arriving = image.grid, not self.stepping or image is not self._image
        if arriving:
            self._turn_to(image)
        assert self.marker is not None
        self.marker.data = np.array([grid.in_layer(self.audit.points[self.next][-len(grid.shape) :], 0)])
        self.marker.selected_data = set()
        ratios = unit_ratios(viewer, self.marker)
        world = np.array(self.marker.data_to_world(self.marker.data[0])) / ratios
        for axis in grid.world_axes:
            viewer.dims.set_point(axis, world[axis])
        viewer.scene.camera.center = (0, *(world[axis - viewer.dims.ndim] for axis in viewer.dims.displayed[-2:]))
        if arriving:
            viewer.scene.camera.zoom = min(viewer.canvas.size) / (
                _VIEW_PIXELS * abs(self.marker.scale[-1]) / ratios[-1]
            )
        viewer.layers.selection.active = self.marker
        return None

    def pause(self) -> None:
        if self.marker is not None:
            private.remove(self.project.viewer, self.marker)
        for layer in self._hidden:
            layer.visible = True
        self.marker, self._hidden, self._image = None, [], None

    def _turn_to(self, image: ImageNode) -> None:
        self.pause()
        project, viewer = self.project, self.project.viewer
        viewer.dims.ndisplay, project.current, self._image = 2, image, image
        editing.show_alone(project, image)
        self._hidden = [layer for layer in viewer.layers if layer.visible and layer not in image.layers]
        for layer in self._hidden:
            layer.visible = False
        looks: dict[str, Any] = {
            "size": _RING_PIXELS,
            "face_color": "transparent",
            "border_color": "yellow",
            "border_width": 0.1,
        }
        self.marker = Points(
            np.zeros((1, len(image.grid.layer_axes))), name="audit point", **looks, **image.grid.placement()._asdict()
        )
        actions = {str(n): partial(self.answer, c.id) for n, c in enumerate(self.audit.classes[:9], 1)}
        for key, action in (actions | {"0": partial(self.answer, 0), "Backspace": self.back}).items():
            self.marker.bind_key(key, lambda _, action=action: action())
        viewer.add_layer(self.marker)


def source_of(image: ImageNode) -> str:
    return source_name(image.file) if image.file else str(image.path or image.name)
