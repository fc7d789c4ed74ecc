"""Direction and brightness change from image to image, so they count only where nothing else tells classes apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.planes import Feature
from .augmentation import jittered
from .samples import Samples

# Each range is a ramp from "no" to "yes". Separations are in standard deviations within the classes.
_FAR_BETTER = (2.0, 3.0)  # times the separation without the cue
_CLEAR = (2.0, 3.0)
_NEEDED = (3.0, 2.0)
_PLAIN = (3.0, 5.0)


class Cues(NamedTuple):
    """How much a model relies on each, from 0 to 1."""

    direction: float
    brightness: float

    @classmethod
    def of(cls, samples: Samples, features: Sequence[Feature], black: np.ndarray, oriented: bool | None) -> "Cues":
        directed = np.array([feature.family == "direction" for feature in features])
        varied = jittered(samples, features, black)
        direction = _reliance(_separations(samples, directed), _separations(samples, ~directed))
        usable = ~directed | (direction > 0.5)
        brightness = _reliance(_separations(samples, usable), _separations(varied, usable))
        return cls(direction if oriented is None else float(oriented), brightness)


def plainness(pixels: Samples) -> float:
    """1 where a single pixel's brightness or colour tells every class from every other, 0 where it does not."""
    separations = _separations(pixels, np.ones(pixels.features.shape[1], bool))
    return float(np.interp(np.min(separations[np.triu_indices_from(separations, 1)], initial=np.inf), _PLAIN, (0, 1)))


def _separations(samples: Samples, columns: np.ndarray) -> np.ndarray:
    """For each pair of classes, that of the best feature."""
    classes = [samples.features[samples.classes == c][:, columns] for c in np.unique(samples.classes)]
    means, variances = (np.array([f(own, axis=0, dtype=float) for own in classes]) for f in (np.mean, np.var))
    floor = 1e-4 * means.var(axis=0) + 1e-9
    gaps = (np.abs(means - m) / np.sqrt((variances + v) / 2 + floor) for m, v in zip(means, variances, strict=True))
    return np.array([gap.max(axis=1, initial=0) for gap in gaps])


def _reliance(with_cue: np.ndarray, without: np.ndarray) -> float:
    def ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
        return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)

    better = ramp(with_cue / np.maximum(without, 1e-9), _FAR_BETTER)
    return float(np.max(better * ramp(with_cue, _CLEAR) * ramp(without, _NEEDED)))
