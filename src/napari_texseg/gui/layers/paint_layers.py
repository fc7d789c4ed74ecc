"""New layers to paint strokes and touch-ups on."""

from typing import Any

import numpy as np
from napari.layers import Labels

from ...data.sparse_labels import SparseLabels
from ..graph.images import ImageNode, StrokesNode
from . import colours, pairing
from .result_layer import ResultLayer
from .stroke_window import StrokeWindow

_DENSE_PLANE, _DENSE_PIXELS = 4096**2, 2**26  # past these, strokes go on a StrokeWindow


def new_strokes(viewer: Any, image: ImageNode, strokes: SparseLabels | None) -> StrokesNode:
    grid, shape = image.grid, image.grid.shape
    looks = {"name": f"{image.name} strokes", "colormap": colours.colormap(), "opacity": 1.0}
    strokes = SparseLabels(shape) if strokes is None else pairing.on_shape(strokes, shape)
    dtype = np.result_type(np.uint16, np.min_scalar_type(max(strokes.ids, default=0)))
    if np.prod(shape, dtype=float) > _DENSE_PIXELS or np.prod(sorted(shape)[-2:]) > _DENSE_PLANE:
        window = StrokeWindow(viewer, grid, strokes.copy(), dtype, **looks)
        return StrokesNode(image, window.layer, window)
    data = np.zeros(shape, dtype)
    for box in strokes.painted():
        data[box] = strokes[box]
    return StrokesNode(image, Labels(data.reshape(grid.in_layer(shape, 1)), **grid.placement()._asdict(), **looks))


class TouchUpLayer:
    """Napari cannot paint on a pyramid, so the touch-ups of a lazy result go on a window above it."""

    def __init__(self, result: ResultLayer) -> None:
        looks = {"name": f"{result.node.image.name} touch-ups", "opacity": 0.4}
        self.result, self._seen, self._edited = result, self._state(result), False
        dtype = result.node.value.job.outputs[0].dtype
        self.window = StrokeWindow(result.viewer, result.grid, result.touch_ups.paint.copy(), dtype, **looks)
        self.layer = self.window.layer
        for event in (self.layer.events.paint, self.layer.events.set_data):
            event.connect(self._note_edit)

    def poll(self) -> None:
        if self._edited or self._seen != self._state(self.result):
            self.take_paint()
        if self.result.layer is not None and self.layer.colormap is not self.result.layer.colormap:
            self.layer.colormap = self.result.layer.colormap

    def take_paint(self) -> None:
        touch_ups, self._edited = self.result.touch_ups, False
        self.window.take_paint()
        if self._seen != self._state(self.result):
            self.window.load(touch_ups.paint.copy())
        elif not self.window.strokes.same_as(touch_ups.paint):
            touch_ups.replace(self.window.strokes.copy())
        self._seen = self._state(self.result)

    @staticmethod
    def _state(result: ResultLayer) -> Any:
        return result.touch_ups, result.touch_ups.version

    def _note_edit(self, event: Any) -> None:
        self._edited = True
