"""What the fits of all stages share."""

import numpy as np

from ..classify.fitting import MAX_CENTRES, NetworkSettings, fit_wide_network
from ..classify.network import Network
from ..classify.stages import guide
from ..reduction.linear import Projection
from .samples import Samples
from .training_set import TrainingSet


def enough_centres(least: int, training_set: TrainingSet) -> int:
    return min(max(least, training_set.constants.centres_a_class * len(training_set.ids)), MAX_CENTRES)


def wide_network(
    samples: Samples, classes: int, centres: int, width: float, ridge: float, settings: NetworkSettings
) -> Network:
    seeds, targets = samples.features[samples.drawn(centres, "centres")], np.eye(classes)[samples.classes] - 1 / classes
    return fit_wide_network(samples.features, targets, samples.weights, seeds, width, ridge, settings)


def projected(samples: Samples, projection: Projection) -> Samples:
    centred = samples.features - projection.mean.astype(np.float32)
    return samples._replace(features=centred @ projection.matrix.astype(np.float32))


def edge_contrast(training_set: TrainingSet, narrow_set: int, size: int) -> float:
    """The typical step between neighbouring cells of a guide. It is learnt once, so no tile has a say in it."""
    guides = [guide(window.maps.narrow[narrow_set:], size) for window in training_set.context_features]
    steps = [np.diff(one.values, axis=axis) for one in guides if one for axis in (2, 3)]
    squares, cells = sum(float(np.vdot(step, step)) for step in steps), sum(step[0].size for step in steps)
    return max((squares / max(cells, 1)) ** 0.5, 1e-3)
