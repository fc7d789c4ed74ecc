"""The highest values near each cell, within the planes of float32 arrays (plane, Z, Y, X). Edges reflect."""

from collections.abc import Sequence

import numpy as np

from .arithmetic import f32
from .buffers import empty
from .compiler import kernel
from .filters import reflect
from .vectors import WIDTH, add_scaled, load, maximum, minimum, store, zeros

_DIRECTIONS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def dilated(values: np.ndarray, size: int) -> np.ndarray:
    """The maximum over a square of odd width."""
    padded, out = _padded(values, size // 2), empty(values.shape)
    _dilate(padded, size, empty([padded.shape[2]]), out.reshape(-1, *out.shape[2:]))
    return out


def along_rays(values: np.ndarray, reaches: Sequence[int]) -> np.ndarray:
    """Take the highest value on each of eight rays. Gives rising reach x (least, mean) of those x the values' axes."""
    padded, out = _padded(values, reaches[-1]), empty((len(reaches), 2, *values.shape))
    lengths = np.round(np.divide.outer(reaches, np.hypot(*_DIRECTIONS.T))).astype(int)
    steps, corner = _DIRECTIONS @ (padded.shape[2], 1), reaches[-1] * (padded.shape[2] + 1)
    _walk_rays(padded, corner, steps, lengths, empty((len(steps), WIDTH)), out.reshape(len(out), 2, -1, *out.shape[4:]))
    return out


def pooled_extremes(plane: np.ndarray, pool: int) -> np.ndarray:
    """(Z, Y, X) -> the maxima, and the negated minima, of cells that are 1 or 2 values squared."""
    out = empty((2, len(plane), *(-(-n // pool) for n in plane.shape[1:])))
    _pool_extremes(np.ascontiguousarray(plane), pool, out)
    return out


def _padded(values: np.ndarray, border: int) -> np.ndarray:
    planes = np.ascontiguousarray(values).reshape(-1, *values.shape[2:])
    rows, columns = (reflect(np.arange(-border, n + border), n) for n in planes.shape[1:])
    out = empty((len(planes), len(rows), len(columns)))
    _pad(planes, rows, columns, border, out)
    return out


@kernel
def _pad(planes: np.ndarray, rows: np.ndarray, columns: np.ndarray, border: int, out: np.ndarray) -> None:
    for p in range(len(planes)):
        for y in range(len(rows)):
            source, line, middle = planes[p, rows[y]], out[p, y], out[p, y, border:]
            for x in range(len(source)):
                middle[x] = source[x]
            for x in range(border):
                line[x], line[-1 - x] = source[columns[x]], source[columns[-1 - x]]


@kernel
def _running_maxima(values: np.ndarray, start: int, step: int, size: int, count: int, out: np.ndarray, at: int) -> None:
    for x in range(0, count, WIDTH):
        highest = load(values, start + x, count - x)
        for k in range(1, size):
            highest = maximum(highest, load(values, start + x + k * step, count - x))
        store(out, at + x, count - x, highest)


@kernel
def _dilate(padded: np.ndarray, size: int, line: np.ndarray, out: np.ndarray) -> None:
    planes, height, width = out.shape
    for p in range(planes):
        for y in range(height):
            _running_maxima(padded, (p * padded.shape[1] + y) * len(line), len(line), size, len(line), line, 0)
            _running_maxima(line, 0, 1, size, width, out, (p * height + y) * width)


@kernel
def _walk_rays(
    padded: np.ndarray, corner: int, steps: np.ndarray, lengths: np.ndarray, so_far: np.ndarray, out: np.ndarray
) -> None:
    """Each longer reach goes on from where the one before stopped."""
    reaches, _, planes, height, width = out.shape
    share, block = f32(1 / len(steps)), planes * height * width
    for p in range(planes):
        for y in range(height):
            for x in range(0, width, WIDTH):
                here, left = corner + (p * padded.shape[1] + y) * padded.shape[2] + x, width - x
                for reach in range(reaches):
                    least = mean = zeros()
                    for ray in range(len(steps)):
                        highest = load(so_far, ray * WIDTH, WIDTH) if reach else load(padded, here + steps[ray], left)
                        for k in range(lengths[reach - 1, ray] if reach else 1, lengths[reach, ray]):
                            highest = maximum(highest, load(padded, here + (k + 1) * steps[ray], left))
                        store(so_far, ray * WIDTH, WIDTH, highest)
                        least = minimum(least, highest) if ray else highest
                        mean = add_scaled(mean, share, highest)
                    at = 2 * reach * block + (p * height + y) * width + x
                    store(out, at, left, least)
                    store(out, at + block, left, mean)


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
