"""Changing and saving a layer that the user may be painting on."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from ...data.lazy import LazyArray

_MOST_SAVED, _LONGEST_COPIED = 2**29, 16384  # napari saves from memory, and draws a copy as one texture


class Dragging:
    """Whether the mouse is in the middle of a stroke on a layer."""

    def __init__(self, layer: Labels) -> None:
        self.now, self.count = False, 0  # the strokes so far
        layer.mouse_drag_callbacks.append(self._note)

    def _note(self, layer: Labels, event: Any) -> Iterator[None]:
        self.now, self.count = layer.mode != "pan_zoom", self.count + 1
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self.now = False


def take_brush(viewer: Any, layer: Labels, mode: str = "paint") -> None:
    if layer in viewer.layers and viewer.layers.selection.active is not layer:
        viewer.layers.selection.active = layer
    if not layer.visible:
        layer.visible = True
    layer.mode = mode


def insert_quietly(viewer: Any, index: int, layer: Layer) -> None:
    """The layer that the user is working on stays selected, with its tool."""
    active = viewer.layers.selection.active
    mode = active.mode if active is not None else None
    viewer.layers.insert(index, layer)
    if active is not None and not isinstance(active, Image):
        viewer.layers.selection.active, active.mode = active, mode


def swap_data(layer: Labels, data: Any) -> None:
    """The tool stays in the user's hand."""
    mode, layer.editable = layer.mode, False  # drops the undo history, which belongs to the earlier data
    layer.data = data
    layer.editable = not layer.multiscale
    layer.mode = mode


class _Whole(LazyArray):
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.size > _MOST_SAVED:  # napari would swallow a ValueError
            raise MemoryError("This layer is too large for napari to save. Use Export or Save study, in Segment.")
        return super().__array__(dtype)

    def __deepcopy__(self, memo: Any) -> np.ndarray:
        if max(self.shape) > _LONGEST_COPIED:
            raise MemoryError("This layer is too large to duplicate. Use Export or Save study, in Segment.")
        return np.asarray(self)


def save_as(layer: Layer, whole: Callable[[], tuple[LazyArray, dict[str, Any]]]) -> None:
    """Napari's Save and Duplicate then get this array and placement, not a window or a pyramid's coarsest level."""

    def as_layer_data_tuple() -> tuple[LazyArray, dict[str, Any], str]:
        (_, state, kind), (array, placement) = type(layer).as_layer_data_tuple(layer), whole()
        return _Whole(array.shape, array.dtype, array.__getitem__), {**state, **placement, "multiscale": False}, kind

    layer.as_layer_data_tuple = as_layer_data_tuple
