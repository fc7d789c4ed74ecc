"""The finished tiles of a lazy result. They serve drawing only."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from threading import Lock

import numpy as np
from cachetools import LRUCache

from ...data.boxes import common, relative, shape_of, tiles_touching
from ...data.image import Image
from ...engine.job import Job, Output
from ...features.planes import Planes

Index = tuple[slice, ...]  # along the labels' axes

CACHE_BYTES = 192 * 2**20
_SINGLE_LEVEL_EDGE, _SMALLEST_LEVEL = 4096, 1024
_pages: LRUCache = LRUCache(CACHE_BYTES, lambda page: page[0].nbytes)
_lock, _serial = Lock(), count()


class TileCache:
    """A page is one tile's worth of pixels of some bands on one level, with the tiles that it has so far."""

    def __init__(self, job: Job, layout: Image) -> None:
        (self.output,), self.layout, self.axes, self.shape = job.outputs, layout, layout.axes, layout.shape
        self.job, self.filled, self._serial = job, 0, next(_serial)
        sizes = {"Z": 16, "Y": 256, "X": 256} if job.head.geometry.aspect else {"Y": 1024, "X": 1024}
        self.tile = tuple(sizes.get(axis, 1) for axis in self.axes)
        longest = max(job.image.grid()[-2:])
        single = _SINGLE_LEVEL_EDGE // (1 if self.output.classes else 2)  # only these can be painted
        self.levels = 1 + (int(np.ceil(np.log2(longest / _SMALLEST_LEVEL))) if longest > single else 0)

    def level_shape(self, level: int) -> tuple[int, ...]:
        return tuple(-(-n // f) for n, f in zip(self.shape, self.factors(level), strict=True))

    def factors(self, level: int) -> tuple[int, ...]:
        return tuple(2**level if axis in "YX" else 1 for axis in self.axes)

    def missing(self, bands: range, view: Index, level: int) -> Iterator[Index]:
        """From the centre outwards."""
        centre = [s.start + s.stop for s in view]

        def distance(box: Index) -> int:
            return sum((s.start + s.stop - c) ** 2 for s, c in zip(box, centre, strict=True))

        for box in sorted(tiles_touching(view, self.shape, self.tile), key=distance):
            with _lock:
                there = _corner(box) in _pages.get(self._key(bands, box, level), (None, ()))[1]
            if not there:
                yield box

    def fill(self, bands: range, finest: int, box: Index) -> None:
        """Compute a tile, and put it on the pages of this level and all coarser ones."""
        values = self._computed(bands, box)
        for level in range(finest, self.levels):
            key, (cells, picks) = self._key(bands, box, level), self.thinned(box, level)
            (held,) = tiles_touching(tuple(slice(c, c + 1) for c in key[-1]), self.level_shape(level), self.tile)
            with _lock:
                page: tuple[np.ndarray, set[tuple[int, ...]]] = _pages.get(key) or (self._blank(bands, held), set())
                page[0][:, *relative(cells, held)] = values[:, *picks]
                page[1].add(_corner(box))
                _pages[key] = page
        self.filled += 1

    def finished(self, bands: range, level: int, index: Index) -> np.ndarray:
        """Bands first. Zeros stand for what is missing."""
        block = self._blank(bands, index)
        for held in tiles_touching(index, self.level_shape(level), self.tile):
            with _lock:
                page = _pages.get((self._serial, bands, level, _corner(held)))
            if page:
                block[:, *relative(common(held, index), index)] = page[0][:, *relative(common(held, index), held)]
        return block

    def forget(self) -> None:
        with _lock:
            for key in [key for key in _pages if key[0] == self._serial]:
                del _pages[key]

    def thinned(self, box: Index, level: int) -> tuple[Index, Index]:
        """A level keeps every n-th pixel: where those of a box go, and which they are."""
        along = list(zip(box, self.factors(level), strict=True))
        cells = tuple(slice(-(-s.start // f), -(-s.stop // f)) for s, f in along)
        return cells, tuple(slice(-s.start % f, None, f) for s, f in along)

    def _computed(self, bands: range, box: Index) -> np.ndarray:
        job, image, output = self.job, self.layout, self.output
        if len(bands) < len(output.bands):
            some = slice(bands.start, bands.stop)
            job = job.with_outputs(
                [output._replace(render=partial(_some_bands, output, some), bands=output.bands[some])]
            )
        values = image.native(job(image.label_box(box))[0])
        return values if output.bands else values[None]

    def _key(self, bands: range, box: Index, level: int) -> tuple[int, range, int, tuple[int, ...]]:
        along = zip(box, self.factors(level), self.tile, strict=True)
        return self._serial, bands, level, tuple(s.start // f // t * t for s, f, t in along)

    def _blank(self, bands: range, index: Index) -> np.ndarray:
        return np.zeros((len(bands), *shape_of(index)), self.output.dtype)


def _corner(box: Index) -> tuple[int, ...]:
    return tuple(span.start for span in box)


def _some_bands(output: Output, bands: slice, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    if output.render is not Planes.at:
        return output.render(cells, centres)[bands]
    return cells.with_values(cells.values[bands]).at(centres)
