"""Fitting the network that tells what is unfamiliar."""

import numpy as np

from ..classify.fitting import k_means, squared_distances
from ..classify.lookout import SIGMA, Lookout, averaged
from ..classify.network import Network
from ..reduction.linear import Projection
from .augmentation import near_borders
from .casts import Casts
from .metric import Metric
from .samples import Samples
from .training_set import TrainingSet

_MOST_SAMPLES, _LEAST_PER_CLASS, _ROUGHLY = 2000, 40, 0.05
_BORDER_WEIGHT = 0.5


def fit_lookout(training_set: TrainingSet, used: np.ndarray, casts: Casts | None) -> Lookout:
    """`used` says which of the features the model keeps.

    Borders between painted classes are familiar too, and so is any paint with the cast of another painted image.
    """
    constants, count = training_set.constants, len(training_set.ids)
    both = Samples.joined([training_set.painted.wide, training_set.unpainted.wide])
    both = both._replace(features=training_set.values_at(both, lambda window: [averaged(window.planes)]))
    is_painted = np.arange(len(both.classes)) < len(training_set.painted.wide.classes)
    painted, unpainted = both.take(is_painted), both.take(~is_painted)
    features = [one._replace(width=np.hypot(one.width, SIGMA)) for one in training_set.extractor.outputs]
    borders = near_borders(painted, features, constants.furthest_border)[0]
    parts = [painted.weighing(1, balance=1), borders.weighing(_BORDER_WEIGHT)]
    if casts:
        parts.append(parts[0].copies(painted.features + casts.changes(painted), 1))
    samples = Samples.joined(parts)
    samples = samples.take(samples.drawn(max(_MOST_SAMPLES, _LEAST_PER_CLASS * count), "lookout"))
    projection = _whitening(training_set, samples, used)
    points, each = projection(samples.features[:, used]), max(constants.lookout_centres // count // 2, 1)
    rows = [samples.classes == c for c in np.unique(samples.classes)]
    fitted, distances = zip(*(_fitted(points[own], samples.places[own], each) for own in rows), strict=True)
    centres, usual = np.concatenate(fitted), max(np.quantile(np.concatenate(distances), constants.usual_paint), 1e-3)
    if len(around := unpainted.features):
        from_centres = squared_distances(projection(around[:, used]), centres).min(axis=1)
        usual = max(usual, np.quantile(from_centres, constants.usual_surroundings))
    # A class that varies more than the others may lie further from its centres.
    by_class = [max(usual, np.quantile(one, constants.usual_paint)) for one in distances]
    widths, ones = np.sqrt(np.repeat(by_class, list(map(len, fitted)))), np.ones((len(centres), 1))
    return Lookout(projection, Network(centres, widths, ones, np.zeros(1), False, 1.0, constants.unfamiliar_distance))


def _whitening(training_set: TrainingSet, samples: Samples, used: np.ndarray) -> Projection:
    """Direction is left out: a turned image is no stranger."""
    constants = training_set.constants
    undirected = np.array([feature.family != "direction" for feature in training_set.extractor.outputs], float)
    metric = Metric.of(samples, samples, undirected, constants)
    variances, axes = np.linalg.eigh(metric.spread)
    matrix = metric.basis @ (axes / np.sqrt(np.maximum(variances, 0) + constants.lookout_floor))
    return Projection(metric.mean[used], matrix[used], np.ones(matrix.shape[1]))


def _fitted(points: np.ndarray, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres for each half of a class's paint, and each point's squared distance from those of the other half.

    Centres hug their own strokes. How far paint usually lies from them shows only in paint that they have not seen.
    """
    along = places[:, 4 + np.ptp(places[:, 4:], axis=0).argmax()]
    halves = [rows for rows in np.array_split(np.argsort(along, kind="stable"), 2) if len(rows)]
    fitted = [k_means(points[rows], points[rows[:: -(-len(rows) // count)]], _ROUGHLY) for rows in halves]
    distances = np.zeros(len(points))
    for rows, others in zip(halves, fitted[::-1], strict=True):
        distances[rows] = squared_distances(points[rows], others).min(axis=1)
    return np.concatenate(fitted), distances
