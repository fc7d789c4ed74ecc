"""Direction and brightness change from image to image, so they count only where nothing else tells classes apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..classify.fitting import squared_distances
from ..features.planes import Feature, Response
from .augmentation import jittered
from .constants import Constants, Ramp
from .samples import Samples
from .training_set import TrainingSet

_PAINTED_PER_CLASS = 50


class Cues(NamedTuple):
    """How much a model relies on each, from 0 to 1."""

    direction: float
    brightness: float

    @classmethod
    def of(cls, training_set: TrainingSet, oriented: bool | None) -> "Cues":
        painted, unpainted, constants = training_set.painted.wide, training_set.unpainted.wide, training_set.constants
        features, black = training_set.extractor.outputs, training_set.extractor.intensity.black
        few = painted.first(dict.fromkeys(np.unique(painted.classes).tolist(), _PAINTED_PER_CLASS))
        samples = Samples.joined([few, _guessed(painted, unpainted)])
        directed = np.array([feature.family == "direction" for feature in features])
        varied = jittered(samples, features, black, constants.trial_jitter, constants)
        direction = _reliance(_separations(samples, directed), _separations(samples, ~directed), constants)
        usable = ~directed | (direction > 0.5)
        brightness = _reliance(_separations(samples, usable), _separations(varied, usable), constants)
        brightness = max(brightness, _only_in_brightness(training_set))
        return cls(direction if oriented is None else float(oriented), brightness)

    @property
    def jitter(self) -> float:
        """How far to vary gain and light in training."""
        return 1 - self.brightness

    def weights(self, features: Sequence[Feature], boost: float) -> np.ndarray:
        """How much each feature counts on that account."""
        by_family = {"direction": self.direction, "brightness": 1 + boost * self.brightness}
        return np.array([by_family.get(feature.family, 1.0) for feature in features])


def plainness(samples: Samples, constants: Constants) -> float:
    """1 where, for every pair of classes, a single one of these features tells them apart; 0 where none does."""
    separations = _separations(samples, np.ones(samples.features.shape[1], bool))
    least = np.min(separations[np.triu_indices_from(separations, 1)], initial=np.inf)
    return float(np.interp(least, constants.plain_separations, constants.plain_worth))


def _only_in_brightness(training_set: TrainingSet) -> float:
    """1 where two classes clearly differ in brightness, and hardly in their finest texture.

    While one of them is rare, its shape tells it too: it is a spot. That fails in an image where it is common.
    """
    painted, constants = training_set.painted, training_set.constants
    if not painted.narrow:
        return 0.0
    is_brightness = np.array([feature.response is Response.BRIGHTNESS for feature in training_set.extractor.outputs])
    is_energy = [feature.family == "narrow energy" for feature in training_set.context_features[0].narrow[0].features]
    energies, classes = painted.narrow[0].features[:, is_energy], painted.narrow[0].classes
    medians = np.array([np.median(energies[classes == c], axis=0) for c in np.unique(painted.wide.classes)])
    differences = np.abs(medians - medians[:, None]).max(axis=2, initial=0)
    is_clear = _ramp(_separations(painted.wide, is_brightness), constants.phase_clear)
    return float(np.max(is_clear * _ramp(differences, constants.phase_same_texture)))


def _guessed(painted: Samples, unpainted: Samples) -> Samples:
    """Each cell gets the class with the nearest mean. On a few strokes alone, many features separate by chance."""
    means, variances = _moments(painted, np.ones(painted.features.shape[1], bool))
    precision = 1 / (variances.mean(axis=0) + 1e-4 * means.var(axis=0) + 1e-9)
    evidence = means.var(axis=0) * precision
    scale = np.sqrt(precision * evidence / (1 + evidence))
    return unpainted._replace(classes=squared_distances(unpainted.features * scale, means * scale).argmin(axis=1))


def _moments(samples: Samples, columns: np.ndarray) -> list[np.ndarray]:
    classes = [samples.features[samples.classes == c][:, columns] for c in np.unique(samples.classes)]
    return [np.array([moment(own, axis=0, dtype=float) for own in classes]) for moment in (np.mean, np.var)]


def _separations(samples: Samples, columns: np.ndarray) -> np.ndarray:
    """For each pair of classes, that of the best feature."""
    means, variances = _moments(samples, columns)
    floor = 1e-4 * means.var(axis=0) + 1e-9
    gaps = (np.abs(means - m) / np.sqrt((variances + v) / 2 + floor) for m, v in zip(means, variances, strict=True))
    return np.array([gap.max(axis=1, initial=0) for gap in gaps])


def _reliance(with_cue: np.ndarray, without: np.ndarray, constants: Constants) -> float:
    better = _ramp(with_cue / np.maximum(without, 1e-9), constants.cue_far_better)
    return float(np.max(better * _ramp(with_cue, constants.cue_clear) * _ramp(without, constants.cue_needed)))


def _ramp(values: np.ndarray, ends: Ramp) -> np.ndarray:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)
