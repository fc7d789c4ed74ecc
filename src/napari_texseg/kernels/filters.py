"""Separable filtering and resampling of float32 arrays with axes (plane, Z, Y, X). Edges reflect."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .arithmetic import f32
from .buffers import empty
from .compiler import kernel
from .vectors import WIDTH, add_scaled, load, store, zeros

IDENTITY = np.ones(1)
LOBES = 6  # of the windowed sinc, on each side


class Taps(NamedTuple):
    """Along one axis, output i is the sum of weights[i] * input[sources[i]]."""

    sources: np.ndarray
    weights: np.ndarray


def reflect(index: np.ndarray, size: int) -> np.ndarray:
    index = index % (2 * size)
    return np.minimum(index, 2 * size - 1 - index)


def overhang(weights: np.ndarray, factor: int = 1) -> int:
    """How many inputs a kernel reads beyond the `factor` that its output stands for."""
    return (len(weights) - factor + 1) // 2


@lru_cache(256)
def gaussian(sigma: float, factor: int = 1) -> np.ndarray:
    """Weights out to about two sigmas, centred on `factor` inputs."""
    length = factor + 2 * max(round(2.1 * sigma - (factor - 1) / 2), 0)
    offsets = np.arange(length) - (length - 1) / 2
    weights = np.exp(-0.5 * (offsets / max(sigma, 0.3)) ** 2)
    return weights / weights.sum()


def sampling_taps(centres: np.ndarray, size: int, width: float = 1.0) -> Taps:
    """Averages over `width` pixels around each centre, where pixel i spans i..i+1. Width 1 interpolates linearly."""
    start = centres[:, None] - width / 2
    sources = np.floor(start) + np.arange(int(np.ceil(width)) + 1)
    overlap = np.clip(np.minimum(sources + 1, start + width) - np.maximum(sources, start), 0, None)
    return Taps(np.clip(sources, 0, size - 1).astype(np.uint32), (overlap / width).astype(f32))


def sharp_taps(centres: np.ndarray, size: int, width: float) -> Taps:
    """What pixels `width` times as wide would have recorded: Lanczos's interpolation, averaged over the extra width."""
    extra = np.sqrt(width**2 - 1)
    count = int(np.ceil(2 * extra)) + 1
    sources = np.floor(centres - extra / 2)[:, None] + np.arange(-LOBES, LOBES + int(np.ceil(extra)) + 1)
    weights = np.zeros(sources.shape)
    for shift in extra * ((np.arange(count) + 0.5) / count - 0.5):
        distance = sources + 0.5 - centres[:, None] - shift
        weights += np.sinc(distance) * np.sinc(np.clip(distance / LOBES, -1, 1))
    weights /= weights.sum(axis=1, keepdims=True)
    return Taps(reflect(sources, size).astype(np.uint32), weights.astype(f32))


def correlate(values: np.ndarray, kernels: Sequence[np.ndarray], factors: Sequence[int] = (1, 1, 1)) -> np.ndarray:
    """Correlate with one kernel for each of Z, Y and X, keeping every factor-th output (factors are 1 or 2)."""
    if len(kernels[0]) > 1 or kernels[0][0] != 1:
        values = _weigh_depth(values, _kernel_taps(kernels[0], factors[0], values.shape[1]))
    return _weigh_rows(values, _kernel_taps(kernels[1], factors[1], values.shape[2]), kernels[2], factors[2])


def resample(values: np.ndarray, taps: Sequence[Taps | None]) -> np.ndarray:
    """Apply taps along each of Z, Y and X that has any."""
    depth, rows, columns = taps
    if columns is not None:
        out = empty((*values.shape[:3], len(columns.sources)))
        sources, weights = (np.ascontiguousarray(table.T) for table in columns)
        _gather_columns(_merged(values, 2), sources, weights, _merged(out, 2))
        values = out
    if rows is not None:
        values = _weigh_rows(values, rows)
    return values if depth is None else _weigh_depth(values, depth)


def box_mean(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Means over odd windows along Z, Y and X, at a cost that does not depend on their size."""
    if sizes[0] > 1:
        values = _box(values.reshape(*values.shape[:2], -1), sizes[0], 1).reshape(values.shape)
    return _box(_merged(values, 3), sizes[1], sizes[2]).reshape(values.shape)


def _merged(values: np.ndarray, ndim: int) -> np.ndarray:
    return np.ascontiguousarray(values).reshape(-1, *values.shape[1 - ndim :])


@lru_cache(256)
def _padded_index(size: int, length: int, factor: int = 1) -> np.ndarray:
    before = (length - factor) // 2
    return reflect(np.arange(-before, (size - 1) // factor * factor + length - before), size).astype(np.uint32)


def _kernel_taps(weights: np.ndarray, factor: int, size: int) -> Taps:
    return _cached_taps(tuple(weights.tolist()), factor, size)


@lru_cache(256)
def _cached_taps(values: tuple[float, ...], factor: int, size: int) -> Taps:
    weights = np.array(values)
    used = _nonzero(weights)
    sources = _padded_index(size, len(weights), factor)[np.arange(0, size, factor)[:, None] + used]
    return Taps(sources, weights[None, used].astype(f32).repeat(len(sources), axis=0))


def _nonzero(weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(weights) if weights.any() else np.zeros(1, int)


def _weigh_depth(values: np.ndarray, taps: Taps) -> np.ndarray:
    flat = values.reshape(len(values), 1, values.shape[1], -1)
    return _weigh_rows(flat, taps).reshape(len(values), -1, *values.shape[2:])


def _weigh_rows(values: np.ndarray, rows: Taps, across: np.ndarray = IDENTITY, factor: int = 1) -> np.ndarray:
    width = values.shape[3]
    out = empty((*values.shape[:2], len(rows.sources), -(-width // factor)))
    used = _nonzero(across)
    columns = _padded_index(width, len(across), factor) if len(across) > 1 or across[0] != 1 else np.empty(0, np.uint32)
    # To halve, a line is dealt into its even and its odd pixels, which then lie behind it.
    offsets = used if factor == 1 else len(columns) + 1 + used % 2 * ((len(columns) + 1) // 2) + used // 2
    planes, before, line = _merged(values, 3), (len(across) - factor) // 2, empty([2 * len(columns) + 4])
    weights = across[used].astype(f32)
    _correlate_planes(
        planes.reshape(-1), planes.shape, *rows, columns, before, offsets, weights, factor, line, out.reshape(-1)
    )
    return out


@kernel
def _weighted_sum(
    values: np.ndarray, starts: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray, at: int
) -> None:
    """out.flat[at:][:count] = the sum of weights[t] * values.flat[starts[t]:][:count]"""
    for x in range(0, count, 2 * WIDTH):
        first = second = zeros()
        for t in range(len(starts)):
            first = add_scaled(first, weights[t], load(values, starts[t] + x, count - x))
            second = add_scaled(second, weights[t], load(values, starts[t] + x + WIDTH, count - x - WIDTH))
        store(out, at + x, count - x, first)
        store(out, at + x + WIDTH, count - x - WIDTH, second)


@kernel
def _correlate_planes(
    values: np.ndarray,
    shape: tuple[int, int, int],
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    before: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    factor: int,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    planes, height, width = shape
    count, starts, padded = (width + factor - 1) // factor, np.empty(rows.shape[1], np.int64), len(columns)
    evens, odds = line[padded + 1 :], line[padded + 1 + (padded + 1) // 2 :]
    for p in range(planes):
        for y in range(len(rows)):
            at = (p * len(rows) + y) * count
            for t in range(len(starts)):
                starts[t] = (p * height + rows[y, t]) * width
            if not padded:
                _weighted_sum(values, starts, row_weights[y], width, out, at)
                continue
            _weighted_sum(values, starts, row_weights[y], width, line, before)
            for x in range(before):
                line[x] = line[before + columns[x]]
            for x in range(before + width, padded):
                line[x] = line[before + columns[x]]
            if factor == 2:
                for x in range((padded + 1) // 2):
                    evens[x], odds[x] = line[2 * x], line[2 * x + 1]
            _weighted_sum(line, offsets, weights, count, out, at)


@kernel
def _gather_columns(rows: np.ndarray, sources: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(rows)):
        for x in range(out.shape[1]):
            out[y, x] = weights[0, x] * rows[y, sources[0, x]] + weights[1, x] * rows[y, sources[1, x]]
        for t in range(2, len(sources)):
            for x in range(out.shape[1]):
                out[y, x] += weights[t, x] * rows[y, sources[t, x]]


def _box(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    out = empty(planes.shape)
    rows, columns = _padded_index(planes.shape[1], height), _padded_index(planes.shape[2], width)
    _running_means(
        np.ascontiguousarray(planes), rows, columns, np.empty(planes.shape[2]), np.zeros(len(columns) + 1), out
    )
    return out


@kernel
def _running_means(
    planes: np.ndarray, rows: np.ndarray, columns: np.ndarray, sums: np.ndarray, totals: np.ndarray, out: np.ndarray
) -> None:
    """Sums are float64, so that where they start does not show in a float32 result."""
    height, width = len(rows) - out.shape[1] + 1, len(columns) - out.shape[2] + 1
    ahead, share = totals[width:], 1 / (height * width)
    for p in range(len(planes)):
        for x in range(len(sums)):
            sums[x] = 0
        for entering in range(len(rows)):
            row, y = rows[entering], entering - height + 1
            for x in range(len(sums)):
                sums[x] += planes[p, row, x]
            if y < 0:
                continue
            total, row = 0.0, rows[y]
            for x in range(len(columns)):
                total += sums[columns[x]]
                totals[x + 1] = total
            for x in range(len(sums)):
                out[p, y, x] = (ahead[x] - totals[x]) * share
                sums[x] -= planes[p, row, x]
