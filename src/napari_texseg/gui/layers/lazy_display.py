"""A lazy layer: true values for whoever reads it, but only finished tiles while napari draws it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer

from ...data.boxes import common, relative, shape_of
from ...data.lazy import LazyArray
from ...data.touch_ups import touched, touches
from ...engine.parallel import parallel, workers
from ..graph.executor import Request
from ..graph.results import Result
from . import private
from .editing import Dragging, save_as
from .tile_cache import Index, TileCache

if TYPE_CHECKING:
    from .result_layer import ResultLayer

_REFRESH_SECONDS = 0.4
_MOST_DRAWN = 2**28  # asked for far more than a screen shows, it gives only zeros
_DRAWING = ContextVar("drawing", default=False)


@contextmanager
def drawing() -> Iterator[None]:
    token = _DRAWING.set(True)
    try:
        yield
    finally:
        _DRAWING.reset(token)


class _Level(LazyArray):
    write: Callable[[Index, np.ndarray], None]

    def __setitem__(self, index: Any, values: Any) -> None:
        """Napari paints with slices, or with an array of positions for each axis."""
        index = (*(index if isinstance(index, tuple) else (index,)), *[slice(None)] * self.ndim)[: self.ndim]
        along = [np.arange(n)[i] for n, i in zip(self.shape, index, strict=True)]
        box = tuple(slice(int(np.min(own)), int(np.max(own)) + 1) for own in along)
        block = self[box].copy()
        within = zip(index, along, box, strict=True)
        block[tuple(slice(None, None, i.step) if isinstance(i, slice) else own - s.start for i, own, s in within)] = (
            values
        )
        self.write(box, block)


class LazyDisplay:
    """What is on screen is computed in the background, from the centre outwards."""

    def __init__(self, owner: "ResultLayer", result: Result, kind: type[Layer], **looks: Any) -> None:
        self._owner, self._tiles, self._rgb = owner, TileCache(result.job, owner.layout), looks.get("rgb", False)
        self.banded = bool(self._tiles.output.bands) and not self._rgb
        self.problem: Exception | None = None
        self._asked: Any = None
        self._drawn, self._drawn_at = 0, 0.0
        self._suited: int | None = None  # the band that the contrast suits
        self.shows_older = self.was_edited = False
        self._executor, self._viewer = owner.context.flow.graph.executor, owner.context.viewer
        with drawing():
            self.layer = kind(self._data(), multiscale=self._tiles.levels > 1, cache=False, **looks)
        self.dragging = Dragging(self.layer)
        private.draw_within(self.layer, drawing)
        save_as(self.layer, lambda: (self._level(0), {}))

    @property
    def busy(self) -> bool:
        return self._filling or self._drawn != self._tiles.filled

    def show(self, result: Result) -> bool:
        """False if it takes another layer. The layer's values are new at once; the screen follows."""
        tiles, earlier = TileCache(result.job, self._owner.layout), self._tiles
        if result.whole is not None or (tiles.levels > 1, tiles.axes) != (earlier.levels > 1, earlier.axes):
            return False
        self.close()
        self._tiles, self.problem, self._suited, self.shows_older = tiles, None, None, True
        if len({(one.shape, one.output.dtype, len(one.output.bands)) for one in (tiles, earlier)}) > 1:
            with drawing():
                self.layer.data = self._data()
            private.draw_within(self.layer, drawing)
        self._drawn, self._drawn_at = -1, time.monotonic()
        return True

    def take_paint(self) -> None:
        """Paint goes straight to the touch-ups."""

    def redraw(self) -> None:
        self._drawn, self._drawn_at = self._tiles.filled, time.monotonic()
        self.layer.refresh(extent=False)

    def follow_view(self) -> None:
        tiles, viewer = self._tiles, self._viewer
        view = (
            self._owner.grid.visible(viewer) if self.layer.visible and self._owner.grid.shape == tiles.shape else None
        )
        self._ask(view)
        if self._drawn != tiles.filled and (not self._filling or time.monotonic() - self._drawn_at > _REFRESH_SECONDS):
            self.redraw()
            self.shows_older = False
        if view and self.banded:
            self._suit_band()

    def close(self) -> None:
        self._executor.cancel(self)
        self._tiles.forget()
        self._asked = None

    def sample(self) -> np.ndarray:
        """Some of the values that are on screen."""
        view, level = self._owner.grid.visible(self._viewer), self.layer.data_level
        values = self._tiles.finished(self._bands, level, self._tiles.thinned(view, level)[0]) if view else np.zeros(1)
        return values.ravel()[::61]

    @property
    def _filling(self) -> bool:
        return self._executor.key(self) is not None

    @property
    def _bands(self) -> range:
        if not self.banded:
            return range(max(len(self._tiles.output.bands), 1))
        band = int(np.clip(round(self._viewer.dims.point[-self.layer.ndim]), 0, len(self._tiles.output.bands) - 1))
        return range(band, band + 1)

    def _ask(self, view: Index | None) -> None:
        tiles, bands, level = self._tiles, self._bands, self.layer.data_level
        reach = view and [(s.start // t, (s.stop - 1) // t) for s, t in zip(view, tiles.tile, strict=True)]
        if (key := (reach, bands, level)) == self._asked:
            return
        self._asked, fill = key, partial(tiles.fill, bands, max(level - 1, 0))
        self._executor.cancel(self)
        if view:
            request = Request(key, lambda: parallel(fill, list(tiles.missing(bands, view, level))), self._ended)
            self._executor.submit(self, request)

    def _ended(self, answer: Future) -> None:
        if isinstance(error := answer.exception(), Exception) and not self.problem:
            self.problem = error
            self._owner.context.on_error(error)

    def _data(self) -> Any:
        levels = [self._level(level) for level in range(self._tiles.levels)]
        return levels if len(levels) > 1 else levels[0]

    def _level(self, level: int) -> LazyArray:
        tiles, grid = self._tiles, self._owner.grid
        before, after = (len(tiles.output.bands),) * self.banded, (3,) * self._rgb
        kept = [len(before) + n for n, axis in enumerate(grid.layer_axes) if axis != "C"]

        def read(at: Index) -> np.ndarray:
            span = at[0] if self.banded else at[-1] if self._rgb else slice(0, 1)
            bands, index = range(span.start, span.stop), tuple(at[n] for n in kept)
            block = (self._drawn_block if _DRAWING.get() else self._true_block)(bands, level, index)
            return (np.moveaxis(block, 0, -1) if self._rgb else block).reshape(shape_of(at))

        array = _Level((*before, *grid.in_layer(tiles.level_shape(level), 1), *after), tiles.output.dtype, read)
        array.write = lambda at, block: self._touch_up(tuple(at[n] for n in kept), block)
        return array

    def _drawn_block(self, bands: range, level: int, index: Index) -> np.ndarray:
        tiles = self._tiles
        if prod(shape_of(index)) > _MOST_DRAWN or len(index) != len(tiles.shape):
            return np.broadcast_to(tiles.output.dtype.type(0), (len(bands), *shape_of(index)))
        block = tiles.finished(range(3), level, index)[bands] if self._rgb else tiles.finished(bands, level, index)
        paint = self._owner.shown_touch_ups if tiles.output.classes else None
        for box in paint.painted() if paint else ():
            cells, picks = tiles.thinned(box, level)
            if paint and min(shape_of(shared := common(cells, index))) > 0:
                part = block[0][relative(shared, index)]
                part[...] = touched(part, paint[box][picks][relative(shared, cells)])
        return block

    def _true_block(self, bands: range, level: int, index: Index) -> np.ndarray:
        array = self._owner.array()
        along = zip(index, self._tiles.factors(level), strict=True)
        picks = tuple(slice(s.start * f, (s.stop - 1) * f + 1, f) for s, f in along)
        part = array[bands.start : bands.stop, *picks] if self._tiles.output.bands else array[picks][None]
        return part.compute(num_workers=workers())

    def _touch_up(self, index: Index, edited: np.ndarray) -> None:
        owner, layout = self._owner, self._tiles.layout
        original = layout.native(self._tiles.job(layout.label_box(index))[0])
        edited, stroke = edited.reshape(original.shape), (self, self.dragging.count) if self.dragging.now else None
        changed = edited != touched(original, owner.shown_touch_ups[index])
        owner.retouch(index, changed, touches(edited, original), stroke)

    def _suit_band(self) -> None:
        """The slider names the band and, for features, the contrast suits it."""
        layer, band = self.layer, self._bands.start
        name = self._owner.band_name(band)
        if layer.axis_labels[0] != name:
            layer.axis_labels = (name, *layer.axis_labels[1:])
        if self._suited == band or self._tiles.output.name == "probabilities" or isinstance(layer, Labels):
            return
        if self._drawn == self._tiles.filled > 0 and (not self._filling or self._drawn >= 8):
            values = self.sample()
            if (values := values[np.isfinite(values) & (values != 0)]).size:
                low, high = np.percentile(values, [0.5, 99.5]).tolist()
                high = high if high > low else low + 1
                layer.contrast_limits_range = 2 * low - high, 2 * high - low
                layer.contrast_limits = low, high
            self._suited = band
