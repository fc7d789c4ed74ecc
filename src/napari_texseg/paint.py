"""Finding the windows that have paint on them."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import product
from typing import NamedTuple

import numpy as np

from .boxes import relative, shape_of, spread, tiles
from .classes import MAX_CLASSES, checked_ids
from .errors import InputError
from .image import GRID, Box, Image
from .strokes import SparseLabels
from .tiling import parallel
from .view import View
from .windows import Stack

MAX_WINDOWS = 256
_SCAN_EDGE = 4096


class Window(NamedTuple):
    source: int  # which image
    view: View
    labels: Image
    box: Box
    ids: tuple[int, ...]
    digest: bytes  # of the paint

    def cells(self, stack: Stack) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The painted cells of the window's stack that hold data: flat index, id, and number of painted pixels."""
        block = checked_ids(self.labels.read(self.box))[0, 0, 0]
        where = np.flatnonzero(block != 0)
        along = zip(
            np.unravel_index(where, block.shape), self.box[2:], self.view.scale[2:], stack.planes.step, strict=True
        )
        places = [((pixel + span.start + 0.5) / (scale * step)).astype(int) for pixel, span, scale, step in along]
        cells = np.ravel_multi_index(
            [p - o for p, o in zip(places, stack.origin, strict=True)], stack.valid.shape, "clip"
        )
        pairs = cells * len(self.ids) + np.searchsorted(self.ids, block.ravel()[where])
        pairs, counts = np.unique(pairs[stack.valid.ravel()[cells]], return_counts=True)
        return pairs // len(self.ids), np.array(self.ids)[pairs % len(self.ids)], counts.astype(float)


def painted_windows(source: int, view: View, labels: Image, shape: Sequence[int]) -> list[Window]:
    def scan(outer: Box) -> list[Window]:
        block = checked_ids(labels.read(outer))[0]
        windows = []
        for inner in tiles(shape_of(outer), shape) if block.any() else []:
            where = np.flatnonzero(block[inner] != 0)
            if len(where):
                ids = block[inner].ravel()[where]
                box = relative(inner, tuple(slice(-s.start, None) for s in outer))
                digest = blake2b(where[:: len(where) // 50_000 + 1].tobytes() + ids.tobytes()).digest()
                windows.append(Window(source, view, labels, box, tuple(np.unique(ids).tolist()), digest))
        return windows

    return [window for found in parallel(scan, _regions(labels, shape)) for window in found]


def _regions(labels: Image, shape: Sequence[int]) -> list[Box]:
    """Boxes of whole windows, outside which there is no paint."""
    grid, array = labels.grid(), labels.arrays[0]
    if not isinstance(array, SparseLabels):
        return tiles(grid, (*shape[:3], *(n * max(_SCAN_EDGE // shape[2] // n, 1) for n in shape[3:])))
    corners: set[tuple[int, ...]] = set()
    for index in array.painted():
        spans = [index[labels.roles.index(axis)] if axis in labels.roles else slice(0, 1) for axis in GRID]
        corners.update(product(*(range(s.start // n * n, s.stop, n) for s, n in zip(spans, shape, strict=True))))
    return [tuple(slice(c, min(c + n, g)) for c, n, g in zip(at, shape, grid, strict=True)) for at in sorted(corners)]


def class_ids(windows: Sequence[Window]) -> list[int]:
    ids = sorted({i for window in windows for i in window.ids})
    if not ids:
        raise InputError("There are no strokes: every label is 0. Paint at least two classes.")
    if len(ids) == 1:
        raise InputError(
            f"Only one class is painted (label {ids[0]}). Paint a second one, such as the background; "
            "0 means not painted."
        )
    if len(ids) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(ids)} classes, past the limit of {MAX_CLASSES}. "
            "Give all objects of one kind the same label."
        )
    return ids


def capped(windows: Sequence[Window], ids: Sequence[int]) -> list[Window]:
    """All windows or, of very many, a spread for each class."""
    if len(windows) <= MAX_WINDOWS:
        return list(windows)
    holders = ([n for n, window in enumerate(windows) if i in window.ids] for i in ids)
    return [windows[n] for n in sorted({n for own in holders for n in spread(own, max(MAX_WINDOWS // len(ids), 2))})]
