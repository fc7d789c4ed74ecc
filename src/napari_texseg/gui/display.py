"""Keeping a lazy layer filled: what is on screen is computed in the background, from the centre outwards."""

import time
from collections.abc import Callable
from threading import Thread
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ..engine.parallel import workers
from .layers import visible_box
from .tile_cache import Corner, Index, TileCache, as_arrays, drawing

_REFRESH_SECONDS = 0.4


class Display:
    """A layer over a TileCache. Its slider names the band and, with `follows_band`, its contrast suits that band."""

    def __init__(
        self,
        viewer: Any,
        kind: type[Layer],
        pages: TileCache,
        on_error: Callable[[Exception], None],
        follows_band: bool,
        **arguments: Any,
    ) -> None:
        self.viewer, self.pages, self._on_error, self._follows_band = viewer, pages, on_error, follows_band
        with drawing():
            self.layer = kind(self._data(), multiscale=len(pages.shapes) > 1, cache=False, **arguments)
        self._steer_napari()
        self._wanted: tuple[TileCache, Index, int] | None = None
        self._queue: list[tuple[TileCache, Corner, int]] = []
        self._threads: list[Thread] = []
        self._errors: list[Exception] = []
        self._arrived, self._outdated, self._refreshed = False, False, 0.0
        self._limits: dict[int, tuple[float, float]] = {}
        self._band: int | None = None

    @property
    def busy(self) -> bool:
        return bool(self._queue or self._threads or self._arrived or self._outdated)

    def show(self, pages: TileCache) -> None:
        """Change to another result of the same size. The layer's data is new at once; the screen follows."""
        self.pages.forget()
        alike = (pages.shape, pages.dtype) == (self.pages.shape, self.pages.dtype)
        self.pages, self._limits, self._band = pages, {}, None
        if not alike:
            with drawing():
                self.layer.data = self._data()
            self._steer_napari()
        self._outdated, self._refreshed = True, time.monotonic()

    def poll(self) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if self._errors:
            self._on_error(self._errors[0])
            self._errors.clear()
        view = visible_box(self.viewer, self.layer, self.pages.shape) if self.layer.visible else None
        wanted = view and (self.pages, view, self.layer.data_level)
        if wanted != self._wanted:
            self._wanted = wanted or None
            self._queue = self._missing(*wanted) if wanted else []
        while self._queue and len(self._threads) < workers():
            self._threads.append(Thread(target=self._work, name="texseg-display"))
            self._threads[-1].start()
        idle = not (self._queue or self._threads)
        if (self._arrived or self._outdated) and (idle or time.monotonic() - self._refreshed > _REFRESH_SECONDS):
            self._arrived = self._outdated = False
            self.layer.refresh(extent=False)
            self._refreshed = time.monotonic()
        if view and self.pages.banded:
            self._suit_band(view, idle)

    def stop(self) -> list[Thread]:
        """Returns the threads, which end with the tile that they are on."""
        self._queue, self._wanted = [], None
        self.pages.forget()
        return self._threads

    def _steer_napari(self) -> None:
        # Napari slices for the screen inside this context, and only then.
        self.layer.dask_optimized_slicing = self.layer._slicing_state.dask_optimized_slicing = drawing
        self.layer._level_materializer = None  # or it reads the coarsest level outside that context, and keeps it

    def _data(self) -> Any:
        arrays = as_arrays(lambda: self.pages)
        return arrays if len(arrays) > 1 else arrays[0]

    def _missing(self, pages: TileCache, view: Index, level: int) -> list[tuple[TileCache, Corner, int]]:
        """Every tile in view, the most central last. The workers skip those that are there already."""
        corners = np.stack(
            np.meshgrid(*(np.arange(s.start // t * t, s.stop, t) for s, t in zip(view, pages.tile, strict=True))), -1
        )
        corners = corners.reshape(-1, len(view))
        distances = np.sum((corners + np.divide(pages.tile, 2) - [(s.start + s.stop) / 2 for s in view]) ** 2, axis=1)
        return [(pages, tuple(corner), level) for corner in corners[np.argsort(-distances)].tolist()]

    def _work(self) -> None:
        while True:
            try:
                pages, corner, level = self._queue.pop()
            except IndexError:
                return
            try:
                if not pages.has(corner, level):
                    pages.fill(corner, max(level - 1, 0))
                    self._arrived = True
            except Exception as error:
                self._queue = []
                self._errors.append(error)

    def _suit_band(self, view: Index, idle: bool) -> None:
        band, layer = view[0].start, self.layer
        name = self.pages.job.outputs[0].bands[band]
        if layer.axis_labels[0] != name:
            layer.axis_labels = (name, *layer.axis_labels[1:])
        if not self._follows_band or band == self._band or not isinstance(layer, ImageLayer):
            return
        if band not in self._limits:
            factor = 2**layer.data_level
            index = (*view[:-2], *(slice(s.start // factor, -(-s.stop // factor)) for s in view[-2:]))
            values = self.pages.finished(layer.data_level, index)[..., ::8, ::8]
            values = values[np.isfinite(values) & (values != 0)]
            if not values.size or (not idle and len(self._queue) < 64):
                return
            low, high = np.percentile(values, [0.5, 99.5]).tolist()
            self._limits[band] = low, high if high > low else low + 1
        low, high = self._limits[band]
        layer.contrast_limits_range = 2 * low - high, 2 * high - low
        layer.contrast_limits, self._band = (low, high), band
