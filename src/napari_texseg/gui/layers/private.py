"""All that the plugin takes from napari's private parts. This is why napari's version is bounded."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from napari.layers import Layer, Shapes


def draw_within(layer: Layer, context: Callable[[], AbstractContextManager]) -> None:
    """Napari slices for the screen inside this context, and only then."""
    layer.dask_optimized_slicing = layer._slicing_state.dask_optimized_slicing = context
    layer._level_materializer = None  # or it reads the coarsest level outside that context, and keeps it


def remove(viewer: Any, layer: Layer) -> None:
    """Without the canvas's OpenGL context current, some drivers crash at the next draw."""
    if hasattr(viewer, "window"):
        viewer.window._qt_viewer.canvas.native.makeCurrent()
    if layer in viewer.layers:
        viewer.layers.remove(layer)


def is_drawing(layer: Shapes) -> bool:
    """Whether a shape is half drawn, or being dragged."""
    return bool(layer._is_creating or layer._is_moving)


def keep_calling(viewer: Any, tick: Callable[[], None], end: Callable[[], None], milliseconds: int) -> None:
    """The timer belongs to the viewer's window, so lazy layers go on filling after a widget or script is gone."""
    from qtpy.QtCore import QTimer

    timer = QTimer(viewer.window._qt_window)
    timer.timeout.connect(tick)
    timer.destroyed.connect(lambda: end())
    timer.start(milliseconds)
