"""Finding the windows that have paint on them."""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from math import prod
from typing import NamedTuple

import numpy as np

from ..data.boxes import common, relative, tiles, tiles_touching
from ..data.classes import MAX_CLASSES, checked_ids
from ..data.image import GRID, Box, Image
from ..data.resampling import ResampledImage
from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from .parallel import parallel
from .windows import WindowFeatures

MAX_WINDOWS = 256
_SCAN_EDGE = 4096
_MOST_PIXELS, _MOST_FRINGES = 5000, 6
_PARTS = 16  # along each edge of a window; paint is bounded by whole parts, so that a dab seldom moves the bounds


class PaintedWindow(NamedTuple):
    source: int  # which image
    view: ResampledImage
    labels: Image
    box: Box
    painted: Box  # the part of it that holds the paint, generously rounded
    ids: tuple[int, ...]
    digest: bytes  # of the paint

    @property
    def corner(self) -> tuple[int, ...]:
        return self.source, *(span.start for span in self.box)

    def cells(
        self, features: WindowFeatures, step: Sequence[int], most: int | None = _MOST_PIXELS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The painted cells of this size that hold data: index within the features, id, and share that is painted.

        Of a class with more than about `most` pixels here, it takes a sample.
        """
        block = checked_ids(self.labels.read(self.painted))[0, 0, 0]
        finer = np.floor_divide(features.planes.step, step)
        shape, corner = -(-np.array(features.planes.extent) // step), [span.start for span in self.painted[2:]]
        area = max(prod(self.view.scale[3:]) * prod(step[1:]), 1)

        def of_class(own: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            where = np.flatnonzero(block == own)
            gap = len(where) // most | 1 if most else 1  # odd, so that the sample is no grid
            pixels = np.column_stack(np.unravel_index(where[::gap], block.shape)) + corner
            cells = ((pixels + 0.5) / np.multiply(self.view.scale[2:], step)).astype(int) - features.origin * finer
            cells = np.clip(cells, 0, shape - 1)
            cells = cells[features.valid[tuple((cells // finer).T)]]
            flat, counts = np.unique(np.ravel_multi_index(tuple(cells.T), shape), return_counts=True)
            shares = np.minimum(counts * gap / area, 1)
            return np.column_stack(np.unravel_index(flat, shape)), np.full(len(flat), own), shares

        cells, ids, shares = map(np.concatenate, zip(*map(of_class, self.ids), strict=True))
        return cells, ids, shares


def painted_windows(source: int, view: ResampledImage, labels: Image, shape: Sequence[int]) -> list[PaintedWindow]:
    grid = labels.grid()

    def scan(region: Box) -> list[PaintedWindow]:
        block, windows = checked_ids(labels.read(region))[0], []
        for box in tiles_touching(region, grid, shape) if block.any() else []:
            part = block[relative(common(box, region), region)]
            if len(where := np.flatnonzero(part != 0)):
                ids = part.ravel()[where]
                digest = blake2b(repr(common(box, region)).encode() + where.tobytes() + ids.tobytes()).digest()
                painted = _bounds(np.unravel_index(where, part.shape), common(box, region), box)
                windows.append(
                    PaintedWindow(source, view, labels, box, painted, tuple(np.unique(ids).tolist()), digest)
                )
        return windows

    if isinstance(labels.arrays[0], SparseLabels):
        return [window for region in _painted_regions(labels, shape) for window in scan(region)]
    regions = tiles(grid, (*shape[:3], *(n * max(_SCAN_EDGE // shape[2] // n, 1) for n in shape[3:])))
    return [window for found in parallel(scan, regions) for window in found]


def _bounds(paint: Sequence[np.ndarray], within: Box, window: Box) -> Box:
    bounds = []
    for index, own, span in zip(paint, within, window, strict=True):
        part, offset = -(-(span.stop - span.start) // _PARTS), own.start - span.start
        first, last = (int(offset + end) // part * part + span.start for end in (index.min(), index.max()))
        bounds.append(slice(first, min(last + part, span.stop)))
    return tuple(bounds)


def _painted_regions(labels: Image, shape: Sequence[int]) -> list[Box]:
    """Of each window that has patches of sparse labels, the part that they cover."""
    parts: dict[tuple[int, ...], list[Box]] = {}
    roles, grid = labels.roles, labels.grid()
    for index in labels.arrays[0].painted():
        patch = tuple(index[roles.index(axis)] if axis in roles else slice(0, 1) for axis in GRID)
        for window in tiles_touching(patch, grid, shape):
            parts.setdefault(tuple(s.start for s in window), []).append(common(patch, window))
    return [
        tuple(
            slice(min(s.start for s in spans), max(s.stop for s in spans)) for spans in zip(*parts[corner], strict=True)
        )
        for corner in sorted(parts)
    ]


class OneClassError(InputError):
    pass


def class_ids(windows: Sequence[PaintedWindow]) -> list[int]:
    ids = sorted({i for window in windows for i in window.ids})
    if not ids:
        raise InputError("There are no strokes: every label is 0. Paint at least two classes.")
    if len(ids) == 1:
        raise OneClassError(
            f"Only one class is painted (label {ids[0]}). Paint a second one, such as the background; "
            '0 means not painted. In a full mask, make 0 a class with --unpainted none or unpainted="none".'
        )
    if len(ids) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(ids)} classes, past the limit of {MAX_CLASSES}. "
            "Give all objects of one kind the same label."
        )
    if len(ids) > _MOST_FRINGES and len(fringes := _fringes(windows, ids)) > max(_MOST_FRINGES, len(ids) // 2):
        raise InputError(
            f"The labels hold {len(ids)} values, and {len(fringes)} of them only line the edges of others, as from a "
            "soft brush, resizing or JPEG. Paint with a hard brush, and save as PNG or TIFF at the image's size."
        )
    return ids


def _fringes(windows: Sequence[PaintedWindow], ids: Sequence[int]) -> list[int]:
    """The ids nearly all of whose pixels touch another id."""
    touching, totals = np.zeros((2, len(ids) + 1))
    for number in steady_sample(windows, 8):
        block = np.searchsorted([0, *ids], checked_ids(windows[number].labels.read(windows[number].painted)))
        padded = np.pad(block, [(0, 0)] * (block.ndim - 2) + [(1, 1)] * 2)
        around = (padded[..., 2:, 1:-1], padded[..., :-2, 1:-1], padded[..., 1:-1, 2:], padded[..., 1:-1, :-2])
        touches = np.any([(other != block) & (other != 0) for other in around], axis=0)
        touching += np.bincount(block[touches], minlength=len(totals))
        totals += np.bincount(block.ravel(), minlength=len(totals))
    return [i for i, part, total in zip(ids, touching[1:], totals[1:], strict=True) if part > 0.9 * total]


def steady_sample(windows: Sequence[PaintedWindow], count: int) -> list[int]:
    """The numbers of a few windows, from each image in turn. New paint seldom changes which, so caches stay warm."""
    turns: Counter[int] = Counter()
    ranked: list[tuple[int, int, int]] = []
    for number in sorted(range(len(windows)), key=lambda n: blake2b(repr(windows[n].corner).encode()).digest()):
        turns[windows[number].source] += 1
        ranked.append((turns[windows[number].source], len(ranked), number))
    return [number for *_, number in sorted(ranked)[:count]]


def capped(windows: Sequence[PaintedWindow], ids: Sequence[int], most: int = MAX_WINDOWS) -> list[PaintedWindow]:
    """All windows or, of very many, a spread for each class."""
    if len(windows) <= most:
        return list(windows)
    holders = ([window for window in windows if i in window.ids] for i in ids)
    kept = {own[n].corner for own in holders for n in steady_sample(own, max(most // len(ids), 2))}
    return [window for window in windows if window.corner in kept]
