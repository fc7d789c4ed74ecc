"""How the staged model learns. There are two recipes, and every model takes a blend of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.planes import Feature


class Families(NamedTuple):
    """How much each family of features counts. Any other counts 1."""

    wide_energy: float = 1.0
    energy_ratio: float = 1.0
    coherence: float = 1.0
    wide_coherence: float = 1.0
    brightness: float = 1.0
    fine_shape: float = 1.0
    shape: float = 1.0
    hollows: float = 1.0
    calm: float = 1.0
    enclosure: float = 1.0
    edge_enclosure: float = 1.0
    narrow_energy: float = 1.0


class Recipe(NamedTuple):
    families: Families
    fisher: float  # the discriminants' share of the components' variance
    width: float  # of the units; the components' total variance is 1
    ridge: float
    sharpness: float
    prior: float  # the power of a class's share of the image
    half_size_weight: float  # this and the next are relative to the paint's
    guess_weight: float
    blur: float  # of the copies, in pixels
    outline_weight: float

    def weights(self, features: Sequence[Feature]) -> np.ndarray:
        by_family = self.families._asdict()
        return np.array([by_family.get(feature.family.replace(" ", "_"), 1.0) for feature in features])

    def towards(self, other: "Recipe", share: float) -> "Recipe":
        """The blend of two recipes, from this one at 0 to the other at 1."""

        def between(first: float, second: float) -> float:
            return first + share * (second - first)

        return Recipe(Families(*map(between, self.families, other.families)), *map(between, self[1:], other[1:]))


def surviving_share(probabilities: np.ndarray, averaged: np.ndarray) -> float:
    """Low where classes come as small or thin objects, high where they fill regions. Both arrays are cells x classes.

    The measure is Unser and Eden's eigenvalue, taken of each class's probability. The finest class counts half.
    """
    surviving = np.minimum(averaged.var(axis=0) / np.maximum(probabilities.var(axis=0), 1e-12), 1)
    return float((surviving.mean() + surviving.min()) / 2)
