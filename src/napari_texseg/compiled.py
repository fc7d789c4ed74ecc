"""How hot loops are compiled, and arithmetic that vectorises inside them."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

f32 = np.float32
_COMPILING = "Compiling the texture kernels for this computer; only the first run waits for this."

# No reassociation: a pixel gets the same bits whether it falls in a vector lane or in a loop's remainder,
# and so whatever the tiling.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nnan", "ninf", "nsz"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere to cache: a read-only install and a read-only home
        return numba.njit(**_OPTIONS)(function)


class _CompileListener(event.Listener):
    """Says once why the first run waits."""

    depth, told = 0, False

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            if not self.told:
                logging.getLogger(__package__).warning(_COMPILING)
            self.depth, self.told = self.depth + 1, True

    def on_end(self, ended: Any) -> None:
        self.depth -= ended.data["dispatcher"].py_func.__module__.startswith(__package__)


_listener = _CompileListener()
event.register("numba:compile", _listener)


def waiting_reason() -> str:
    return _COMPILING if _listener.depth else ""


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
def fast_exp(value: np.float32) -> np.float32:
    """Exponential of a number that is at most 0, to about 1e-5 relative. Stops at exp(-60), well short of denormals."""
    power = max(value, f32(-60)) * f32(1.44269504)
    whole = np.floor(power)
    rest = power - whole
    series = f32(1) + rest * (
        f32(0.6930448) + rest * (f32(0.2412802) + rest * (f32(0.0522425) + rest * f32(0.0134267)))
    )
    return np.int32(np.int32(np.int32(whole) + np.int32(127)) << np.int32(23)).view(f32) * series


@kernel
def add_product(matrix: np.ndarray, rows: np.ndarray, start: int, out: np.ndarray, offset: int, count: int) -> None:
    """out[:, offset:][:count] += matrix.T @ rows[:, start:][:count]. Unlike BLAS it starts no threads."""
    last = len(rows) - 1
    begin, to = np.uint64(start), np.uint64(offset)
    for i in range(0, len(rows), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for o in range(matrix.shape[1]):
            a = matrix[i, o]
            b = matrix[j, o] if i + 1 <= last else f32(0)
            c = matrix[k, o] if i + 2 <= last else f32(0)
            d = matrix[m, o] if i + 3 <= last else f32(0)
            for n in range(np.uint64(count)):
                x = begin + n
                out[o, to + n] = out[o, to + n] + a * rows[i, x] + b * rows[j, x] + c * rows[k, x] + d * rows[m, x]


@kernel
def _mix(matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, rows.shape[1], 1024):
        add_product(matrix, rows, start, out, start, min(1024, rows.shape[1] - start))


def mix(matrix: np.ndarray, planes: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
    """Linear combinations of float32 planes, one for each column of the matrix, added to `onto` in place."""
    out = np.zeros((matrix.shape[1], *planes.shape[1:]), f32) if onto is None else onto
    rows = np.ascontiguousarray(planes).reshape(len(planes), -1)
    _mix(np.array(matrix, f32, order="C"), rows, out.reshape(len(out), -1))
    return out
