"""Separable filtering and resampling of float32 arrays with axes (plane, Z, Y, X). Edges reflect."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import f32, kernel

IDENTITY = np.ones(1)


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


def sampling_taps(centres: np.ndarray, size: int, width: float = 1.0) -> Taps:
    """Averages over `width` pixels around each centre, where pixel i spans i..i+1. Width 1 interpolates linearly."""
    start = centres[:, None] - width / 2
    sources = np.floor(start) + np.arange(int(np.ceil(width)) + 1)
    overlap = np.clip(np.minimum(sources + 1, start + width) - np.maximum(sources, start), 0, None)
    return Taps(np.clip(sources, 0, size - 1).astype(np.uint32), (overlap / width).astype(f32))


def correlate(values: np.ndarray, kernels: Sequence[np.ndarray], factors: Sequence[int] = (1, 1, 1)) -> np.ndarray:
    """Correlate with one kernel for each of Z, Y and X, keeping every factor-th output (factors are 1 or 2)."""
    depth, rows = (_kernel_taps(kernels[a], factors[a], values.shape[a + 1]) for a in (0, 1))
    if len(kernels[0]) > 1 or kernels[0][0] != 1:
        values = _weigh_depth(values, depth)
    return _weigh_rows(values, rows, kernels[2], factors[2])


def resample(values: np.ndarray, taps: Sequence[Taps | None]) -> np.ndarray:
    """Apply taps along each of Z, Y and X that has any."""
    depth, rows, columns = taps
    if columns is not None:
        out = np.empty((*values.shape[:3], len(columns.sources)), f32)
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


def _padded_index(size: int, length: int, factor: int = 1) -> np.ndarray:
    before = (length - factor) // 2
    return reflect(np.arange(-before, (size - 1) // factor * factor + length - before), size).astype(np.uint32)


def _kernel_taps(weights: np.ndarray, factor: int, size: int) -> Taps:
    used = _nonzero(weights)
    sources = _padded_index(size, len(weights), factor)[np.arange(0, size, factor)[:, None] + used]
    return Taps(sources, np.tile(weights[used].astype(f32), (len(sources), 1)))


def _nonzero(weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(weights) if weights.any() else np.zeros(1, int)


def _weigh_depth(values: np.ndarray, taps: Taps) -> np.ndarray:
    flat = values.reshape(len(values), 1, values.shape[1], -1)
    return _weigh_rows(flat, taps).reshape(len(values), -1, *values.shape[2:])


def _weigh_rows(values: np.ndarray, rows: Taps, across: np.ndarray = IDENTITY, factor: int = 1) -> np.ndarray:
    width = values.shape[3]
    out = np.empty((*values.shape[:2], len(rows.sources), -(-width // factor)), f32)
    used = _nonzero(across)
    columns = _padded_index(width, len(across), factor) if len(across) > 1 or across[0] != 1 else np.empty(0, np.uint32)
    _correlate_planes(
        _merged(values, 3), *rows, columns, (len(across) - factor) // 2, used.astype(np.uint64),
        across[used].astype(f32), factor, np.empty(len(columns), f32), _merged(out, 3),
    )  # fmt: skip
    return out


@kernel
def _sum_rows(plane: np.ndarray, sources: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    first, weight = sources[0], weights[0]
    if len(sources) % 2:
        for x in range(plane.shape[1]):
            out[x] = weight * plane[first, x]
    else:
        second, other = sources[1], weights[1]
        for x in range(plane.shape[1]):
            out[x] = weight * plane[first, x] + other * plane[second, x]
    for t in range(2 - len(sources) % 2, len(sources), 2):
        first, second, weight, other = sources[t], sources[t + 1], weights[t], weights[t + 1]
        for x in range(plane.shape[1]):
            out[x] = out[x] + weight * plane[first, x] + other * plane[second, x]


@kernel
def _correlate_planes(
    planes: np.ndarray,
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
    width, count, two = planes.shape[2], np.uint64(out.shape[2]), np.uint64(2)
    for p in range(len(planes)):
        for y in range(len(rows)):
            result = out[p, y]
            _sum_rows(planes[p], rows[y], row_weights[y], line[before:] if len(line) else result)
            if not len(line):
                continue
            for x in range(before):
                line[x] = line[before + columns[x]]
            for x in range(before + width, len(line)):
                line[x] = line[before + columns[x]]
            for x in range(count):
                result[x] = 0
            for t in range(0, len(offsets), 2):
                paired = t + 1 < len(offsets)
                i, j, a, b = offsets[t], offsets[t + paired], weights[t], weights[t + paired] * f32(paired)
                if factor == 1:
                    for x in range(count):
                        result[x] = result[x] + a * line[i + x] + b * line[j + x]
                else:
                    for x in range(count):
                        result[x] = result[x] + a * line[i + two * x] + b * line[j + two * x]


@kernel
def _gather_columns(rows: np.ndarray, sources: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(rows)):
        for x in range(out.shape[1]):
            out[y, x] = weights[0, x] * rows[y, sources[0, x]] + weights[1, x] * rows[y, sources[1, x]]
        for t in range(2, len(sources)):
            for x in range(out.shape[1]):
                out[y, x] += weights[t, x] * rows[y, sources[t, x]]


def _box(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    out = np.empty(planes.shape, f32)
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
