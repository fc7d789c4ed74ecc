"""The cast of each painted image: what its stain, light and focus add to the features of all its classes.

A few strokes on a new image are often of one class. Left alone, a network would learn that all of that image is. So
the paint of every image is also shown with the casts of the others.
"""

from typing import NamedTuple

import numpy as np

from ..classify.stages import FeatureStage
from .samples import Samples
from .training_set import TrainingSet


class Casts(NamedTuple):
    images: np.ndarray  # their numbers, rising
    offsets: np.ndarray  # images x features

    @classmethod
    def of(cls, cells: Samples, classes: np.ndarray) -> "Casts":
        """Each cell is compared with its own class, so that an image which only holds more of one has no cast."""
        residuals = cells.features.copy()
        for c in np.unique(classes):
            residuals[classes == c] -= cells.features[classes == c].mean(axis=0)
        images = np.unique(cells.images)
        return cls(images, np.array([residuals[cells.images == image].mean(axis=0) for image in images]))

    def changes(self, samples: Samples) -> np.ndarray:
        """What to add to each sample's features, to give it the cast of any one of the images."""
        own = np.minimum(np.searchsorted(self.images, samples.images), len(self.images) - 1)
        other = (samples.lots("cast") * len(self.images)).astype(int)
        return (self.offsets[other] - self.offsets[own]) * (self.images[own] == samples.images)[:, None]


def casts_of(training_set: TrainingSet, first_look: FeatureStage) -> tuple[Casts, Casts | None] | None:
    """Those of the features, and of the first narrow set. None if only one image is painted."""
    if (cells := training_set.each_image) is None or not len(cells.wide.classes):
        return None
    classes = first_look.on_samples(cells.wide.features).argmax(axis=0)
    return Casts.of(cells.wide, classes), Casts.of(cells.narrow[0], classes) if cells.narrow else None
