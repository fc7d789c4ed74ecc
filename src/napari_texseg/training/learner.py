"""Fitting the reduction and the network to samples, and adapting them to the unpainted cells around the strokes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..classify.fitting import fit_network
from ..classify.refinement import Refinement
from ..classify.stage import Stage
from ..engine.parallel import parallel
from ..engine.windows import WindowFeatures
from ..features.extractor import Extractor
from ..features.planes import Planes
from ..reduction import linear
from ..reduction.linear import Projection
from ..reduction.scatter import Scatter, merged, within
from ..settings import Settings
from .jitter import jittered
from .training_set import Samples

_SHRINKAGE, _SPREAD, _SPARE_COMPONENTS = 0.3, 0.1, 10
_NUISANCE = 0.5
_PRIOR_POWER, _RAREST = 0.8, 0.01
_GUESSES, _GUESS_WEIGHT, _GUESS_SHRINKAGE = 6000, 0.3, 0.1


def probabilities(stage: Stage, planes: Planes) -> Planes:
    return planes.with_values(stage.on_planes([planes], planes.step).values[:-1])


@dataclass(frozen=True, eq=False)
class Learner:
    """Learns from `columns` of the features, or from the components of a reduction that is `given`."""

    settings: Settings
    extractor: Extractor
    count: int  # of classes
    columns: np.ndarray
    given: Projection | None = None
    jitter: bool = True

    def fit(self, samples: Samples, guesses: Samples | None = None) -> Stage:
        features, classes, weights = (
            samples.features[:, self.columns].astype(float),
            samples.classes,
            _balanced(samples),
        )
        shrinkage, varied = _SHRINKAGE, None
        if guesses and len(guesses.classes):
            # Interleaved, since the first samples seed the centres.
            order = np.argsort(
                np.r_[np.linspace(0, 1, len(classes)), np.linspace(0, 1, len(guesses.classes))], kind="stable"
            )
            features = np.concatenate([features, guesses.features[:, self.columns]])[order]
            weights = np.r_[weights, _GUESS_WEIGHT * guesses.weights / guesses.weights.sum()][order]
            classes, shrinkage = np.r_[classes, guesses.classes][order], _GUESS_SHRINKAGE
            weights /= np.bincount(classes, weights)[classes]
        if self.jitter and self.settings.adapt:
            outputs = self.extractor.outputs
            varied = jittered(features, [outputs[column] for column in self.columns], self.extractor.intensity.black)
        projection = self._reduction(features, classes, weights, shrinkage, varied)
        components = projection(features)
        if varied is not None:
            components = np.stack([components, projection(varied)], axis=1).reshape(-1, components.shape[1])
            classes, weights = classes.repeat(2), weights.repeat(2)
        network = fit_network(components, classes, weights, self.count, self.settings.network)
        size = len(self.extractor.outputs)
        mean, matrix = np.zeros(size), np.zeros((size, projection.matrix.shape[1]))
        mean[self.columns], matrix[self.columns] = projection.mean, projection.matrix
        return Stage(Projection(mean, matrix, projection.eigenvalues), network)

    def adapted(self, samples: Samples, context: Sequence[WindowFeatures], refinement: Refinement) -> Stage:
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
        return replace(classifier, network=replace(classifier.network, bias=np.log(prior)))

    def _reduction(
        self,
        features: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        shrinkage: float,
        varied: np.ndarray | None,
    ) -> Projection:
        first = self.given or linear.identity(features.shape[1])
        if self.settings.reduction != "fisher":
            return first
        inputs = first(features) if self.given else features
        scatters = [Scatter.of(inputs[classes == c], weights[classes == c]) for c in np.unique(classes)]
        nuisance = (
            0.0
            if varied is None
            else _NUISANCE * first.matrix.T @ Scatter.of((varied - features)[:2000]).covariance @ first.matrix
        )
        second = linear.fisher(scatters, shrinkage, _SPREAD, nuisance)
        second = second.first(self.settings.components or self.count - 1 + _SPARE_COMPONENTS)
        return Projection(weights @ features / weights.sum(), first.matrix @ second.matrix, second.eigenvalues)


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


def _beliefs(classifier: Stage, context: Sequence[WindowFeatures], refinement: Refinement) -> list[np.ndarray]:
    return parallel(lambda stack: stack.rows(refinement(probabilities(classifier, stack.planes)).values), context)


def _prior(beliefs: Sequence[np.ndarray]) -> np.ndarray:
    sure = np.concatenate([belief[::3] for belief in beliefs]) ** 2
    return (np.sum(sure / sure.sum(axis=1, keepdims=True), axis=0) / max(len(sure), 1) + _RAREST) ** _PRIOR_POWER


def guessed(context: Sequence[WindowFeatures], beliefs: Sequence[np.ndarray]) -> Samples:
    """A random few of the context's cells, each with its likeliest class, weighted by how likely that is."""
    total, random = max(sum(map(len, beliefs)), 1), np.random.default_rng(0)
    parts = []
    for stack, belief in zip(context, beliefs, strict=True):
        rows = random.permutation(len(belief))[: -(-_GUESSES * len(belief) // total)]
        sureness = belief[rows].max(axis=1) / belief[rows].sum(axis=1)
        parts.append(Samples(stack.rows()[rows], belief[rows].argmax(axis=1), sureness, rows))
    guesses = Samples.joined(parts)
    return guesses.take(random.permutation(len(guesses.classes)))
