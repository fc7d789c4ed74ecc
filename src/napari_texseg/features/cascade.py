"""Burt's Gaussian cascade in half octaves: level n > 0 has a variance of 2^(n - 1) cells."""

from functools import reduce
from math import log2

import numpy as np

from .filters import IDENTITY
from .planes import Planes

MAX_LEVEL = 16


def increment(level: int) -> np.ndarray:
    """The kernel from the level below to this one: a binomial, expanded and filled with zeros."""
    if level < 1:
        return IDENTITY
    taps = np.array([1, 2, 1]) / 4 if level > 2 and level % 2 else np.array([1, 4, 6, 4, 1]) / 16
    gap = 2 ** ((level - 1) // 2)
    weights = np.zeros((len(taps) - 1) * gap + 1)
    weights[::gap] = taps
    return weights


def window(level: int) -> np.ndarray:
    """The one kernel that equals the cascade from level 0."""
    return reduce(np.convolve, map(increment, range(level + 1)), IDENTITY)


def lag(planes: Planes) -> int:
    """How many levels Z stays behind, its cells being deeper than wide."""
    return round(min(2 * log2(max(planes.aspect * planes.step[0] / planes.step[2], 1)), 2 * MAX_LEVEL))


def descend(planes: Planes, start: int, stop: int) -> Planes:
    for level in range(start + 1, stop + 1):
        planes = planes.filtered([increment(level - lag(planes)), increment(level), increment(level)])
    return planes
