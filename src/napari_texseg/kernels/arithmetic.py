"""Arithmetic that vectorises inside kernels."""

from collections.abc import Sequence

import numpy as np

from .buffers import empty
from .compiler import kernel
from .vectors import WIDTH, add_scaled, exponential, filled, load, prefetch, store

f32 = np.float32
ADD = np.zeros(0)


@kernel
def fast_log(value: np.float32) -> np.float32:
    """Natural logarithm of a positive number, to about 1e-6."""
    bits = f32(value).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # leaves a mantissa in [sqrt(1/2), sqrt(2))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(f32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    square = ratio * ratio
    return f32(np.int32(exponent)) * f32(0.69314718) + ratio * (f32(2) + square * (f32(0.666556) + square * f32(0.412)))


@kernel
def exponentiate(values: np.ndarray) -> None:
    """In place, for a contiguous array of numbers that are at most 0."""
    for i in range(0, values.size, WIDTH):
        store(values, i, values.size - i, exponential(load(values, i, values.size - i)))


@kernel
def product(matrix: np.ndarray, base: np.ndarray, starts: np.ndarray, out: np.ndarray, offsets: np.ndarray) -> None:
    """out = offsets + matrix.T @ rows, where row r begins at base.flat[starts[r]]. Unlike BLAS it starts no threads.

    With no offsets, it adds to `out`.
    """
    length, last = out.shape[1], len(out) - 1
    for x in range(0, length, WIDTH):
        left = length - x
        if left > 8 * WIDTH:  # there are more rows than the processor follows by itself
            for ahead in range(x + 2 * WIDTH, x + 3 * WIDTH, 16):
                for start in starts:
                    prefetch(base, start + ahead)
                for i in range(len(out)):
                    prefetch(out, i * length + ahead)
        for i in range(0, len(out), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            if len(offsets):
                a, b, c, d = filled(offsets[i]), filled(offsets[j]), filled(offsets[k]), filled(offsets[m])
            else:
                a, b = load(out, i * length + x, left), load(out, j * length + x, left)
                c, d = load(out, k * length + x, left), load(out, m * length + x, left)
            for r in range(len(starts)):
                values = load(base, starts[r] + x, left)
                a, b = add_scaled(a, matrix[r, i], values), add_scaled(b, matrix[r, np.uint64(j)], values)
                c, d = add_scaled(c, matrix[r, np.uint64(k)], values), add_scaled(d, matrix[r, np.uint64(m)], values)
            store(out, i * length + x, left, a)
            store(out, j * length + x, left, b)
            store(out, k * length + x, left, c)
            store(out, m * length + x, left, d)


def mix(
    matrix: np.ndarray, groups: Sequence[np.ndarray], out: np.ndarray | None = None, offsets: np.ndarray | None = None
) -> np.ndarray:
    """Linear combinations of the groups' planes, one for each column of the matrix.

    They start from `offsets`; from 0 by default; or, given `ADD`, from what is in `out`. Up to four of them may
    overwrite the planes that they are made from.
    """
    out = empty((matrix.shape[1], *groups[0].shape[1:])) if out is None else out
    rows, starts = as_rows(groups)
    matrix = np.array(matrix.reshape(len(starts), -1), f32, order="C")
    product(
        matrix,
        rows[0],
        starts,
        out.reshape(len(out), -1),
        np.zeros(len(out), f32) if offsets is None else offsets.astype(f32),
    )
    return out


def as_rows(groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each group's planes as rows, and how far each row lies from the very first; that spares joining the groups."""
    rows = [np.ascontiguousarray(group, f32).reshape(len(group), groups[0][0].size) for group in groups]
    distances = [r.ctypes.data - rows[0].ctypes.data + r[0].nbytes * np.arange(len(r)) for r in rows]
    return rows, np.concatenate(distances) // 4
