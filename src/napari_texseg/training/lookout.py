"""Fitting the network that tells what is unfamiliar."""

import numpy as np

from ..classify.fitting import k_means, squared_distances
from ..classify.lookout import Lookout
from ..classify.network import Network
from ..reduction.linear import Projection
from .augmentation import near_borders
from .metric import Metric
from .samples import Samples
from .training_set import TrainingSet

_MOST_SAMPLES, _ROUGHLY = 2000, 0.05


def fit_lookout(training_set: TrainingSet, used: np.ndarray) -> Lookout:
    """`used` says which of the features the model keeps. Borders between painted classes are familiar too."""
    constants, painted, features = training_set.constants, training_set.painted.wide, training_set.extractor.outputs
    balanced = painted.weighing(1, balance=1)
    samples = Samples.joined([balanced, near_borders(painted, features, constants.furthest_border)[0].weighing(0.5)])
    samples = samples.take(samples.drawn(_MOST_SAMPLES, "lookout"))
    undirected = np.array([feature.family != "direction" for feature in features], float)
    metric = Metric.of(painted, samples, undirected, constants)
    variances, axes = np.linalg.eigh(metric.spread)
    matrix = metric.basis @ (axes / np.sqrt(np.maximum(variances, 0) + constants.lookout_floor))
    projection = Projection(metric.mean[used], matrix[used], np.ones(matrix.shape[1]))
    points = projection(samples.features[:, used]).astype(np.float32)
    # Centres hug their own strokes. How far paint usually lies from them shows only in paint that they have not seen.
    in_first = _in_first_half(samples)
    halves = [half for half in (points[in_first], points[~in_first]) if len(half)]
    fitted = [k_means(half, half[: constants.lookout_centres // 2], _ROUGHLY).astype(float) for half in halves]
    distances = [squared_distances(half, other).min(axis=1) for half, other in zip(halves, fitted[::-1], strict=True)]
    centres, usual = np.concatenate(fitted), max(np.quantile(np.concatenate(distances), constants.usual_paint), 1e-3)
    if len(around := training_set.unpainted.wide.features):
        from_centres = squared_distances(projection(around[:, used]), centres).min(axis=1)
        usual = max(usual, np.quantile(from_centres, constants.usual_surroundings))
    ones = np.ones(len(centres))
    network = Network(centres, usual**0.5 * ones, ones[:, None], np.zeros(1), False, 1.0, constants.unfamiliar_distance)
    return Lookout(projection, network)


def _in_first_half(samples: Samples) -> np.ndarray:
    """Each class is cut in two, across the longer side of its paint."""
    in_first = np.zeros(len(samples.classes), bool)
    for c in np.unique(samples.classes):
        places = samples.places[samples.classes == c, 4:]
        along = places[:, np.ptp(places, axis=0).argmax()]
        in_first[samples.classes == c] = along <= np.median(along)
    return in_first
