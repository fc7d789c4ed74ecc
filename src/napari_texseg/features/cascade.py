"""Burt's Gaussian cascade in half octaves: level n > 0 has a variance of 2^(n - 1) cells."""

from functools import cache, reduce
from itertools import pairwise
from math import log2

import numpy as np

from ..kernels.filters import IDENTITY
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


@cache
def window(level: int, start: int = 0) -> np.ndarray:
    """The one kernel that equals the cascade from `start` to this level."""
    return reduce(np.convolve, map(increment, range(start + 1, level + 1)), IDENTITY)


def lag(planes: Planes) -> int:
    """How many levels Z stays behind, its cells being deeper than wide."""
    return round(min(2 * log2(max(planes.aspect * planes.step[0] / planes.step[2], 1)), 2 * MAX_LEVEL))


def descend(planes: Planes, start: int, stop: int) -> Planes:
    """The first levels have short kernels, which go quicker as one."""
    cuts = sorted({start, *range(max(start, min(stop, 3)), stop + 1)})
    for low, high in pairwise(cuts):
        planes = planes.filtered([window(high - behind, low - behind) for behind in (lag(planes), 0, 0)])
    return planes
