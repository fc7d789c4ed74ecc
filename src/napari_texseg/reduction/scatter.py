"""Scatter matrices that accumulate batch by batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Scatter:
    """The total weight, mean and covariance of some samples, in float64."""

    weight: float
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = np.ones(len(samples)) if weights is None else weights
        total = float(weights.sum())
        shares = weights / (total or 1)
        mean = shares @ samples
        spread = (samples - mean) * np.sqrt(shares)[:, None]
        return cls(total, mean, spread.T @ spread)

    def __add__(self, other: "Scatter") -> "Scatter":
        share, gap = other.weight / (self.weight + other.weight or 1), other.mean - self.mean
        blend = (1 - share) * self.covariance + share * other.covariance + share * (1 - share) * np.outer(gap, gap)
        return Scatter(self.weight + other.weight, self.mean + share * gap, blend)


def merged(parts: Iterable[Scatter]) -> Scatter:
    return reduce(Scatter.__add__, parts)


def within(classes: Iterable[Scatter]) -> np.ndarray:
    parts = list(classes)
    return np.sum([part.weight * part.covariance for part in parts], axis=0) / sum(part.weight for part in parts)
