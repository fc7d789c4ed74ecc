"""The RBF network: Gaussian units and a linear output layer."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..kernels.arithmetic import f32, fast_exp, product
from ..kernels.buffers import empty
from ..kernels.compiler import kernel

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

    def evaluate(self, components: np.ndarray) -> np.ndarray:
        """float32 (component, ...) -> the probability of each class and, last, the familiarity."""
        rows = np.ascontiguousarray(components).reshape(len(components), -1)
        out = empty((len(self.bias) + 1, rows.shape[1]))
        # -|x - c|² / w² is linear in (x, |x|², 1), so all exponents come from one matrix product.
        precision = self.widths**-2.0
        exponents = np.vstack([2 * self.centres.T, -np.ones(len(precision)), -np.sum(self.centres**2, axis=1)])
        outputs = np.column_stack([self.sharpness * self.weights, np.ones(len(precision))])
        arrays = (np.array(a, f32, order="C") for a in (exponents * precision, outputs, self.bias))
        scratch = (empty((count, _STRIP)) for count in (len(rows) + 2, len(precision), len(out), 2))
        starts = _STRIP * np.arange(max(len(rows) + 2, len(precision)))
        _evaluate(rows, *arrays, self.normalised, f32(self.familiar), *scratch, starts, out)
        return out.reshape(-1, *components.shape[1:])


@kernel
def _exponentials(rows: np.ndarray, highest: np.ndarray, relative: bool) -> None:
    """Find each column's highest value, and exponentiate, relative to it or not."""
    for x in range(_STRIP):
        highest[x] = rows[0, x]
    last = len(rows) - 1
    for k in range(1, len(rows), 4):
        b, c, d = np.uint64(min(k + 1, last)), np.uint64(min(k + 2, last)), np.uint64(min(k + 3, last))
        for x in range(_STRIP):
            # Adding the excess, since a plain max compiles to masked stores, which are slow on AMD processors.
            highest[x] += max(max(max(rows[k, x], rows[b, x]), max(rows[c, x], rows[d, x])) - highest[x], f32(0))
    shift = f32(relative)
    for k in range(len(rows)):
        for x in range(_STRIP):
            rows[k, x] = fast_exp(rows[k, x] - shift * highest[x])


@kernel
def _evaluate(
    rows: np.ndarray,
    exponents: np.ndarray,
    outputs: np.ndarray,
    bias: np.ndarray,
    normalised: bool,
    familiar: np.float32,
    inputs: np.ndarray,
    units: np.ndarray,
    scores: np.ndarray,
    spare: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    size, classes = len(rows), len(out) - 1
    never = classes < 0  # a literal False would compile `product` a second time
    nearest, total = spare[0], spare[1]
    for start in range(0, rows.shape[1], _STRIP):
        count = min(_STRIP, rows.shape[1] - start)
        for k in range(size + 2):
            for x in range(_STRIP):
                inputs[k, x] = f32(k > size)
        for k in range(size):
            row = rows[k, start:]
            for x in range(count):
                inputs[k, x] = row[x]
                inputs[size, x] += row[x] * row[x]
        product(exponents, inputs, starts[: size + 2], units, never)
        _exponentials(units, nearest, normalised)
        product(outputs, units, starts[: len(units)], scores, never)
        for k in range(classes):
            offset = bias[k]
            for x in range(_STRIP):
                scores[k, x] = scores[k, x] / (scores[classes, x] if normalised else f32(1)) + offset
        _exponentials(scores[:classes], total, not never)
        for x in range(_STRIP):
            total[x] = 0
            strange = min(-nearest[x] / familiar, f32(100))
            nearest[x] = f32(1) / (f32(1) + strange * strange * strange * strange)
        for k in range(classes):
            for x in range(_STRIP):
                total[x] += scores[k, x]
        for k in range(classes):
            row = out[k, start:]
            for x in range(count):
                row[x] = scores[k, x] / total[x]
        row = out[classes, start:]
        for x in range(count):
            row[x] = nearest[x]
