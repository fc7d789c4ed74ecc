"""How features change when an image is less sharp, or noisier.

One small part of a painted image is blurred, and made noisy. A regression carries the changes over to all samples,
which costs far less than altering every window.
"""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from ..engine.windows import window_features
from ..features.planes import Planes
from .samples import Samples
from .training_set import TrainingSet

_SIGMA, _NOISE = 1.0, 6.0  # pixels; 255ths of the training range
_EDGES = (8, 320, 320)  # working pixels
_RIDGE, _FURTHEST = 0.03, 4.0  # the second in standard deviations


class Change(NamedTuple):
    """A linear estimate of what an alteration adds to a cell's features."""

    centre: np.ndarray
    spread: np.ndarray
    mean: np.ndarray
    slopes: np.ndarray

    @classmethod
    def between(cls, before: np.ndarray, after: np.ndarray) -> "Change":
        centre, spread, mean = before.mean(axis=0), before.std(axis=0) + 1e-3, (after - before).mean(axis=0)
        scores = ((before - centre) / spread).astype(float)
        gram = scores.T @ scores + _RIDGE * len(scores) * np.eye(len(centre))
        return cls(centre, spread, mean, np.linalg.solve(gram, scores.T @ (after - before - mean)).astype(np.float32))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.mean + np.clip((features - self.centre) / self.spread, -_FURTHEST, _FURTHEST) @ self.slopes


class Optics(NamedTuple):
    blur: Change
    noise: Change

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Optics":
        window = training_set.windows[training_set.context[0]]
        return training_set.cache.samples.get((training_set.key(window), "optics"), partial(cls._tried, training_set))

    @classmethod
    def _tried(cls, training_set: TrainingSet) -> "Optics":
        window = training_set.windows[training_set.context[0]]
        along = zip(window.box[2:], _EDGES, window.view.scale[2:], strict=True)
        box = (*window.box[:2], *(slice(s.start, min(s.start + ceil(n * k), s.stop)) for s, n, k in along))

        def rows(alter: Callable[[Planes], Planes] | None) -> np.ndarray:
            features = window_features(training_set.extractor, window.view, box, alter=alter)
            return features.planes.values.reshape(len(features.planes.values), -1)[:, ::3].T

        plain = rows(None)
        return cls(Change.between(plain, rows(_blurred)), Change.between(plain, rows(_noisy)))

    @property
    def nbytes(self) -> int:
        return self.blur.slopes.nbytes + self.noise.slopes.nbytes

    def changes(self, samples: Samples, blur: float, noise: float) -> np.ndarray:
        """What to add to each sample's features. Half of them get no blur, and half no noise."""
        from scipy.special import ndtri

        total = np.zeros_like(samples.features)
        for name, change, amount in (("blur", self.blur, blur), ("noise", self.noise, noise)):
            total += (amount * np.maximum(ndtri(samples.lots(name)), 0)).astype(np.float32)[:, None] * change(
                samples.features
            )
        return total


def _blurred(tile: Planes) -> Planes:
    return tile.with_values(tile.averaged(_SIGMA).values, tile.features)


def _noisy(tile: Planes) -> Planes:
    noise = np.random.default_rng(0).standard_normal(tile.values.shape, np.float32)
    return tile.with_values(tile.values + np.float32(_NOISE) * noise, tile.features)
