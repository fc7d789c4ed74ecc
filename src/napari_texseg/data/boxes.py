"""Boxes: one slice along each of position, time, Z, Y and X."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from .image import Box, Image

_SMALLEST_LEVEL = 1024


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n) for n in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(s.stop - s.start for s in box)


def relative(box: Box, outer: Box) -> Box:
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))


def common(first: Box, second: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def grown(box: Box, margins: Sequence[int], shape: Sequence[int]) -> Box:
    return tuple(slice(max(s.start - m, 0), min(s.stop + m, n)) for s, m, n in zip(box, margins, shape, strict=True))


def tiles(shape: Sequence[int], tile: Sequence[int]) -> list[Box]:
    return tiles_touching(whole(shape), shape, tile)


def tiles_touching(box: Box, shape: Sequence[int], tile: Sequence[int]) -> list[Box]:
    along = zip(box, shape, tile, strict=True)
    return list(product(*([slice(c, min(c + t, n)) for c in range(s.start // t * t, s.stop, t)] for s, n, t in along)))


def spread_tiles(shape: Sequence[int], tile: Sequence[int], count: int) -> list[Box]:
    """At most `count` tiles from all over an image, without listing the others."""
    across = [-(-n // t) for n, t in zip(shape, tile, strict=True)]
    if prod(across) <= count:
        return tiles(shape, tile)
    # Steps by square roots of primes never line up with rows or columns, and leave no large gaps.
    fractions = (0.5 + np.outer(np.arange(count), np.sqrt([11, 7, 5, 3, 2]))) % 1
    corners = np.unique((fractions * across).astype(int), axis=0) * tile
    return [
        tuple(slice(int(c), int(min(c + t, n))) for c, t, n in zip(row, tile, shape, strict=True)) for row in corners
    ]


def pyramid_shapes(shape: Sequence[int]) -> list[tuple[int, ...]]:
    """The shape, and its last two axes halved until they fit a small screen."""
    shapes = [tuple(shape)]
    while max(shapes[-1][-2:]) > _SMALLEST_LEVEL:
        shapes.append((*shape[:-2], *((n + 1) // 2 for n in shapes[-1][-2:])))
    return shapes


def sample_boxes(within: Box) -> list[Box]:
    """Small ones from all over a box."""
    corner = tuple(slice(-span.start, 0) for span in within)
    return [relative(box, corner) for box in spread_tiles(shape_of(within), (1, 1, 1, 256, 256), 20)]


def sample_pixels(image: Image, within: Box | None = None, level: int = 0) -> list[np.ndarray]:
    return [image.read(box, level) for box in sample_boxes(within or whole(image.grid(level)))]


def frame_of(image: Image, pixel: Sequence[int], level: int = 0) -> Box:
    """What was recorded with one exposure: a calibrated volume, or else one plane."""
    own = 2 if image.spacing[0] else 3
    return (*(slice(n, n + 1) for n in pixel[:own]), *whole(image.grid(level)[own:]))


def frames_in(image: Image, box: Box, level: int) -> list[tuple[Box, Box]]:
    """Each frame that a box touches, and its part of the box."""
    grid = image.grid(level)
    frames = tiles_touching(box, grid, shape_of(frame_of(image, (0, 0, 0), level)))
    return [(frame, relative(common(frame, box), box)) for frame in frames]
