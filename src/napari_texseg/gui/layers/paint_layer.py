"""A Labels layer as a view of strokes or touch-ups."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels

from ...data.sparse_labels import SparseLabels
from ...errors import InputError
from ...study.paint import Paint
from . import pairing
from .editing import Dragging
from .geometry import TRANSFORM, Grid, Placement, levels_of, to_world


class PaintLayer:
    """`paint` is the study's, as the layer last showed or gave it."""

    is_ours = True

    def __init__(self, layer: Labels, grid: Grid) -> None:
        self.layer, self.grid, self.dragging = layer, grid, Dragging(layer)
        self.paint: Paint | None = None
        self.was_edited = False
        self.on_stroke: Callable[[], None] | None = None
        layer.events.paint.connect(self._on_paint)
        for name in ("set_data", "data", *TRANSFORM):
            getattr(layer.events, name).connect(self._note_edit)

    @property
    def brush_size(self) -> int:
        """In pixels of the image."""
        return int(self.layer.brush_size)

    @brush_size.setter
    def brush_size(self, size: int) -> None:
        self.layer.brush_size = size

    def take(self) -> bool:
        """Bring what was painted on the layer into `paint`. True if there was any."""
        self.was_edited, labels = False, self._taken()
        if labels is not None:
            self.paint = Paint.of(labels, self.grid.label_axes)
        return labels is not None

    def show(self, paint: Paint | None) -> bool:
        """False if the layer cannot hold it."""
        if paint is self.paint:
            return True
        labels = paint.forced_along(self.grid.label_axes, self.grid.shape) if paint else SparseLabels(self.grid.shape)
        if max(paint.ids if paint else (), default=0) > np.iinfo(self.layer.dtype).max or not self._put(labels):
            return False
        self.paint = paint
        return True

    def place(self, grid: Grid, earlier: Placement) -> None:
        """The image has moved from where it was."""
        raise NotImplementedError

    def follow_view(self) -> None:
        """Only a window does."""

    def _taken(self) -> SparseLabels | None:
        raise NotImplementedError

    def _put(self, labels: SparseLabels) -> bool:
        raise NotImplementedError

    def _on_paint(self, event: Any) -> None:
        """Napari says so after a stroke of the mouse, but before a script's. Either way, each is a step of its own."""
        if self.on_stroke:
            self.on_stroke()
        self.was_edited = True

    def _note_edit(self, event: Any) -> None:
        self.was_edited = True


class WholeStrokes(PaintLayer):
    """Any Labels layer, whatever its scale or offset."""

    def __init__(self, layer: Labels, grid: Grid, is_ours: bool) -> None:
        super().__init__(layer, grid)
        self.is_ours, self.was_edited = is_ours, True
        self._seen = np.zeros(grid.shape if is_ours else (), layer.dtype)  # the layer's values at the last look
        self._labels = SparseLabels(grid.shape)  # the same, sparse
        self._to_layer = self._transform() if is_ours else np.zeros(())

    def place(self, grid: Grid, earlier: Placement) -> None:
        """A layer that lay on the image stays on it."""
        self.grid, self.was_edited = grid, True
        same_axes = self.layer.ndim == len(earlier.scale) == len(grid.layer_axes)
        if same_axes and Placement.of(self.layer).lies_like(earlier):
            grid.placement().move(self.layer)

    @property
    def lies_on_image(self) -> bool:
        """Whether its pixels are the image's, and can be written."""
        data, to_layer = self.layer.data, self._transform()
        is_writable = isinstance(data, np.ndarray) and data.flags.writeable and data.size == np.prod(self.grid.shape)
        return is_writable and self._values().shape == self.grid.shape and pairing.is_identity(to_layer)

    def take(self) -> bool:
        is_lazy = not isinstance(self.layer.data, np.ndarray)  # it is read again only after an event
        return (self.was_edited or not is_lazy) and super().take()

    def _taken(self) -> SparseLabels | None:
        values, to_layer, earlier = self._values(), self._transform(), self._labels
        if not isinstance(values, np.ndarray) or values.shape != self._seen.shape:
            self._labels = SparseLabels.of(values)
            self._seen = values.copy() if isinstance(values, np.ndarray) else self._seen
        elif (changed := values != self._seen).any():
            self._labels, self._seen = earlier.updated(values, changed), values.copy()
        has_moved = to_layer.shape != self._to_layer.shape or not np.allclose(to_layer, self._to_layer)
        if not has_moved and self._labels.same_as(earlier):
            return None
        self._to_layer = to_layer
        return pairing.resampled(self._labels, to_layer, self.grid.shape)

    def _put(self, labels: SparseLabels) -> bool:
        if not self.lies_on_image:
            return False
        data = self.layer.data.reshape(self.grid.shape)
        for key in self._labels.patches.keys() | labels.patches.keys():
            if self._labels.patches.get(key) is not labels.patches.get(key):
                data[labels.box(key)] = labels[labels.box(key)]
        self._labels, self._seen = labels, data.copy()
        self.layer.refresh()
        return True

    @property
    def _lacks_inner_channels(self) -> bool:
        """It has the image's shape less a channel axis that is not the first."""
        return self.layer.data.shape == self.grid.shape and len(self.grid.layer_axes) > self.layer.ndim

    @property
    def _axes(self) -> list[int]:
        return [axis for axis in self.grid.world_axes if -axis <= self.layer.ndim]

    def _values(self) -> Any:
        """The layer's array, less any axes of channels or of a feature slider."""
        data = levels_of(self.layer)[0]
        others = tuple(axis for axis in range(-self.layer.ndim, 0) if axis not in self._axes)
        return np.max(data, others) if others and not self._lacks_inner_channels else data

    def _transform(self) -> np.ndarray:
        """From the image's pixels to the layer's."""
        layer, shape, axes = self.layer, self.grid.shape, self._axes
        if self._lacks_inner_channels:
            return np.eye(len(shape) + 1)
        if np.prod(shape[: len(shape) - len(axes)]) > 1:
            raise InputError(
                f'"{layer.name}" has {layer.ndim} axes and its image has {len(shape)}, so its strokes lie on no '
                "particular plane. Paint on a layer with the image's axes."
            )
        return np.linalg.solve(to_world(layer, axes), to_world(self.grid.layer, axes))
