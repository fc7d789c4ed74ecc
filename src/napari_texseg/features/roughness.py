"""Each narrow cell's mean and three Legendre energies, unaveraged, in one pass over a tile."""

import numpy as np

from ..kernels.arithmetic import f32, fast_log
from ..kernels.buffers import empty
from ..kernels.compiler import kernel

ROUGHNESS = ("finest detail", "spots", "gradient")
# The norms of the orthonormal 3 x 3 masks; the Laplacian is the sum of two of them.
_FINEST, _SPOTS, _GRADIENT = f32(1 / 6), f32(18**-0.5), f32(6**-0.5)


def pooled_roughness(planes: np.ndarray, pool: int) -> np.ndarray:
    """(Z, Y, X) -> the mean and then log(1 + energy), on cells of 1 or 2 pixels squared. Edges repeat."""
    depth, height, width = planes.shape
    out = empty((1 + len(ROUGHNESS), depth, -(-height // pool), -(-width // pool)))
    _pool_roughness(np.ascontiguousarray(planes), pool, empty((3, width + 3)), empty((len(out), width + 1)), out)
    return out


@kernel
def _down_columns(above: np.ndarray, row: np.ndarray, below: np.ndarray, out: np.ndarray) -> None:
    """The moments of order 0, 1 and 2 along Y, with the ends repeated."""
    flat, slope, bend = out[0, 1:], out[1, 1:], out[2, 1:]
    for x in range(len(row)):
        flat[x] = above[x] + row[x] + below[x]
    for x in range(len(row)):
        slope[x] = below[x] - above[x]
    for x in range(len(row)):
        bend[x] = flat[x] - f32(3) * row[x]
    for k in range(3):
        out[k, 0], out[k, -2], out[k, -1] = out[k, 1], out[k, -3], out[k, -3]


@kernel
def _add_row(columns: np.ndarray, sums: np.ndarray) -> None:
    flat, slope, bend, two = columns[0], columns[1], columns[2], f32(2)
    mean, finest, spots, gradient = sums[0], sums[1], sums[2], sums[3]
    for x in range(len(mean)):
        mean[x] += (flat[x + 1] - bend[x + 1]) * f32(1 / 3)
    for x in range(len(mean)):
        finest[x] += _FINEST * abs(bend[x] + bend[x + 2] - two * bend[x + 1])
    for x in range(len(mean)):
        spots[x] += _SPOTS * abs(bend[x] + bend[x + 1] + bend[x + 2] + flat[x] + flat[x + 2] - two * flat[x + 1])
    for x in range(len(mean)):
        down, across = slope[x] + slope[x + 1] + slope[x + 2], flat[x + 2] - flat[x]
        gradient[x] += _GRADIENT * np.sqrt(down * down + across * across)


@kernel
def _pool_roughness(planes: np.ndarray, pool: int, columns: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    last = planes.shape[1] - 1
    for z in range(len(planes)):
        for cell_row in range(out.shape[2]):
            sums[:] = 0
            for y in range(cell_row * pool, cell_row * pool + pool):
                above, row, below = planes[z, max(y - 1, 0)], planes[z, min(y, last)], planes[z, min(y + 1, last)]
                _down_columns(above, row, below, columns)
                _add_row(columns, sums)
            for k in range(len(out)):
                line, cells = sums[k], out[k, z, cell_row]
                if pool == 2:
                    for x in range(len(cells)):
                        cells[x] = f32(0.25) * (line[2 * x] + line[2 * x + 1])
                else:
                    for x in range(len(cells)):
                        cells[x] = line[x]
                for x in range(len(cells) if k else 0):
                    cells[x] = fast_log(f32(1) + cells[x])
