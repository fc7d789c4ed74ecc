"""From probabilities on a grid of cells to a class for every pixel."""

from collections.abc import Sequence

import numpy as np

from ..features.planes import Planes
from ..kernels import filters
from ..kernels.arithmetic import f32
from ..kernels.buffers import empty
from ..kernels.compiler import kernel


def winners(probabilities: Planes, centres: Sequence[np.ndarray], ids: np.ndarray) -> np.ndarray:
    """The id of the class whose probability is highest, interpolated at the given positions along Z, Y and X."""
    if ids.dtype != np.uint8:
        return ids[winners(probabilities, centres, np.arange(len(ids), dtype=np.uint8))]
    depth, rows, columns = probabilities.taps_at(centres)
    values = probabilities.values
    if not np.array_equal(
        centres[0] - probabilities.origin[0], (np.arange(values.shape[1]) + 0.5) * probabilities.step[0]
    ):
        values = filters.resample(values, [depth, None, None])
    out = np.empty([len(c) for c in centres], np.uint8)
    width = max(out.shape[2], values.shape[3])
    scratch = np.empty((4, width), np.uint8), np.empty(width, np.uint32), empty((2 * len(values) + 1, width))
    _decide(np.ascontiguousarray(values), ids, *rows, *columns, *scratch, out)
    return out


@kernel
def _blend_argmax(
    first: np.ndarray,
    second: np.ndarray,
    a: np.float32,
    b: np.float32,
    label: int,
    fresh: bool,
    best: np.ndarray,
    out: np.ndarray,
) -> None:
    """Let a class compete with the blend a * first + b * second."""
    for x in range(len(out)):
        value = a * first[x] + b * second[x]
        wins = fresh | (value > best[x])
        # Arithmetic, since keeping the old value would compile to masked stores, which are slow on AMD processors.
        best[x] = value * f32(wins) + (f32(0) if wins else best[x])
        out[x] += np.uint8(label - out[x]) * np.uint8(wins)


@kernel
def _decide(
    values: np.ndarray,
    ids: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    labels: np.ndarray,
    disputed: np.ndarray,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Between four cells that agree, interpolation cannot change the winner, so only borders are interpolated."""
    classes, cells, width = len(values), values.shape[3], out.shape[2]
    upper, lower, split, settled = labels[0, :cells], labels[1, :cells], labels[2], labels[3]
    best = lines[2 * classes]
    for z in range(len(out)):
        count = 0
        for y in range(out.shape[1]):
            top, bottom, row = rows[y, 0], rows[y, 1], out[z, y]
            if y and top == rows[y - 1, 0] and bottom == rows[y - 1, 1]:
                previous = out[z, y - 1]
                for x in range(width):
                    row[x] = previous[x]
            else:
                for k in range(classes):
                    _blend_argmax(values[k, z, top], values[k, z, top], f32(1), f32(0), ids[k], k == 0, best, upper)
                for k in range(classes):
                    _blend_argmax(
                        values[k, z, bottom], values[k, z, bottom], f32(1), f32(0), ids[k], k == 0, best, lower
                    )
                for x in range(cells):
                    split[x] = upper[x] != lower[x]
                for x in range(cells - 1):
                    split[x] |= (upper[x] != upper[x + 1]) | (upper[x] != lower[x + 1])
                count = 0
                for x in range(width):
                    row[x] = upper[columns[x, 0]]
                    disputed[np.uint64(count)] = x
                    count += split[columns[x, 0]]
                for n in range(count):
                    x = disputed[n]
                    left, right, a, b = columns[x, 0], columns[x, 1], column_weights[x, 0], column_weights[x, 1]
                    for k in range(classes):
                        lines[2 * k, n] = a * values[k, z, top, left] + b * values[k, z, top, right]
                        lines[2 * k + 1, n] = a * values[k, z, bottom, left] + b * values[k, z, bottom, right]
            for k in range(classes):
                _blend_argmax(
                    lines[2 * k],
                    lines[2 * k + 1],
                    row_weights[y, 0],
                    row_weights[y, 1],
                    ids[k],
                    k == 0,
                    best,
                    settled[:count],
                )
            for n in range(count):
                row[disputed[n]] = settled[n]
