"""Spatial refinement of class probabilities: smoothing, coarse-to-fine borders and relaxation labelling."""

from dataclasses import dataclass

import numpy as np

from ..errors import check_range
from ..features.planes import Planes


@dataclass(frozen=True)
class Refinement:
    """smoothing: sigma, in pixels, of a Gaussian average of the probabilities.
    borders: how many finer averages, each of half the sigma, get a say. They change little inside a region, where
        the coarse one is sure, and move a border to where the texture changes.
    relaxation: rounds in which each cell's probabilities are weighed by the support of its neighbours.
    """

    smoothing: float = 0.0
    borders: int = 0
    relaxation: int = 0

    def __post_init__(self) -> None:
        check_range("smoothing", self.smoothing, 0.0, 64.0)
        check_range("borders", self.borders, 0, 4)
        check_range("relaxation", self.relaxation, 0, 10)

    def __call__(self, raw: Planes, classes: int | None = None) -> Planes:
        """Planes after the first `classes` are only smoothed."""
        refined = raw.averaged(self.smoothing) if self.smoothing else raw
        for octave in range(1, self.borders + 1):
            refined = _weighed(refined, raw.averaged(self.smoothing / 2**octave).values[:classes], damping=0.25)
        evidence = refined.values
        for _ in range(self.relaxation):
            support = refined.averaged(max(self.smoothing, 1.5 * raw.step[2]))
            refined = _weighed(support.with_values(evidence), support.values[:classes], damping=0.1)
        return refined


def _weighed(probabilities: Planes, opinion: np.ndarray, damping: float) -> Planes:
    """Damping keeps an opinion from ruling a class out."""
    values = probabilities.values.copy()
    product = values[: len(opinion)]
    product *= opinion + np.float32(damping)
    product /= sum(product)
    return probabilities.with_values(values)
