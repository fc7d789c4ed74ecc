"""The reduction before a wide network. It decides which differences between two cells count."""

from dataclasses import dataclass

import numpy as np

from ..reduction import linear
from ..reduction.linear import Projection
from ..reduction.scatter import Scatter, merged, within
from .samples import Samples

_RELEVANCE = 0.85  # how much of a feature's weight depends on how well it alone separates the classes
_SHRINKAGE, _NUISANCE = 0.25, 0.5


@dataclass(frozen=True, eq=False)
class Metric:
    """Standardised features, or components of a reduction that is given. `spread` is their scatter in the image."""

    spread: Scatter
    basis: np.ndarray

    @classmethod
    def of(cls, spread: Scatter, weights: np.ndarray, given: Projection | None = None) -> "Metric":
        axes = np.diag(weights)[:, (weights > 0) & linear.varies(spread)] if given is None else given.matrix
        axes = axes if axes.size else np.zeros((len(weights), 1))  # an image smaller than a cell
        lengths = np.sqrt(linear.variances(spread.covariance, np.sign(axes) if given is None else axes))
        return cls(spread, axes / np.maximum(lengths, 1e-15))

    def plain(self) -> Projection:
        return self._projection([(self.basis, 1.0)])

    def reduced(self, samples: Samples, count: int, fisher: float, changes: np.ndarray | None = None) -> Projection:
        """Fisher's discriminants, with this share of the variance, then principal components of the features that
        bear on the classes: `count` in all. The discriminants avoid `changes`, which should not matter.
        """
        inputs = (samples.features - self.spread.mean.astype(np.float32)) @ self.basis.astype(np.float32)
        rows = [samples.classes == c for c in np.unique(samples.classes)]
        classes = [Scatter.of(inputs[own], samples.weights[own] / samples.weights[own].sum()) for own in rows]
        inside, total = np.diag(within(classes)), np.diag(merged(classes).covariance)
        relevance = (total - inside) / np.maximum(total, 1e-30)
        relevant = self.basis * np.sqrt(1 - _RELEVANCE + _RELEVANCE * relevance / max(relevance.mean(), 1e-30))
        parts = []
        if fisher and len(classes) > 1 and total.any():
            steadying = _SHRINKAGE * max(np.mean(inside), 1e-3) * np.eye(len(inside))
            if changes is not None:
                steadying += _NUISANCE * Scatter.of(changes @ self.basis.astype(np.float32)).covariance
            found = linear.fisher(classes, nuisance=steadying).first(min(len(classes) - 1, count))
            parts.append((self.basis @ found.matrix, fisher))
            count -= len(found.eigenvalues)
        if count:
            vectors = np.linalg.eigh(relevant.T @ self.spread.covariance @ relevant)[1]
            parts.append((relevant @ vectors[:, ::-1][:, :count], 1 - fisher))
        return self._projection(parts)

    def _projection(self, parts: list[tuple[np.ndarray, float]]) -> Projection:
        """Each matrix gets its share of a total variance of 1."""
        total = sum(share for _, share in parts)
        sizes = [max(linear.variances(self.spread.covariance, matrix).sum(), 1e-30) for matrix, _ in parts]
        matrix = np.hstack([m * np.sqrt(share / total / size) for (m, share), size in zip(parts, sizes, strict=True)])
        return Projection(self.spread.mean, matrix, linear.variances(self.spread.covariance, matrix))
