"""Choosing scales, orientation, smoothing and stride from the strokes."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..classify.refinement import Refinement
from ..engine.parallel import parallel
from ..features import Features, PyramidFeatures
from ..settings import Settings
from .learner import Learner
from .training_set import TrainingSet
from .validation import CrossValidation

# A few strokes are weak evidence, so a choice must earn its place: these multiply its held-out error.
_LEVEL_HANDICAPS = {3: 1.0, 2: 1.1, 4: 1.1}
_VOLUME_LEVEL_HANDICAPS = {2: 1.0, 1: 1.1}  # deeper pyramids need halos that dwarf a 3-D tile
_INVARIANT_HANDICAP = 1.02
_EXACT_HANDICAP, _CLEAR_GAIN = 1.4, 0.08
_UNSEEN_ERROR = 0.05  # added to held-out errors, since strokes avoid the hard places
_SMOOTHINGS = (0.0, 2.0, 4.0, 7.0, 11.0)
_TOLERANCE = 0.005
_HARMLESS_CHANGE = 0.04
_THIN_SHARE = 0.4
PLAINLY_RIGHT, MAYBE_PLAIN = 0.02, 0.25  # held-out errors of brightness alone


def candidates(settings: Settings, stride: int, volumetric: bool) -> dict[PyramidFeatures, float]:
    """The pyramids that the settings leave open, the default first, each with its handicap."""
    if settings.reduction in ("mklt", "klt"):  # which are fitted once, to all the features
        return {settings.pyramid(PyramidFeatures(stride=stride)): 1.0}
    handicaps: dict[PyramidFeatures, float] = {}
    by_level = _VOLUME_LEVEL_HANDICAPS if volumetric else _LEVEL_HANDICAPS
    for levels, oriented in product(by_level, (True, False)):
        features = settings.pyramid(PyramidFeatures(levels, oriented, stride))
        handicaps.setdefault(features, by_level[levels] * (1 if oriented else _INVARIANT_HANDICAP))
    return handicaps


def restricted(learner: Learner, training_set: TrainingSet, features: Features) -> Learner:
    """The learner, on those of the training set's features that a smaller pyramid has."""
    position = {feature: column for column, feature in enumerate(training_set.extractor.outputs)}
    wanted = replace(training_set.extractor, features=features).outputs
    return replace(learner, columns=np.array([position[feature] for feature in wanted]))


def choose_pyramid(
    training_set: TrainingSet, learner: Learner, handicaps: dict[PyramidFeatures, float]
) -> tuple[Features, CrossValidation]:
    options = list(handicaps)
    validations = parallel(
        lambda features: CrossValidation(training_set, restricted(learner, training_set, features)), options
    )
    losses = [
        (t.error(t.probabilities) + _UNSEEN_ERROR) * handicaps[o] for o, t in zip(options, validations, strict=True)
    ]
    best = int(np.argmin(losses))
    return options[best], validations[best]


def choose_jitter(validation: CrossValidation) -> CrossValidation:
    """Learn to ignore gain and light, unless brightness or contrast is what tells the classes apart."""
    other = CrossValidation(validation.training_set, replace(validation.learner, jitter=not validation.learner.jitter))
    steady, exact = (validation, other) if validation.learner.jitter else (other, validation)
    with_jitter, without = (t.error(t.probabilities) + _UNSEEN_ERROR for t in (steady, exact))
    return exact if with_jitter > min(without * _EXACT_HANDICAP, without + _CLEAR_GAIN) else steady


def succeeds(validation: CrossValidation, error: float) -> bool:
    """Does every class do at least this well on held-out strokes?"""
    confusion = validation.confusion(validation.probabilities)
    return bool(np.all(np.diag(confusion) > (1 - error) * confusion.sum(axis=1)))


def choose_smoothing(validation: CrossValidation) -> float:
    """The most that does no harm: not to held-out strokes, nor by changing far more pixels than can be wrong."""
    errors = parallel(lambda sigma: validation.error(validation.refined(Refinement(sigma))), _SMOOTHINGS)
    fitting = [sigma for sigma, error in zip(_SMOOTHINGS, errors, strict=True) if error <= min(errors) + _TOLERANCE]
    harmless = (
        sigma for sigma in reversed(fitting) if validation.changed_by(sigma) <= _HARMLESS_CHANGE + 2 * errors[0]
    )
    return next(harmless, 0.0) if validation.classifiers else 0.0


def too_coarse(validation: CrossValidation) -> bool:
    """Is a class about as thin as a cell? Then others outvote it in its cells, or a cell of smoothing wipes it out."""
    extractor, samples = validation.training_set.extractor, validation.training_set.samples
    stride = extractor.features.stride
    if stride <= (2 if extractor.aspect else 1):
        return False
    cell = np.unique(samples.places, axis=0, return_inverse=True)[1].ravel()
    outvoted = samples.weights <= np.bincount(cell, samples.weights)[cell] / 2
    if np.any(
        np.bincount(samples.classes, samples.weights * outvoted)
        > _THIN_SHARE * np.bincount(samples.classes, samples.weights)
    ):
        return True
    kept, smoothed = (
        np.diag(validation.confusion(validation.refined(Refinement(sigma)))) for sigma in (0.0, float(stride))
    )
    painted = validation.confusion(validation.probabilities).sum(axis=1)
    return bool(np.any((kept > 0.7 * painted) & (smoothed < (1 - _THIN_SHARE) * kept)))
