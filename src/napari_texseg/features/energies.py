"""The 3 x 3 orthonormal Legendre moments and their energies, fused into one pass over a tile."""

import numpy as np

from ..kernels.arithmetic import f32, fast_log
from ..kernels.buffers import empty
from ..kernels.compiler import kernel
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
    [_SLOPE] * 2 + [_DIAGONAL] * 2 + [_CURVATURE] * 2 + [_CURVATURE / 2] * 2 + [_MIXED] * 2
    + [_P2 * _P2, _CURVATURE, _CURVATURE, _SLOPE, _CURVATURE, 1 / 9]
)  # fmt: skip
_TWIST = f32(2 * _P1 * _P1 / _CURVATURE)

# Work goes strip by strip, in buffers whose rows lie a constant apart: LLVM can then prove that they do not overlap.
_CELLS = 96
_PITCH = _CELLS + 16
_LINE = 6 * _PITCH


def pooled_energies(planes: np.ndarray, pool: int) -> np.ndarray:
    """(Z, Y, X) -> (COUNT, Z, Y / pool, X / pool): means over cells of 1, 2 or 4 pixels squared.

    Beyond its edge the tile repeats its last pixel, which also fills up the last cells.
    """
    depth, height, width = planes.shape
    out = empty((COUNT, depth, -(-height // pool), -(-width // pool)))
    scratch = empty([COUNT * _PITCH]), empty([6 * _LINE]), empty([4 * _CELLS + 8])
    _pool_energies(np.ascontiguousarray(planes), pool, (_NORMS / pool**2).astype(f32), *scratch, out)
    return out


@kernel
def _split_line(row: np.ndarray, left: int, pool: int, padded: np.ndarray, patch: np.ndarray, at: int) -> None:
    """Deal a row out, so that pixel j of every cell lies side by side. Pooling then needs no shuffling of vectors."""
    if left and left + pool * _CELLS + 8 < len(row):
        pixels = row[left - 1 :]
    else:
        pixels, inside, rest = padded, row[left : left + len(padded) - 1], padded[1:]
        padded[0] = row[max(left - 1, 0)]
        for x in range(len(inside)):
            rest[x] = inside[x]
        rest, last = rest[len(inside) :], row[-1]
        for x in range(len(rest)):
            rest[x] = last
    line = patch[at:]
    if pool == 4:
        for x in range(_CELLS):
            for j in range(4):
                line[j * _PITCH + x] = pixels[4 * x + j]
    elif pool == 2:
        for x in range(_CELLS):
            line[x], line[_PITCH + x] = pixels[2 * x], pixels[2 * x + 1]
    else:
        for x in range(_CELLS):
            line[x] = pixels[x]
    for j in range(pool, pool + 2):  # these pixels belong to the next cell as well
        same, shifted = line[(j - pool) * _PITCH + 1 :], line[j * _PITCH :]
        for x in range(_CELLS):
            shifted[x] = same[x]
        shifted[_CELLS - 1] = pixels[pool * (_CELLS - 1) + j]


@kernel
def _moments(before: np.float32, centre: np.float32, after: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    outer = before + after
    return outer + centre, after - before, outer - f32(2) * centre


@kernel
def _add_pixels(patch: np.ndarray, corner: int, sums: np.ndarray) -> None:
    """Add to each cell's sums the energies of one of its pixels, whose 3 x 3 window starts at `corner`."""
    w = patch[corner:]
    for x in range(_CELLS):
        a0, a1, a2 = _moments(w[x], w[_LINE + x], w[2 * _LINE + x])
        b0, b1, b2 = _moments(w[_PITCH + x], w[_PITCH + _LINE + x], w[_PITCH + 2 * _LINE + x])
        c0, c1, c2 = _moments(w[2 * _PITCH + x], w[2 * _PITCH + _LINE + x], w[2 * _PITCH + 2 * _LINE + x])
        m00, m01, m02 = _moments(a0, b0, c0)
        m10, m11, m12 = _moments(a1, b1, c1)
        m20, m21, m22 = _moments(a2, b2, c2)
        laplacian, stretch, twist = m20 + m02, m20 - m02, m11 * _TWIST
        sums[x] += abs(m10)
        sums[_PITCH + x] += abs(m01)
        sums[2 * _PITCH + x] += abs(m10 + m01)
        sums[3 * _PITCH + x] += abs(m10 - m01)
        sums[4 * _PITCH + x] += abs(m20)
        sums[5 * _PITCH + x] += abs(m02)
        sums[6 * _PITCH + x] += abs(laplacian + twist)
        sums[7 * _PITCH + x] += abs(laplacian - twist)
        sums[8 * _PITCH + x] += abs(m21)
        sums[9 * _PITCH + x] += abs(m12)
        sums[10 * _PITCH + x] += abs(m22)
        sums[11 * _PITCH + x] += max(laplacian, f32(0))
        sums[12 * _PITCH + x] -= min(laplacian, f32(0))
        sums[13 * _PITCH + x] += np.sqrt(m10 * m10 + m01 * m01)
        sums[14 * _PITCH + x] += np.sqrt(stretch * stretch + twist * twist)
        sums[15 * _PITCH + x] += m00


@kernel
def _pool_energies(
    planes: np.ndarray,
    pool: int,
    norms: np.ndarray,
    sums: np.ndarray,
    patch: np.ndarray,
    padded: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, height, _ = planes.shape
    for z in range(depth):
        for cell_row in range(out.shape[2]):
            for first in range(0, out.shape[3], _CELLS):
                for i in range(pool + 2):
                    y = min(max(cell_row * pool + i - 1, 0), height - 1)
                    _split_line(planes[z, y], first * pool, pool, padded, patch, i * _LINE)
                for i in range(len(sums)):
                    sums[i] = 0
                for i in range(pool):
                    for j in range(pool):
                        _add_pixels(patch, i * _LINE + j * _PITCH, sums)
                for k in range(COUNT):
                    start, norm = np.uint64(k * _PITCH), norms[k]
                    for x in range(np.uint64(min(_CELLS, out.shape[3] - first))):
                        out[k, z, cell_row, np.uint64(first) + x] = norm * sums[start + x]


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
    out = empty((2, *logs.shape[1:]))
    _coherence(logs.reshape(len(logs), -1), out.reshape(2, -1))
    return out
