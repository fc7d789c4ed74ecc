"""Direction and brightness change from image to image, so they count only where nothing else tells classes apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..classify.fitting import squared_distances
from ..features.planes import Feature
from .augmentation import jittered
from .samples import Samples

# Each range is a ramp from "no" to "yes". Separations are in standard deviations within the classes.
_FAR_BETTER = (2.0, 3.0)  # times the separation without the cue
_CLEAR = (2.0, 3.0)
_NEEDED = (5.0, 3.0)
_PAINTED_PER_CLASS = 50
_BRIGHTNESS_BOOST, _JITTER = 3.0, 1.8
_PLAIN = (1.5, 2.0, 3.0, 5.0), (0.0, 0.17, 0.25, 1.0)  # separations, and what each is worth


class Cues(NamedTuple):
    """How much a model relies on each, from 0 to 1."""

    direction: float
    brightness: float

    @classmethod
    def of(
        cls, painted: Samples, unpainted: Samples, features: Sequence[Feature], black: np.ndarray, oriented: bool | None
    ) -> "Cues":
        few = painted.first(dict.fromkeys(np.unique(painted.classes).tolist(), _PAINTED_PER_CLASS))
        samples = Samples.joined([few, _guessed(painted, unpainted)])
        directed = np.array([feature.family == "direction" for feature in features])
        varied = jittered(samples, features, black)
        direction = _reliance(_separations(samples, directed), _separations(samples, ~directed))
        usable = ~directed | (direction > 0.5)
        brightness = _reliance(_separations(samples, usable), _separations(varied, usable))
        return cls(direction if oriented is None else float(oriented), brightness)

    @property
    def jitter(self) -> float:
        """How far to vary gain and light in training."""
        return _JITTER * (1 - self.brightness)

    def weights(self, features: Sequence[Feature]) -> np.ndarray:
        """How much each feature counts on that account."""
        by_family = {"direction": self.direction, "brightness": 1 + _BRIGHTNESS_BOOST * self.brightness}
        return np.array([by_family.get(feature.family, 1.0) for feature in features])


def plainness(samples: Samples) -> float:
    """1 where, for every pair of classes, a single one of these features tells them apart; 0 where none does."""
    separations = _separations(samples, np.ones(samples.features.shape[1], bool))
    least = np.min(separations[np.triu_indices_from(separations, 1)], initial=np.inf)
    return float(np.interp(least, *_PLAIN))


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


def _reliance(with_cue: np.ndarray, without: np.ndarray) -> float:
    def ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
        return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)

    better = ramp(with_cue / np.maximum(without, 1e-9), _FAR_BETTER)
    return float(np.max(better * ramp(with_cue, _CLEAR) * ramp(without, _NEEDED)))
