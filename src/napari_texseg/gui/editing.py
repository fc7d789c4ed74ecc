"""What a user does to a project's classes and images."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.arrays import as_image
from ..data.sparse_labels import SparseLabels
from ..data.touch_ups import ERASED
from ..errors import InputError
from ..model import RESULTS
from .graph.images import ImageNode
from .graph.models import FixedModel, ModelNode
from .layers import private
from .layers.geometry import to_world, unit_ratios
from .project import Project


def merge_class(project: Project, head: ModelNode, absorbed: int, into: int) -> None:
    """Into 0, it deletes the class."""
    project.take_paint()
    trained = project.trained
    if head.classes is trained.classes:
        for strokes in trained.strokes:
            strokes.relabel(absorbed, into)
        trained.classes.remove(absorbed)
    elif not into:
        raise InputError("This model was not made from strokes. Merge the class into another, or ignore it.")
    if isinstance(head, FixedModel) and into and {absorbed, into} <= set(head.value.class_ids):
        head.merge(absorbed, into)
    owner = head if isinstance(head, FixedModel) and head.found_its_classes else None
    for touch_ups in (image.touch_ups(owner=owner) for image in project.images):
        if absorbed in touch_ups.ids:
            touch_ups.replace(touch_ups.paint.relabelled(absorbed, into))


def start_afresh(project: Project) -> None:
    """No strokes, touch-ups, classes or model. The strokes layers stay, hidden, as ordinary layers."""
    _set_strokes_aside(project)
    for result in [result for result in project.results if result.node.kind in RESULTS]:
        if result.layer is None:
            project.results.remove(result)
        else:
            private.remove(project.viewer, result.layer)
    project.trained.forget()
    project.active, project.clustered = project.trained, None


def carry_on_from(project: Project, image: ImageNode, head: ModelNode, seeds: SparseLabels) -> None:
    """Training takes over from another model, with its classes and with strokes that say what it said."""
    result = project.find(image, "labels")
    touched = result.touch_ups.paint if result else None
    _set_strokes_aside(project)
    project.trained.classes.reset(head.classes.all, head.classes.cleanup)
    if touched:
        image.touch_ups().replace(touched)
        for box in touched.painted():
            seeds[box] = np.where(touched[box] == 0, seeds[box], touched[box] % np.uint32(ERASED))
    project.add_strokes(image, seeds)
    project.use(project.trained)


def _set_strokes_aside(project: Project) -> None:
    project.take_paint()
    for image in project.images:
        if image.strokes:
            image.strokes.layer.visible, image.strokes = False, None
        image.touch_ups().replace(SparseLabels(image.grid.shape))


def set_pixel_size(image: ImageNode, pixel_size: Any) -> None:
    """On the layers themselves, so that napari's scale bar agrees."""
    sizes: Mapping[str, float] = as_image(np.zeros((1, 1)), None, pixel_size).pixel_size
    for layer in reversed(image.layers):
        units = ["um" if axis in sizes else unit for axis, unit in zip(image.grid.axes, layer.units, strict=True)]
        layer.units = units
        steps = np.linalg.norm(to_world(layer)[:-1, :-1], axis=0)
        layer.scale = [
            float(f"{s * sizes.get(a, step) / step:.12g}")
            for a, s, step in zip(image.grid.axes, layer.scale, steps, strict=True)
        ]


def show_alone(project: Project, image: ImageNode) -> None:
    own = project.layers_of(image)
    for layer in (layer for other in project.images for layer in project.layers_of(other)):
        if layer.visible and layer not in own:
            layer.visible = False
            project.put_away.add(layer)
    for layer in own:
        if layer in project.put_away:
            layer.visible = True
            project.put_away.discard(layer)
    project.viewer.layers.selection.active = image.strokes.layer if image.strokes else own[0]


def look_at(viewer: Any, image: ImageNode) -> None:
    """Napari's own reset would take in the hidden images too."""
    layer, dims = image.layers[0], viewer.dims
    low, high = layer.extent.world / unit_ratios(viewer, layer)
    shown = [axis - dims.ndim for axis in dims.displayed if axis - dims.ndim >= -layer.ndim]
    for axis in set(range(-layer.ndim, 0)) - set(shown):
        dims.set_point(axis, np.clip(dims.point[axis], low[axis], high[axis]))
    if dims.ndisplay == 2 == len(shown):
        viewer.scene.camera.center = (0, *(low + high)[shown] / 2)
        viewer.scene.camera.zoom = 0.95 * np.min(np.array(viewer.canvas.size) / np.maximum((high - low)[shown], 1e-12))
