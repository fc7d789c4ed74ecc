"""The RBF network: Gaussian units and a linear output layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..kernels.arithmetic import as_rows, exponentiate, f32, product
from ..kernels.buffers import empty
from ..kernels.compiler import kernel
from ..kernels.vectors import (
    WIDTH,
    add_scaled,
    add_squares,
    divided,
    exponential,
    load,
    maximum,
    prefetch,
    store,
    zeros,
)

_STRIP = 96


@dataclass(frozen=True, eq=False)
class Network:
    """Unit i answers exp(-|x - centres[i]|² / widths[i]²); class scores are the answers times the weights.

    normalised: the answers are divided by their sum first.
    The scores' softmax, after `sharpness` and `bias`, gives the probabilities. Familiarity falls from 1 to 0 as the
    nearest unit's exponent passes -`familiar`: such a texture is unlike anything painted.
    """

    centres: np.ndarray
    widths: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    normalised: bool
    sharpness: float
    familiar: float

    def __post_init__(self) -> None:
        fitting = self.centres.ndim == 2 and self.centres.size > 0 and self.widths.shape == self.centres.shape[:1]
        if not (fitting and self.bias.ndim == 1 and self.weights.shape == (*self.widths.shape, *self.bias.shape)):
            raise InputError("The network's arrays do not fit together.")
        if not (np.all(self.widths > 0) and 0 < self.sharpness < 1e6 and 0 < self.familiar < 1e12):
            raise InputError("The network's widths, sharpness and range must be positive.")

    def scores(self, inputs: Sequence[np.ndarray], familiarity: bool = False) -> np.ndarray:
        """From groups of float32 (component, ...) to each class's score and, if asked for, last the familiarity."""
        rows, starts = as_rows(inputs)
        out = empty((len(self.bias) + familiarity, rows[0].shape[1]))
        exponents, outputs, bias = self._matrices
        scratch = (empty((count, _STRIP)) for count in (len(exponents), len(outputs), outputs.shape[1], 1))
        strips = _STRIP * np.arange(max(len(exponents), len(outputs)))
        _score(rows[0], starts, exponents, outputs, bias, self.normalised, f32(self.familiar), *scratch, strips, out)
        return out.reshape(-1, *inputs[0].shape[1:])

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        # -|x - c|² / w² is linear in (x, |x|², 1), so all exponents come from one matrix product.
        ones = np.ones(len(self.centres))
        exponents = np.vstack([2 * self.centres.T, -ones, -np.sum(self.centres**2, axis=1)]) / self.widths**2
        outputs = np.column_stack([self.sharpness * self.weights, *[ones] * self.normalised])
        return [np.array(matrix, f32, order="C") for matrix in (exponents, outputs, self.bias)]


def softmax(scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """From float32 (class, ...) scores to probabilities."""
    out = empty(scores.shape) if out is None else out
    rows = np.ascontiguousarray(scores).reshape(len(scores), -1)
    _softmax(rows, empty((len(scores), WIDTH)), out.reshape(rows.shape))
    return out


@kernel
def _highest(rows: np.ndarray, out: np.ndarray) -> None:
    for x in range(0, _STRIP, WIDTH):
        highest = load(rows, x, WIDTH)
        for k in range(1, len(rows)):
            highest = maximum(highest, load(rows, k * _STRIP + x, WIDTH))
        store(out, x, WIDTH, highest)


@kernel
def _relative_exponentials(rows: np.ndarray, highest: np.ndarray) -> None:
    for k in range(len(rows)):
        for x in range(_STRIP):
            rows[k, x] -= highest[x]
    exponentiate(rows)


@kernel
def _softmax(scores: np.ndarray, strip: np.ndarray, out: np.ndarray) -> None:
    classes, length = scores.shape
    for x in range(0, length, WIDTH):
        left = length - x
        highest, total = load(scores, x, left), zeros()
        for k in range(1, classes):
            highest = maximum(highest, load(scores, k * length + x, left))
        for k in range(classes):
            odds = exponential(add_scaled(load(scores, k * length + x, left), f32(-1), highest))
            store(strip, k * WIDTH, WIDTH, odds)
            total = add_scaled(total, f32(1), odds)
        for k in range(classes):
            store(out, k * length + x, left, divided(load(strip, k * WIDTH, WIDTH), total))


@kernel
def _score(
    base: np.ndarray,
    starts: np.ndarray,
    exponents: np.ndarray,
    outputs: np.ndarray,
    bias: np.ndarray,
    normalised: bool,
    familiar: np.float32,
    inputs: np.ndarray,
    units: np.ndarray,
    scores: np.ndarray,
    spare: np.ndarray,
    strips: np.ndarray,
    out: np.ndarray,
) -> None:
    size, classes, length = len(starts), len(bias), out.shape[1]
    zero = np.zeros(max(len(units), len(scores)), f32)
    nearest = spare[0]
    inputs[size + 1] = 1
    for start in range(0, length, _STRIP):
        count = min(_STRIP, length - start)
        for x in range(0, _STRIP, WIDTH):
            squares = zeros()
            for k in range(size):
                for ahead in range(_STRIP, _STRIP + WIDTH, 16):
                    prefetch(base, starts[k] + start + x + ahead)
                values = load(base, starts[k] + start + x, count - x)
                store(inputs, k * _STRIP + x, WIDTH, values)
                squares = add_squares(squares, values)
            store(inputs, size * _STRIP + x, WIDTH, squares)
        product(exponents, inputs, strips[: size + 2], units, zero)
        if normalised or len(out) > classes:
            _highest(units, nearest)
        if normalised:
            _relative_exponentials(units, nearest)
        else:
            exponentiate(units)
        product(outputs, units, strips[: len(units)], scores, zero)
        for k in range(classes):
            row, offset, own, total = out[k, start:], bias[k], scores[k], scores[-1]
            for x in range(count):
                row[x] = (own[x] / total[x] if normalised else own[x]) + offset
        if len(out) > classes:
            row = out[classes, start:]
            for x in range(count):
                strange = min(-nearest[x] / familiar, f32(100))
                row[x] = f32(1) / (f32(1) + strange * strange * strange * strange)
