"""The highest values near each cell, within the planes of float32 arrays (plane, Z, Y, X). Edges reflect."""

from collections.abc import Sequence

import numpy as np

from .arithmetic import f32
from .buffers import empty
from .compiler import kernel
from .vectors import WIDTH, add_scaled, load, maximum, minimum, store, zeros

_DIRECTIONS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def dilated(values: np.ndarray, size: int) -> np.ndarray:
    """The maximum over a square of odd width."""
    line = np.arange(size) - size // 2
    for direction in ((1, 0), (0, 1)):
        (values,) = _summarised_maxima(values, [np.outer(line, direction)[None]], with_mean=False)
    return values


def along_rays(values: np.ndarray, reaches: Sequence[int]) -> np.ndarray:
    """Take the highest value on each of eight rays; for each reach, give the least and then the mean of those."""
    rays = []
    for reach in reaches:
        lengths = np.round(reach / np.hypot(*_DIRECTIONS.T)).astype(int)
        steps = np.minimum(np.arange(1, reach + 1), lengths[:, None])  # diagonal rays repeat their last step
        rays.append(steps[..., None] * _DIRECTIONS[:, None])
    return _summarised_maxima(values, rays, with_mean=True)


def pooled_extremes(plane: np.ndarray, pool: int) -> np.ndarray:
    """(Z, Y, X) -> the maxima, and the negated minima, of cells that are 1 or 2 values squared."""
    out = empty((2, len(plane), *(-(-n // pool) for n in plane.shape[1:])))
    _pool_extremes(np.ascontiguousarray(plane), pool, out)
    return out


def _summarised_maxima(values: np.ndarray, patterns: Sequence[np.ndarray], with_mean: bool) -> np.ndarray:
    """A pattern holds groups x members x (Y, X) offsets. The result has one more axis in front."""
    border = np.max([np.abs(pattern).max(axis=(0, 1)) for pattern in patterns], axis=0)
    padded = np.pad(values.reshape(-1, *values.shape[2:]), [(0, 0), *zip(border, border, strict=True)], "symmetric")
    out = empty((len(patterns), 1 + with_mean, len(padded), *values.shape[2:]))
    for pattern, own in zip(patterns, out, strict=True):
        _summarise(padded, np.sum((pattern + border) * (padded.shape[2], 1), axis=2), own)
    return out.reshape(-1, *values.shape)


@kernel
def _summarise(padded: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    _, planes, height, width = out.shape
    share = f32(1 / len(offsets))
    for p in range(planes):
        for y in range(height):
            for x in range(0, width, WIDTH):
                corner, left = (p * padded.shape[1] + y) * padded.shape[2] + x, width - x
                least = mean = zeros()
                for group in range(len(offsets)):
                    highest = load(padded, corner + offsets[group, 0], left)
                    for member in range(1, offsets.shape[1]):
                        highest = maximum(highest, load(padded, corner + offsets[group, member], left))
                    least = minimum(least, highest) if group else highest
                    mean = add_scaled(mean, share, highest)
                at = (p * height + y) * width + x
                store(out, at, left, least)
                if len(out) > 1:
                    store(out, at + planes * height * width, left, mean)


@kernel
def _pool_extremes(plane: np.ndarray, pool: int, out: np.ndarray) -> None:
    depth, height, width = plane.shape
    pairs = width // 2 if pool == 2 else 0
    for z in range(depth):
        for y in range(out.shape[2]):
            upper, lower = plane[z, y * pool], plane[z, min(y * pool + pool, height) - 1]
            highest, lowest = out[0, z, y], out[1, z, y]
            for x in range(pairs):
                a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                highest[x], lowest[x] = max(max(a, b), max(c, d)), -min(min(a, b), min(c, d))
            for x in range(pairs, len(highest)):
                highest[x], lowest[x] = max(upper[x * pool], lower[x * pool]), -min(upper[x * pool], lower[x * pool])
