"""How a learner does on strokes that it has not seen."""

from functools import cached_property

import numpy as np

from ..classify.refinement import Refinement
from ..classify.stage import Stage
from ..engine.parallel import parallel
from ..features.planes import Planes
from .folds import NEVER
from .learner import Learner
from .learner import probabilities as stage_probabilities
from .training_set import TrainingSet

_MOST_SAMPLES = 3000


class CrossValidation:
    """One classifier for each fold, fitted without it."""

    def __init__(self, training_set: TrainingSet, learner: Learner) -> None:
        self.training_set, self.learner = training_set, learner
        samples, folds = training_set.samples, training_set.folds
        rank = np.zeros(len(folds), int)
        for c in range(learner.count):
            rank[samples.classes == c] = np.arange(np.count_nonzero(samples.classes == c))
        quota = max(_MOST_SAMPLES // learner.count, 200)
        self.classifiers: dict[int, Stage] = {
            fold: learner.fit(samples.take((folds != fold) & (rank < quota)))
            for fold in np.unique(folds)
            if fold != NEVER
        }

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Samples x classes, with no refinement; NaN for samples that are never held out."""
        samples = self.training_set.samples
        held_out = np.full((len(samples.classes), self.learner.count), np.nan)
        for fold, classifier in self.classifiers.items():
            rows = self.training_set.folds == fold
            held_out[rows] = classifier.on_samples(samples.features[rows])[:-1].T
        return held_out

    @cached_property
    def maps(self) -> list[dict[int, Planes]]:
        """For each stack of the context, what each fold's classifier makes of it."""
        return parallel(
            lambda stack: {fold: stage_probabilities(c, stack.planes) for fold, c in self.classifiers.items()},
            self.training_set.context,
        )

    def refined(self, refinement: Refinement) -> np.ndarray:
        """Like `probabilities`, but refined wherever the context has a sample's neighbours."""
        held_out = self.probabilities.copy()
        for index, maps in enumerate(self.maps):
            rows, cells = self.training_set.in_context(index)
            for fold, raw in maps.items():
                if (own := self.training_set.folds[rows] == fold).any():
                    held_out[rows[own]] = refinement(raw).values[(slice(None), *(c[own] for c in cells))].T
        return held_out

    def confusion(self, probabilities: np.ndarray) -> np.ndarray:
        samples, known = self.training_set.samples, self.training_set.folds != NEVER
        counts = np.zeros((self.learner.count, self.learner.count))
        np.add.at(counts, (samples.classes[known], probabilities[known].argmax(axis=1)), samples.weights[known])
        return counts

    def changed_by(self, smoothing: float) -> float:
        """The share of the context whose class this much smoothing changes."""
        raws = [next(iter(maps.values())) for maps in self.maps if maps]
        changed = [raw.averaged(smoothing).values.argmax(axis=0) != raw.values.argmax(axis=0) for raw in raws]
        return sum(map(np.sum, changed)) / max(sum(map(np.size, changed)), 1)

    def error(self, probabilities: np.ndarray) -> float:
        """The mean over classes of the share that goes wrong; near misses and near hits count in part."""
        samples, known = self.training_set.samples, self.training_set.folds != NEVER
        sharp, classes, weights = probabilities[known] ** 3, samples.classes[known], samples.weights[known]
        wrong = 1 - sharp[np.arange(len(classes)), classes] / sharp.sum(axis=1)
        totals = np.bincount(classes, weights)
        return (
            float(np.mean(np.bincount(classes, weights * wrong)[totals > 0] / totals[totals > 0]))
            if len(totals)
            else 0.0
        )
