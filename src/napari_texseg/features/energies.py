"""The 3 x 3 orthonormal Legendre moments and their energies, fused into one pass over a tile."""

import numpy as np

from ..compiled import f32, fast_log, kernel
from .banks import orthonormal

ORIENTED = (
    "slope along y", "slope along x", "slope along +45°", "slope along -45°",
    "curvature along y", "curvature along x", "curvature along +45°", "curvature along -45°",
    "moment y2 x1", "moment y1 x2",
)  # fmt: skip
INVARIANT = ("finest detail", "dark spots", "bright spots", "gradient", "anisotropy")
COUNT = len(ORIENTED) + len(INVARIANT) + 1  # the local mean comes last

# The kernels are multiples of (1, 1, 1), (-1, 0, 1) and (1, -2, 1); their norms are applied at the end.
_P0, _P1, _P2 = orthonormal(3, 2)[:, 2]
_SLOPE, _DIAGONAL, _CURVATURE, _MIXED = _P1 * _P0, _P1 * _P0 / np.sqrt(2), _P2 * _P0, _P2 * _P1
_NORMS = np.array(
    [_SLOPE] * 2 + [_DIAGONAL] * 2 + [_CURVATURE] * 4 + [_MIXED] * 2
    + [_P2 * _P2, _CURVATURE, _CURVATURE, _SLOPE, _CURVATURE, 1 / 9]
)  # fmt: skip
_TWIST = f32(_P1 * _P1 / _CURVATURE)

# Sums for a strip of columns lie at constant offsets in one buffer, which lets LLVM prove that they do not overlap.
_STRIP = 272


def pooled_energies(planes: np.ndarray, pool: int) -> np.ndarray:
    """(Z, Y, X) -> (COUNT, Z, Y / pool, X / pool): means over cells of 1, 2 or 4 pixels squared."""
    depth, height, width = planes.shape
    out = np.empty((COUNT, depth, -(-height // pool), -(-width // pool)), f32)
    scratch = np.empty(COUNT * _STRIP, f32), np.empty(3 * (_STRIP + 8), f32)
    _pool_energies(np.ascontiguousarray(planes), pool, (_NORMS / pool**2).astype(f32), *scratch, out)
    return out


@kernel
def _add_row(columns: np.ndarray, sums: np.ndarray, count: int) -> None:
    """From a row's three vertical moments, add its energies to the sums."""
    first, second = _STRIP + 8, 2 * (_STRIP + 8)
    for x in range(count):
        a, b, c = columns[x], columns[x + 1], columns[x + 2]
        m00, m01, m02 = a + c + b, c - a, a + c - f32(2) * b
        a, b, c = columns[first + x], columns[first + x + 1], columns[first + x + 2]
        m10, m11, m12 = a + c + b, (c - a) * _TWIST, a + c - f32(2) * b
        a, b, c = columns[second + x], columns[second + x + 1], columns[second + x + 2]
        m20, m21, m22 = a + c + b, c - a, a + c - f32(2) * b
        laplacian, stretch = m20 + m02, m20 - m02
        sums[x] += abs(m10)
        sums[_STRIP + x] += abs(m01)
        sums[2 * _STRIP + x] += abs(m10 + m01)
        sums[3 * _STRIP + x] += abs(m10 - m01)
        sums[4 * _STRIP + x] += abs(m20)
        sums[5 * _STRIP + x] += abs(m02)
        sums[6 * _STRIP + x] += abs(f32(0.5) * laplacian + m11)
        sums[7 * _STRIP + x] += abs(f32(0.5) * laplacian - m11)
        sums[8 * _STRIP + x] += abs(m21)
        sums[9 * _STRIP + x] += abs(m12)
        sums[10 * _STRIP + x] += abs(m22)
        sums[11 * _STRIP + x] += max(laplacian, f32(0))
        sums[12 * _STRIP + x] -= min(laplacian, f32(0))
        sums[13 * _STRIP + x] += np.sqrt(m10 * m10 + m01 * m01)
        sums[14 * _STRIP + x] += np.sqrt(stretch * stretch + f32(4) * m11 * m11)
        sums[15 * _STRIP + x] += m00


@kernel
def _vertical_moments(above: np.ndarray, row: np.ndarray, below: np.ndarray, columns: np.ndarray) -> None:
    for x in range(len(row)):
        outer = above[x] + below[x]
        columns[x] = outer + row[x]
        columns[_STRIP + 8 + x] = below[x] - above[x]
        columns[2 * (_STRIP + 8) + x] = outer - f32(2) * row[x]


@kernel
def _pool_row(sums: np.ndarray, pool: int, norm: np.float32, out: np.ndarray) -> None:
    if pool == 4:
        for x in range(len(out)):
            out[x] = norm * ((sums[4 * x] + sums[4 * x + 1]) + (sums[4 * x + 2] + sums[4 * x + 3]))
    elif pool == 2:
        for x in range(len(out)):
            out[x] = norm * (sums[2 * x] + sums[2 * x + 1])
    else:
        for x in range(len(out)):
            out[x] = norm * sums[x]


@kernel
def _pool_energies(
    planes: np.ndarray, pool: int, norms: np.ndarray, sums: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Beyond the tile, pixels repeat their nearest neighbour, and so do the energies that fill a last, partial cell."""
    depth, height, width = planes.shape
    for z in range(depth):
        plane = planes[z]
        for cell_row in range(out.shape[2]):
            for left in range(0, width, 256):
                count = min(256, width - left)
                start, stop, cells = max(left - 1, 0), min(left + count + 1, width), (count + pool - 1) // pool
                for i in range(len(sums)):
                    sums[i] = 0
                for line in range(cell_row * pool, cell_row * pool + pool):
                    y = min(line, height - 1)
                    above, below = plane[max(y - 1, 0), start:stop], plane[min(y + 1, height - 1), start:stop]
                    _vertical_moments(above, plane[y, start:stop], below, columns[start - left + 1 :])
                    for base in range(0, len(columns), _STRIP + 8):
                        if left == 0:
                            columns[base] = columns[base + 1]
                        if left + count == width:
                            columns[base + count + 1] = columns[base + count]
                    _add_row(columns, sums, count)
                for k in range(COUNT):
                    for x in range(count, cells * pool):
                        sums[k * _STRIP + x] = sums[k * _STRIP + count - 1]
                    _pool_row(sums[k * _STRIP :], pool, norms[k], out[k, z, cell_row, left // pool :][:cells])


@kernel
def _log1p(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = fast_log(f32(1) + values[i])


def compress(energies: np.ndarray) -> np.ndarray:
    """log(1 + energy), in place."""
    _log1p(energies.reshape(-1))
    return energies


@kernel
def _coherence(logs: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(out)):
        for i in range(out.shape[1]):
            axial, diagonal = logs[4 * k, i] - logs[4 * k + 1, i], logs[4 * k + 2, i] - logs[4 * k + 3, i]
            out[k, i] = np.sqrt(axial * axial + diagonal * diagonal)


def coherence(logs: np.ndarray) -> np.ndarray:
    """How much the slopes, and the curvatures, prefer one direction, whichever that is."""
    out = np.empty((2, *logs.shape[1:]), f32)
    _coherence(logs.reshape(len(logs), -1), out.reshape(2, -1))
    return out
