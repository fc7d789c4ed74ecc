"""Painting on an image of any size: a small Labels layer follows the view, and sparse labels keep every stroke."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from ..data.boxes import common
from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from .layers import Placement, visible_box

EDGE = 2048
_MOST_PAINT = 2**26  # image pixels in one go
_COARSEST = 128  # image pixels in a window pixel; one patch of SparseLabels


class StrokeWindow:
    """Zoomed out, a window pixel covers `factor` image pixels each way. Moving the window clears the undo history."""

    def __init__(
        self,
        viewer: Any,
        image: ImageLayer,
        strokes: SparseLabels,
        on_error: Callable[[Exception], None],
        **arguments: Any,
    ) -> None:
        self.viewer, self.image, self._strokes = viewer, image, strokes
        self._on_error, self._brush = on_error, 10.0  # in image pixels
        self._placement = Placement.of(image, strokes.ndim)
        self._shown = np.zeros((1,) * strokes.ndim, np.uint16)
        self._corner, self._factor, self._pressed = (0,) * strokes.ndim, 1, False
        self.layer = Labels(self._shown.copy(), **self._placement.arguments(), **arguments)
        self.layer.mouse_drag_callbacks.append(self._note_drag)
        self.follow()

    def strokes(self) -> SparseLabels:
        """A copy of all strokes, those just painted included."""
        self._take_paint()
        return self._strokes.copy()

    def follow(self) -> None:
        view = visible_box(self.viewer, self.image, self.image.data.shape[: self.image.ndim])
        if view is None or self._pressed or self.viewer.dims.ndisplay == 3:
            return
        view, shape = view[-self._strokes.ndim :], self._strokes.shape
        factor, longest = 1, max(s.stop - s.start for s in view[-2:])
        while factor < _COARSEST and longest > (EDGE - 128) * factor:
            factor *= 2
        inside = all(w.start <= v.start and v.stop <= w.stop for w, v in zip(self._covered(), view, strict=True))
        if inside and factor <= self._factor <= 2 * factor - (factor == 1):
            return
        corner, span = [s.start for s in view[:-2]], EDGE * factor
        for seen, size in zip(view[-2:], shape[-2:], strict=True):
            corner.append(
                max(min((seen.start + seen.stop - span) // 2, size - span + factor - 1), 0) // factor * factor
            )
        if (tuple(corner), factor) != (self._corner, self._factor) or self._shown.size == 1:
            self._move(tuple(corner), factor)

    def _note_drag(self, layer: Labels, event: Any) -> Any:
        self._pressed = layer.mode != "pan_zoom"
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._pressed = False

    def _factors(self) -> tuple[int, ...]:
        return (*(1,) * (self._strokes.ndim - 2), self._factor, self._factor)

    def _covered(self) -> tuple[slice, ...]:
        return tuple(
            slice(c, c + n * f) for c, n, f in zip(self._corner, self._shown.shape, self._factors(), strict=True)
        )

    def _move(self, corner: tuple[int, ...], factor: int) -> None:
        self._take_paint()
        layer = self.layer
        if layer.brush_size != self._brush_size():
            self._brush = layer.brush_size * self._factor
        self._corner, self._factor = corner, factor
        sizes = [min(EDGE, -(-(n - c) // factor)) for n, c in zip(self._strokes.shape[-2:], corner[-2:], strict=True)]
        self._shown = np.zeros((*(1,) * (len(corner) - 2), *sizes), np.uint16)
        for index, cells in self._parts(self._strokes.painted()):
            paint = self._strokes[index]
            for axis in (-2, -1):
                paint = np.maximum.reduceat(paint, np.arange(0, paint.shape[axis], factor), axis=axis)
            self._shown[cells] = paint
        factors, mode = np.array(self._factors()), layer.mode
        linear = Labels(
            self._shown[..., :1, :1], **self._placement._replace(affine=np.eye(len(corner) + 1)).arguments()
        )
        layer.editable = False  # drops the undo history, which would write to the wrong place
        layer.data = self._shown.copy()
        layer.scale = self._placement.scale * factors
        layer.translate = linear.data_to_world(corner + (factors - 1) / 2)
        layer.editable, layer.mode = True, mode
        layer.brush_size = self._brush_size()

    def _brush_size(self) -> int:
        return max(round(self._brush / self._factor), 1)

    def _parts(self, boxes: Sequence[tuple[slice, ...]]) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
        """For each box that the window touches: the image pixels that both cover, and their window pixels."""
        parts, covered = [], self._covered()
        for box in boxes:
            index = common(box, covered)
            if all(s.stop > s.start for s in index):
                along = zip(index, self._corner, self._factors(), strict=True)
                parts.append((index, tuple(slice((s.start - c) // f, -(-(s.stop - c) // f)) for s, c, f in along)))
        return parts

    def _take_paint(self) -> None:
        now = np.asarray(self.layer.data)
        where = np.flatnonzero(now != self._shown)
        if np.count_nonzero(now.ravel()[where]) * self._factor**2 > _MOST_PAINT:
            self.layer.data = self._shown.copy()
            self._on_error(
                InputError("That covered too much of the image, and was taken back. A few strokes are enough.")
            )
            return
        changed = np.column_stack(np.unravel_index(where, now.shape))
        keys = (self._corner + changed * self._factors()) // self._strokes.patch
        boxes = [
            self._strokes.box(key)
            for key in set(map(tuple, keys[np.diff(keys, axis=0, prepend=-1).any(axis=1)].tolist()))
        ]
        for index, cells in self._parts(boxes):
            pixels: Any = (..., *np.ix_(*(np.arange(s.stop - s.start) // self._factor for s in index[-2:])))
            self._strokes[index] = np.where(
                (now[cells] != self._shown[cells])[pixels], now[cells][pixels], self._strokes[index]
            )
            self._shown[cells] = now[cells]
