"""How the staged model learns. There are two recipes, and every model takes a blend of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..features.planes import Feature

_SMALL, _LARGE = 0.4, 0.68  # how much of the classes' variance survives a wide average


class Recipe(NamedTuple):
    families: Mapping[str, float]  # how much a family of features counts, if not 1
    fisher: float  # the discriminants' share of the components' variance
    width: float  # of the units; the components' total variance is 1
    ridge: float
    sharpness: float
    prior: float  # the power of a class's share of the image
    half_size_weight: float  # this and the next are relative to the paint's
    guess_weight: float
    outline_weight: float

    def weights(self, features: Sequence[Feature]) -> np.ndarray:
        return np.array([self.families.get(feature.family, 1.0) for feature in features])


OBJECTS = Recipe(
    families={
        "wide energy": 0.5,
        "energy ratio": 0.0,
        "coherence": 0.7,
        "wide coherence": 0.0,
        "brightness": 0.6,
        "narrow energy": 0.7,
        "fine shape": 2.9,
        "shape": 1.7,
        "enclosure": 1.7,
        "edge enclosure": 0.3,
    },
    fisher=0.2,
    width=1.2,
    ridge=4e-4,
    sharpness=4.0,
    prior=1.05,
    half_size_weight=0.3,
    guess_weight=0.0,
    outline_weight=3.8,
)
REGIONS = Recipe(
    families={"wide energy": 1.7, "coherence": 0.8, "narrow energy": 2.5},
    fisher=0.45,
    width=1.4,
    ridge=1.3e-4,
    sharpness=6.4,
    prior=0.7,
    half_size_weight=0.0,
    guess_weight=1.2,
    outline_weight=2.4,
)


def blended(share: float) -> Recipe:
    """From OBJECTS at 0 to REGIONS at 1."""

    def between(first: float, second: float) -> float:
        return first + share * (second - first)

    names = OBJECTS.families.keys() | REGIONS.families.keys()
    families = {name: between(OBJECTS.families.get(name, 1.0), REGIONS.families.get(name, 1.0)) for name in names}
    return Recipe(families, *map(between, OBJECTS[1:], REGIONS[1:]))


def region_share(probabilities: np.ndarray, averaged: np.ndarray) -> float:
    """0 where classes come as small or thin objects, 1 where they fill regions. Both arrays are cells x classes.

    The measure is Unser and Eden's eigenvalue, taken of each class's probability. The finest class counts half.
    """
    surviving = np.minimum(averaged.var(axis=0) / np.maximum(probabilities.var(axis=0), 1e-12), 1)
    return float(np.interp((surviving.mean() + surviving.min()) / 2, (_SMALL, _LARGE), (0, 1)))
