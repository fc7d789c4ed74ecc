"""Boxes: one slice along each of position, time, Z, Y and X."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import prod
from typing import TypeVar

import numpy as np

from .image import Box, Image

Item = TypeVar("Item")


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n) for n in shape)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(s.stop - s.start for s in box)


def relative(box: Box, outer: Box) -> Box:
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))


def cuts(size: int, step: int) -> list[int]:
    return [*range(0, size, step), size]


def tiles(shape: Sequence[int], tile: Sequence[int]) -> list[Box]:
    return list(product(*([slice(*ends) for ends in pairwise(cuts(n, t))] for n, t in zip(shape, tile, strict=True))))


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly from first to last."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int))]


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


def sample_pixels(image: Image, count: int = 24) -> list[np.ndarray]:
    """Small blocks from all over an image."""
    return [image.read(box) for box in spread_tiles(image.grid(), (1, 1, 1, 256, 256), count)]
