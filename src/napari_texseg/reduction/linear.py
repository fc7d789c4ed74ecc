"""Linear feature reduction. KLT, MKLT and Fisher's discriminants are one generalised eigenproblem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..errors import InputError
from .scatter import Scatter, merged, within

_NULL = 1e-9  # of the largest eigenvalue of a correlation matrix; float32 features hold nothing below it


@dataclass(frozen=True, eq=False)
class Projection:
    """components = (features - mean) @ matrix, in order of falling eigenvalue."""

    mean: np.ndarray
    matrix: np.ndarray
    eigenvalues: np.ndarray

    def __post_init__(self) -> None:
        if self.matrix.shape != (*self.mean.shape, *self.eigenvalues.shape) or self.matrix.ndim != 2:
            raise InputError("The projection's arrays do not fit together.")

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return (samples - self.mean) @ self.matrix

    @property
    def offset(self) -> np.ndarray:
        return -self.mean @ self.matrix

    def first(self, count: int) -> Self:
        return type(self)(self.mean, self.matrix[:, :count], self.eigenvalues[:count])


def klt(total: Scatter) -> Projection:
    check_varies(total)
    return _diagonalise(total.mean, total.covariance, np.eye(len(total.mean)))


def standardised_klt(total: Scatter, weights: np.ndarray | float = 1.0) -> Projection:
    """The KLT of features that are scaled to unit variance, and then weighted."""
    check_varies(total)
    scale = np.where(_varies(total), weights, 0) / np.sqrt(np.maximum(np.diag(total.covariance), 1e-300))
    return _diagonalise(total.mean, total.covariance, np.diag(scale))


def mklt(fine: Scatter, coarse: Scatter) -> Projection:
    """Unser and Eden, eq. 4: the directions that lose the least energy from the fine level to the coarse one."""
    return _diagonalise(fine.mean, coarse.covariance, whitening(fine))


def mklt_among_leading(fine: Scatter, coarse: Scatter, weights: np.ndarray, count: int) -> Projection:
    """The MKLT within the first principal components of the standardised, weighted features."""
    leading = standardised_klt(fine, weights).first(count)
    kept = leading.eigenvalues > _NULL * leading.eigenvalues[0]
    return _diagonalise(fine.mean, coarse.covariance, leading.matrix[:, kept] / np.sqrt(leading.eigenvalues[kept]))


def mklt_within(fine: Scatter, coarse: Scatter, matrix: np.ndarray) -> Projection:
    """The MKLT among the components that the columns of a matrix make."""
    components = Scatter(fine.weight, np.zeros(matrix.shape[1]), matrix.T @ fine.covariance @ matrix)
    return _diagonalise(fine.mean, coarse.covariance, matrix @ whitening(components))


def continued(earlier: Projection, coarser: Scatter) -> Projection:
    """The MKLT iterated (section III-D): whiten an earlier one's components at its coarse level, and go one further."""
    whitened = earlier.matrix / np.sqrt(np.maximum(earlier.eigenvalues, _NULL))
    return _diagonalise(earlier.mean, coarser.covariance, whitened)


def fisher(
    classes: Sequence[Scatter], shrinkage: float = 0.0, spread: float = 0.0, nuisance: np.ndarray | float = 0.0
) -> Projection:
    """Fisher's discriminants (eq. 6); the eigenvalues are the ratios of between- to within-class variance.

    With few samples, `shrinkage` pulls the within-class scatter towards the features' own variances, and `spread`
    adds a share of the total scatter to the between-class one, which orders the components past the last class.
    `nuisance` is the scatter of changes that should not matter.
    """
    total, inside = merged(classes), within(classes)
    own = np.diag(total.covariance)
    varied = _varies(total)
    # The floor keeps a direction that separates the classes perfectly, and so has no scatter within them.
    level = max(np.mean(np.diag(inside)[varied] / own[varied]), 1e-3) if varied.any() else 0.0
    steadied = (1 - shrinkage) * inside + shrinkage * level * np.diag(own) + nuisance + 1e-7 * total.covariance
    target = total.covariance - inside + spread * total.covariance
    return _diagonalise(total.mean, target, whitening(Scatter(total.weight, total.mean, steadied)))


def whitening(scatter: Scatter) -> np.ndarray:
    """Columns that turn the scatter into the identity, within the subspace where it is not null."""
    check_varies(scatter)
    varied = _varies(scatter)
    scale = np.where(varied, 1 / np.sqrt(np.where(varied, np.diag(scatter.covariance), 1)), 0)
    values, vectors = np.linalg.eigh(scatter.covariance * np.outer(scale, scale))
    kept = values > _NULL * values[-1]
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])


def separabilities(classes: Sequence[Scatter], matrix: np.ndarray) -> np.ndarray:
    """β of each column of the matrix: between-class over within-class variance."""
    inside = variances(within(classes), matrix)
    return (variances(merged(classes).covariance, matrix) - inside) / np.maximum(inside, np.finfo(float).tiny ** 0.5)


def variances(covariance: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.sum(matrix * (covariance @ matrix), axis=0)


def beyond_rounding(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Which features vary by more than their float32 rounding."""
    return variance > (3e-7 * mean) ** 2


def _varies(scatter: Scatter) -> np.ndarray:
    return beyond_rounding(scatter.mean, np.diag(scatter.covariance))


def check_varies(scatter: Scatter) -> None:
    if not _varies(scatter).any():
        raise InputError("The image is constant or tiny, so nothing tells regions apart. Use one with some texture.")


def _diagonalise(mean: np.ndarray, target: np.ndarray, basis: np.ndarray) -> Projection:
    values, vectors = np.linalg.eigh(basis.T @ target @ basis)
    matrix = basis @ vectors[:, ::-1]
    signs = np.sign(matrix[np.abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])])
    return Projection(mean, matrix * signs, values[::-1].copy())
