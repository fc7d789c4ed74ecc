"""Fitting the reduction and the network to samples, and adapting them to the unpainted cells around the strokes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..compiled import f32
from ..features.planes import Feature, Planes, Response, projected
from ..features.refinement import Refinement
from ..learning import reduction
from ..learning.rbf import Network
from ..learning.rbf_training import fit_network
from ..learning.reduction import Projection
from ..learning.scatter import Scatter, merged, within
from ..settings import Settings
from ..tiling import parallel
from ..windows import Stack
from .samples import Samples

_SHRINKAGE, _SPREAD, _SPARE_COMPONENTS = 0.3, 0.1, 10
_CONTRAST_JITTER, _BRIGHTNESS_JITTER = 0.1, 8.0  # of the logarithm; in 255ths of the training range
_PRIOR_POWER, _RAREST = 0.8, 0.01
_GUESSES, _GUESS_WEIGHT, _GUESS_SHRINKAGE = 6000, 0.3, 0.1


class Classifier(NamedTuple):
    projection: Projection
    network: Network

    def on_samples(self, features: np.ndarray) -> np.ndarray:
        """Probabilities, classes first."""
        return self.network.probabilities(self.projection(features).T.astype(f32))

    def on_planes(self, planes: Planes) -> Planes:
        components = projected([planes], self.projection.matrix, self.projection.offset, planes.step)
        return planes.holding(self.network.probabilities(components.values))


@dataclass(frozen=True, eq=False)
class Learner:
    """Learns from `columns` of the features, or from the components of a reduction that is `given`."""

    settings: Settings
    features: Sequence[Feature]
    count: int  # of classes
    columns: np.ndarray
    given: Projection | None = None

    def fit(self, samples: Samples, guesses: Samples | None = None) -> Classifier:
        features, classes = samples.features[:, self.columns].astype(float), samples.classes
        weights = _balanced(samples)
        if self.settings.adapt:
            features = np.stack([features, self._jittered(features)], axis=1).reshape(-1, features.shape[1])
            classes, weights = classes.repeat(2), weights.repeat(2) / 2
        if guesses and len(guesses.classes):
            # Interleaved, since the first samples seed the centres.
            order = np.argsort(
                np.r_[np.linspace(0, 1, len(classes)), np.linspace(0, 1, len(guesses.classes))], kind="stable"
            )
            features = np.concatenate([features, guesses.features[:, self.columns]])[order]
            weights = np.r_[weights, _GUESS_WEIGHT * guesses.weights / guesses.weights.sum()][order]
            classes = np.r_[classes, guesses.classes][order]
            weights /= np.bincount(classes, weights)[classes]
        projection = self._reduction(features, classes, weights, _GUESS_SHRINKAGE if guesses else _SHRINKAGE)
        network = fit_network(projection(features), classes, weights, self.count, self.settings.network)
        mean, matrix = np.zeros(len(self.features)), np.zeros((len(self.features), projection.matrix.shape[1]))
        mean[self.columns], matrix[self.columns] = projection.mean, projection.matrix
        return Classifier(Projection(mean, matrix, projection.eigenvalues), network)

    def adapted(self, samples: Samples, context: Sequence[Stack], refinement: Refinement) -> Classifier:
        """Fit, guess the classes of the context with the help of their neighbours, and fit to those guesses too.

        Strokes say little about how common a class is, so its share of the context becomes its prior.
        """
        classifier = self.fit(samples)
        if not self.settings.adapt:
            return classifier
        beliefs = _beliefs(classifier, context, refinement)
        prior = _prior(beliefs)
        guesses = guessed(context, [belief * prior for belief in beliefs])
        classifier = self.fit(samples, guesses)
        prior = _prior(_beliefs(classifier, context, refinement))
        return classifier._replace(network=replace(classifier.network, bias=np.log(prior)))

    def _reduction(
        self, features: np.ndarray, classes: np.ndarray, weights: np.ndarray, shrinkage: float
    ) -> Projection:
        first = self.given or reduction.identity(features.shape[1])
        if self.settings.reduction != "fisher":
            return first
        inputs = first(features) if self.given else features
        scatters = [Scatter.of(inputs[classes == c], weights[classes == c]) for c in np.unique(classes)]
        second = reduction.fisher(scatters, shrinkage, _SPREAD)
        second = second.first(self.settings.components or self.count - 1 + _SPARE_COMPONENTS)
        return Projection(weights @ features / weights.sum(), first.matrix @ second.matrix, second.eigenvalues)

    def _jittered(self, features: np.ndarray) -> np.ndarray:
        """The samples as if each channel had another contrast and brightness."""
        used = [self.features[column] for column in self.columns]
        channels, responses = [f.channel for f in used], np.array([f.response for f in used])
        noise = np.random.default_rng(0).standard_normal((len(features), 2, self.features[-1].channel + 1))
        contrast, brightness = _CONTRAST_JITTER * noise[:, 0, channels], _BRIGHTNESS_JITTER * noise[:, 1, channels]
        return (
            features * (1 + contrast * (responses == Response.LINEAR))
            + contrast * (responses == Response.LOGARITHMIC)
            + brightness * (responses == Response.BRIGHTNESS)
        )


def importance(samples: Samples, projection: Projection) -> np.ndarray:
    """Each feature's share of the between-class variance of the components."""
    weights = _balanced(samples)
    rows = [samples.classes == c for c in np.unique(samples.classes)]
    scatters = [Scatter.of(samples.features[own], weights[own]) for own in rows]
    between = merged(scatters).covariance - within(scatters)
    shares = np.maximum(np.sum(projection.matrix * (between @ projection.matrix), axis=1), 0)
    return shares / (shares.sum() or 1)


def _balanced(samples: Samples) -> np.ndarray:
    weights = samples.weights / np.bincount(samples.classes, samples.weights)[samples.classes]
    return weights / weights.sum()


def _beliefs(classifier: Classifier, context: Sequence[Stack], refinement: Refinement) -> list[np.ndarray]:
    return parallel(lambda stack: stack.rows(refinement(classifier.on_planes(stack.planes)).values), context)


def _prior(beliefs: Sequence[np.ndarray]) -> np.ndarray:
    sure = np.concatenate([belief[::3] for belief in beliefs]) ** 2
    return (np.sum(sure / sure.sum(axis=1, keepdims=True), axis=0) / max(len(sure), 1) + _RAREST) ** _PRIOR_POWER


def guessed(context: Sequence[Stack], beliefs: Sequence[np.ndarray]) -> Samples:
    """A random few of the context's cells, each with its likeliest class, weighted by how likely that is."""
    total, random = max(sum(map(len, beliefs)), 1), np.random.default_rng(0)
    parts = []
    for stack, belief in zip(context, beliefs, strict=True):
        rows = random.permutation(len(belief))[: -(-_GUESSES * len(belief) // total)]
        sureness = belief[rows].max(axis=1) / belief[rows].sum(axis=1)
        parts.append(Samples(stack.rows()[rows], belief[rows].argmax(axis=1), sureness, rows))
    guesses = Samples.joined(parts)
    return guesses.take(random.permutation(len(guesses.classes)))
