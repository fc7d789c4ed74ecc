"""A lazy result as napari sees it: true values for whoever asks, but only finished tiles while a layer is drawn."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from threading import Lock
from typing import Any, NoReturn

import numpy as np
from cachetools import LRUCache

from ..data.boxes import common, pyramid_shapes, relative, shape_of, tiles_touching
from ..data.image import GRID
from ..data.lazy import LazyArray
from ..engine.job import Job, Output
from ..engine.parallel import parallel
from ..errors import InputError
from ..features.planes import Planes

Index = tuple[slice, ...]  # along a layer's axes, without colour
Corner = tuple[int, ...]

CACHE_BYTES = 192 * 2**20
_SINGLE_LEVEL_EDGE = 2048
_DRAWING = ContextVar("drawing", default=False)
_pages: LRUCache = LRUCache(CACHE_BYTES, lambda page: page[0].nbytes)
_lock, _serial = Lock(), count()


@contextmanager
def drawing() -> Iterator[None]:
    token = _DRAWING.set(True)
    try:
        yield
    finally:
        _DRAWING.reset(token)


class TileCache:
    """The finished tiles of one job. A page is one tile's worth of pixels on one level, with the tiles that it has."""

    def __init__(self, job: Job, colour: Callable[[np.ndarray], np.ndarray] | None = None) -> None:
        """`colour` turns the bands into one RGB picture."""
        (output,), image = job.outputs, job.image
        self.job, self.colour, self._serial = job, colour, next(_serial)
        self.banded = bool(output.bands) and not colour
        self.dtype = np.dtype(np.uint8) if colour else output.dtype
        self.shape = (*(len(output.bands),) * self.banded, *image.label_shape)
        sizes = {"Z": 16, "Y": 256, "X": 256} if job.head.geometry.aspect else {"Y": 1024, "X": 1024}
        self.tile = (*(1,) * self.banded, *(sizes.get(axis, 1) for axis in image.label_axes))
        self.shapes = pyramid_shapes(self.shape) if max(self.shape[-2:]) > _SINGLE_LEVEL_EDGE else [self.shape]

    def has(self, corner: Corner, level: int) -> bool:
        with _lock:
            return corner in _pages.get(self._key(corner, level), (None, ()))[1]

    def fill(self, corner: Corner, finest: int) -> None:
        """Compute a tile, and put it on the pages of this level and all coarser ones."""
        box = self._box(corner, self.shape)
        values = self._computed(box)
        for level in range(finest, len(self.shapes)):
            key, (cells, picks) = self._key(corner, level), self._thinned(box, level)
            held = self._box(key[2], self.shapes[level])
            with _lock:
                page: tuple[np.ndarray, set[Corner]] = _pages.get(key) or (self._blank(held), set())
                page[0][relative(cells, held)] = values[picks]
                page[1].add(corner)
                _pages[key] = page

    def finished(self, level: int, index: Index) -> np.ndarray:
        """What is there; zeros for the rest. Asked for far more than a screen shows, it gives only zeros."""
        if np.prod(shape_of(index)[-2:], dtype=float) > 2**27:
            return np.broadcast_to(self.dtype.type(0), (*shape_of(index), *(3,) * bool(self.colour)))
        block = self._blank(index)
        for held in tiles_touching(index, self.shapes[level], self.tile):
            with _lock:
                page = _pages.get((self._serial, level, tuple(s.start for s in held)))
            if page:
                block[relative(common(held, index), index)] = page[0][relative(common(held, index), held)]
        return block

    def exact(self, level: int, index: Index) -> np.ndarray:
        block, factors = self._blank(index), self._factors(level)
        full = tuple(slice(s.start * f, (s.stop - 1) * f + 1) for s, f in zip(index, factors, strict=True))

        def fill(tile: Index) -> None:
            box = common(tile, full)
            box = (full[0], *box[1:]) if self.banded else box
            cells, picks = self._thinned(box, level)
            block[relative(cells, index)] = self._computed(box)[picks]

        tiles = tiles_touching(full, self.shape, self.tile)
        parallel(fill, [tile for tile in tiles if not self.banded or tile[0].start == full[0].start])
        return block

    def forget(self) -> None:
        with _lock:
            for key in [key for key in _pages if key[0] == self._serial]:
                del _pages[key]

    def _computed(self, index: Index) -> np.ndarray:
        job, image = self.job, self.job.image
        if self.banded:
            (output,) = job.outputs
            job = job.with_outputs(
                [output._replace(render=partial(_some_bands, output, index[0]), bands=output.bands[index[0]])]
            )
        spans = dict(zip(image.label_axes, index[self.banded :], strict=True))
        values = image.native(job(tuple(spans.get(axis, slice(0, 1)) for axis in GRID))[0])
        return self.colour(values) if self.colour else values

    def _factors(self, level: int) -> tuple[int, ...]:
        return (*(1,) * (len(self.shape) - 2), 2**level, 2**level)

    def _thinned(self, box: Index, level: int) -> tuple[Index, Index]:
        """A level keeps every n-th pixel: where those of a box go, and which they are."""
        along = list(zip(box, self._factors(level), strict=True))
        return tuple(slice(-(-s.start // f), -(-s.stop // f)) for s, f in along), tuple(
            slice(-s.start % f, None, f) for s, f in along
        )

    def _key(self, corner: Corner, level: int) -> tuple[int, int, Corner]:
        return (
            self._serial,
            level,
            tuple(c // f // t * t for c, f, t in zip(corner, self._factors(level), self.tile, strict=True)),
        )

    def _box(self, corner: Corner, shape: Sequence[int]) -> Index:
        return tuple(slice(c, min(c + t, n)) for c, t, n in zip(corner, self.tile, shape, strict=True))

    def _blank(self, index: Index) -> np.ndarray:
        return np.zeros((*shape_of(index), *(3,) * bool(self.colour)), self.dtype)


class _Huge(LazyArray):
    def __deepcopy__(self, memo: Any) -> NoReturn:
        raise InputError("This layer is computed as you look at it, so it cannot be duplicated. Export it instead.")


def as_arrays(current: Callable[[], TileCache]) -> list[LazyArray]:
    """A layer's data: one array for each level of whichever pages are current."""

    def read(level: int, index: Index) -> np.ndarray:
        pages = current()
        spans, colours = index[: len(pages.shape)], index[len(pages.shape) :]
        block = (pages.finished if _DRAWING.get() else pages.exact)(level, spans)
        return block[..., colours[0]] if colours else block

    first = current()
    return [
        (_Huge if len(first.shapes) > 1 else LazyArray)(
            (*shape, *(3,) * bool(first.colour)), first.dtype, partial(read, n)
        )
        for n, shape in enumerate(first.shapes)
    ]


def _some_bands(output: Output, bands: slice, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    if output.render is not Planes.at:
        return output.render(cells, centres)[bands]
    return cells.with_values(cells.values[bands]).at(centres)
