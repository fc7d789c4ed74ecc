"""Painting on an image of any size: a small Labels layer follows the view, and sparse labels keep every stroke."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Labels

from ...data.boxes import common, shape_of
from ...data.lazy import LazyArray
from ...data.sparse_labels import SparseLabels
from ...data.touch_ups import ERASED
from ...errors import InputError
from .editing import save_as, swap_data
from .geometry import Grid, Placement
from .paint_layer import PaintLayer

EDGE = 2048
_MOST_PAINT = 2**26  # image pixels in one go
_THINNEST_BRUSH = 5  # window pixels
_COARSEST = 128  # image pixels in a window pixel; one patch of SparseLabels


class StrokeWindow(PaintLayer):
    """It spans the two axes on screen. Zoomed out, a window pixel covers several of the image's."""

    def __init__(self, viewer: Any, grid: Grid, dtype: Any, **looks: Any) -> None:
        self.viewer, self.grid, self.strokes, self._brush = viewer, grid, SparseLabels(grid.shape), 10
        ones = (1,) * len(grid.shape)
        self._shown, self._corner, self._factors = np.zeros(ones, dtype), (0,) * len(ones), ones
        super().__init__(Labels(self._for_layer(), **grid.placement()._asdict(), **looks), grid)
        save_as(self.layer, self._whole)

    @property
    def brush_size(self) -> int:
        is_as_set = self.layer.brush_size == self._window_brush()
        return self._brush if is_as_set else int(self.layer.brush_size * max(self._factors))

    @brush_size.setter
    def brush_size(self, size: int) -> None:
        self._brush = size
        self.layer.brush_size = self._window_brush()

    def follow_view(self) -> None:
        view, axes = self.grid.visible(self.viewer), self.grid.displayed(self.viewer)
        if view is None or self.dragging.now or len(axes) != 2:
            return
        factor, longest, own = 1, max(shape_of(view)), max(self._factors)
        while factor < _COARSEST and longest > (EDGE - 128) * factor:
            factor *= 2
        if common(view, self._covered()) == view and factor <= own <= 2 * factor - (factor == 1):
            return
        corner, factors, sizes = [s.start for s in view], [1] * len(view), [1] * len(view)
        for axis in axes:
            seen, size, span = view[axis], self.strokes.shape[axis], EDGE * factor
            start = max(min((seen.start + seen.stop - span) // 2, size - span + factor - 1), 0) // factor * factor
            corner[axis], factors[axis], sizes[axis] = start, factor, min(EDGE, -(-(size - start) // factor))
        if (tuple(corner), tuple(factors), tuple(sizes)) != (self._corner, self._factors, self._shown.shape):
            self._record_paint()
            self._show(tuple(corner), tuple(factors), tuple(sizes))

    def place(self, grid: Grid, earlier: Placement | None = None) -> None:
        self.grid = grid
        grid.placement(self._corner, self._factors).move(self.layer)

    def _put(self, labels: SparseLabels) -> bool:
        self.strokes = labels
        self._show(self._corner, self._factors, self._shown.shape)
        return True

    def _record_paint(self) -> None:
        if self.on_stroke:
            self.on_stroke()

    def _taken(self) -> SparseLabels | None:
        now = np.reshape(self.layer.data, self._shown.shape)
        where = np.flatnonzero(now != self._shown)
        if not len(where):
            return None
        if np.count_nonzero(now.ravel()[where]) * np.prod(self._factors, dtype=float) > _MOST_PAINT:
            swap_data(self.layer, self._for_layer())
            raise InputError("That covered too much of the image, and was taken back. A few strokes are enough.")
        keys = (
            self._corner + np.column_stack(np.unravel_index(where, now.shape)) * self._factors
        ) // self.strokes.patch
        firsts = keys[np.diff(keys, axis=0, prepend=-1).any(axis=1)]
        spread = np.array(list(np.ndindex(*np.maximum(np.floor_divide(self._factors, self.strokes.patch), 1))))
        boxes = [
            self.strokes.box(key) for key in set(map(tuple, (firsts[:, None] + spread).reshape(-1, now.ndim).tolist()))
        ]
        self.strokes = self.strokes.copy()  # the study holds the earlier ones
        for index, cells, picks in self._parts(boxes):
            changed, pixels = now[cells] != self._shown[cells], np.ix_(*picks)
            self.strokes[index] = np.where(changed[pixels], now[cells][pixels], self.strokes[index])
        self._shown.flat[where] = now.flat[where]
        return self.strokes

    def _covered(self) -> tuple[slice, ...]:
        along = zip(self._corner, self._shown.shape, self._factors, strict=True)
        return tuple(slice(c, c + n * f) for c, n, f in along)

    def _show(self, corner: tuple[int, ...], factors: tuple[int, ...], sizes: tuple[int, ...]) -> None:
        brush_size = self.brush_size
        self._corner, self._factors, self._shown = corner, factors, np.zeros(sizes, self._shown.dtype)
        for index, cells, picks in self._parts(self.strokes.painted()):
            paint = self.strokes[index] % np.uint32(ERASED)
            for axis, pick in enumerate(picks):
                paint = np.maximum.reduceat(paint, np.flatnonzero(np.diff(pick, prepend=-1)), axis)
            self._shown[cells] = np.maximum(self._shown[cells], paint)
        swap_data(self.layer, self._for_layer())
        self.place(self.grid)
        self.brush_size = brush_size

    def _for_layer(self) -> np.ndarray:
        return self._shown.reshape(self.grid.in_layer(self._shown.shape, 1)).copy()

    def _window_brush(self) -> int:
        """Zoomed far out, a stroke must still be wide enough to see."""
        return max(round(self._brush / max(self._factors)), min(self._brush, _THINNEST_BRUSH))

    def _parts(self, boxes: Sequence[tuple[slice, ...]]) -> list[tuple[Any, Any, list[np.ndarray]]]:
        """For each box that the window touches: the pixels that both cover, their window pixels, and which is whose."""
        parts, covered = [], self._covered()
        for index in (common(box, covered) for box in boxes):
            if min(shape_of(index)) > 0:
                along = zip(index, self._corner, self._factors, strict=True)
                picks = [(np.arange(s.start, s.stop) - c) // f for s, c, f in along]
                parts.append((index, tuple(slice(p[0], p[-1] + 1) for p in picks), [p - p[0] for p in picks]))
        return parts

    def _whole(self) -> tuple[LazyArray, dict[str, Any]]:
        self._record_paint()
        strokes = self.strokes
        whole = LazyArray(strokes.shape, strokes.dtype, lambda at: strokes[at] % np.uint32(ERASED))
        return whole, self.grid.placement()._asdict()
