"""The reduction before a wide network. It decides which differences between two cells count."""

from dataclasses import dataclass

import numpy as np

from ..reduction import linear
from ..reduction.linear import Projection
from ..reduction.scatter import Scatter, within
from .constants import Constants
from .samples import Samples

_MOST_FEATURES = 128  # among very many, chance alone separates a few strokes


@dataclass(frozen=True, eq=False)
class Metric:
    """inputs = (features - mean) @ basis: standardised features, or what a given reduction keeps of them."""

    mean: np.ndarray
    basis: np.ndarray
    spread: np.ndarray  # the inputs' covariance in the image
    constants: Constants

    @classmethod
    def of(
        cls,
        painted: Samples,
        unpainted: Samples,
        weights: np.ndarray,
        constants: Constants,
        given: Projection | None = None,
    ) -> "Metric":
        image = Samples.joined([painted.weighing(constants.paint_in_spread), unpainted.weighing(1)])
        shares = image.weights / image.weights.sum()
        mean = shares @ image.features
        centred = image.features - mean.astype(np.float32)
        variances = shares @ centred**2
        varies = linear.beyond_rounding(mean, variances)
        if given is None:
            usable = np.flatnonzero((weights > 0) & varies)
            ranks = np.argsort(-_relevance(painted, painted.features[:, usable]), kind="stable")
            kept = np.sort(usable[ranks[:_MOST_FEATURES]])
            basis = np.zeros((len(mean), max(len(kept), 1)))
            basis[kept, np.arange(len(kept))] = weights[kept] / np.sqrt(variances[kept])
        else:
            # The standardised features, as well as the components can tell them. Taken as they are, components
            # that hold only noise would count as much as the first.
            basis = given.matrix / np.sqrt(np.maximum(shares @ (centred @ given.matrix) ** 2, 1e-30))
            scales = np.where(varies, weights, 0) / np.sqrt(np.maximum(variances, 1e-30))
            basis = basis @ np.linalg.lstsq(centred @ basis, centred * scales, rcond=1e-4)[0]
        return cls(mean, basis, Scatter.of(centred @ basis.astype(np.float32), shares).covariance, constants)

    def plain(self) -> Projection:
        return self._projection([(np.eye(len(self.spread)), 1.0)])

    def reduced(self, samples: Samples, count: int, fisher: float, changes: np.ndarray | None = None) -> Projection:
        """`count` components: Fisher's discriminants, then principal components of what bears on the classes.

        The discriminants get the share `fisher` of the variance, and avoid `changes`, which should not matter.
        """
        basis, constants, parts = self.basis.astype(np.float32), self.constants, []
        inputs = (samples.features - self.mean.astype(np.float32)) @ basis
        if fisher and np.ptp(samples.classes) and np.ptp(inputs, axis=0).any():
            classes = samples.class_scatters(inputs)
            steadying = constants.shrinkage * max(np.mean(np.diag(within(classes))), 1e-3) * np.eye(len(self.spread))
            if changes is not None:
                steadying += constants.nuisance * Scatter.of(changes[:2000] @ basis).covariance
            found = linear.fisher(classes, nuisance=steadying).first(min(len(classes) - 1, count))
            parts.append((found.matrix, fisher))
            count -= len(found.eigenvalues)
        if count:
            relevance = _relevance(samples, inputs)
            scales = np.sqrt(1 - constants.relevance + constants.relevance * relevance / max(relevance.mean(), 1e-30))
            vectors = np.linalg.eigh(self.spread * np.outer(scales, scales))[1]
            parts.append((scales[:, None] * vectors[:, ::-1][:, :count], 1 - fisher))
        return self._projection(parts)

    def _projection(self, parts: list[tuple[np.ndarray, float]]) -> Projection:
        """Each matrix gets its share of a total variance of 1."""
        total = sum(share for _, share in parts)
        sizes = [max(linear.variances(self.spread, matrix).sum(), 1e-30) for matrix, _ in parts]
        matrix = np.hstack([m * np.sqrt(share / total / size) for (m, share), size in zip(parts, sizes, strict=True)])
        return Projection(self.mean, self.basis @ matrix, linear.variances(self.spread, matrix))


def _relevance(samples: Samples, values: np.ndarray) -> np.ndarray:
    """For each column, the share of its variance that lies between the classes."""
    weights = samples.weighing(1, balance=1).weights
    members = (samples.classes == np.unique(samples.classes)[:, None]) * weights
    centred = values - (weights @ values).astype(np.float32)
    return len(members) * np.sum((members @ centred) ** 2, axis=0) / np.maximum(weights @ centred**2, 1e-30)
