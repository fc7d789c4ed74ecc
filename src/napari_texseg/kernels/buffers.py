"""float32 working arrays that start on a cache line, so that vector loads never straddle two."""

from collections.abc import Sequence
from math import prod

import numpy as np

_LINE = 64


def empty(shape: Sequence[int]) -> np.ndarray:
    buffer = np.empty(4 * prod(shape) + _LINE, np.uint8)
    start = -buffer.__array_interface__["data"][0] % _LINE
    return np.ndarray(shape, np.float32, buffer, start)


def copied(values: np.ndarray) -> np.ndarray:
    """Unlike a view, a copy lets the rest of a large array go."""
    copy = empty(values.shape)
    copy[...] = values
    return copy
