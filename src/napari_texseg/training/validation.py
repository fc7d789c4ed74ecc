"""How well strokes agree with each other, and which features they turn on."""

from collections.abc import Callable

import numpy as np

from ..classify.stages import FeatureStage
from ..engine.parallel import parallel
from ..reduction.linear import Projection
from ..reduction.scatter import merged, within
from .folds import NEVER, assign_folds
from .samples import Samples

_MOST_SAMPLES, _LEAST_PER_CLASS = 2000, 200


def held_out_confusion(samples: Samples, learn: Callable[[Samples], FeatureStage], stride: int) -> np.ndarray:
    """At [i, j], the painted pixels of class i that a first network, fitted without their stroke, gives class j."""
    count = samples.classes.max() + 1
    folds = assign_folds(samples.places, samples.classes, samples.weights, stride)
    quotas = dict.fromkeys(range(count), max(_MOST_SAMPLES // count, _LEAST_PER_CLASS))

    def tally(fold: int) -> np.ndarray:
        held_out, counts = samples.take(folds == fold), np.zeros((count, count))
        found = learn(samples.take(folds != fold).first(quotas)).on_samples(held_out.features).argmax(axis=0)
        np.add.at(counts, (held_out.classes, found), held_out.weights * stride**2)
        return counts

    return sum(parallel(tally, np.setdiff1d(folds, [NEVER]).tolist()), np.zeros((count, count)))


def importance(samples: Samples, projection: Projection) -> np.ndarray:
    """Each feature's share of the between-class variance of the components."""
    scatters = samples.class_scatters(samples.features)
    between = merged(scatters).covariance - within(scatters)
    shares = np.maximum(np.sum(projection.matrix * (between @ projection.matrix), axis=1), 0)
    return shares / (shares.sum() or 1)
