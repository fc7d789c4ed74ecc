"""One reduction and one network, as in the papers."""

from dataclasses import dataclass

import numpy as np

from ..classify.fitting import fit_network
from ..classify.stages import FeatureStage
from ..features.extractor import Extractor
from ..reduction import linear
from ..reduction.linear import Projection
from ..reduction.scatter import Scatter
from ..settings import Settings
from .augmentation import jittered
from .constants import Constants
from .cues import Cues
from .samples import Samples

_SHRINKAGE, _SPREAD, _SPARE_COMPONENTS, _NUISANCE = 0.3, 0.1, 10, 0.5


@dataclass(frozen=True, eq=False)
class SingleLearner:
    """Learns `count` classes from the features, or from the components of a reduction that is `given`."""

    extractor: Extractor
    count: int
    settings: Settings
    cues: Cues
    given: Projection | None = None

    def first_stage(self, samples: Samples) -> FeatureStage:
        samples, varied = samples.weighing(1, balance=1), None
        if self.settings.adapt:
            black = self.extractor.intensity.black
            constants = Constants()
            amount = constants.trial_jitter * self.cues.jitter
            varied = jittered(samples, self.extractor.outputs, black, amount, constants).features
        projection = self._reduction(samples, varied)
        components, classes, weights = projection(samples.features), samples.classes, samples.weights
        if varied is not None:  # interleaved, since the first samples seed the centres
            components = np.stack([components, projection(varied)], axis=1).reshape(-1, components.shape[1])
            classes, weights = classes.repeat(2), weights.repeat(2)
        return FeatureStage(projection, fit_network(components, classes, weights, self.count, self.settings.network))

    def _reduction(self, samples: Samples, varied: np.ndarray | None) -> Projection:
        used = np.array([f.family != "direction" or self.cues.direction > 0 for f in self.extractor.outputs])
        first = self.given or Projection(np.zeros(len(used)), np.eye(len(used))[:, used], np.ones(used.sum()))
        if self.settings.reduction != "fisher":
            return first
        nuisance: np.ndarray | float = 0.0
        if varied is not None:
            nuisance = _NUISANCE * Scatter.of((varied - samples.features)[:2000] @ first.matrix).covariance
        second = linear.fisher(samples.class_scatters(first(samples.features)), _SHRINKAGE, _SPREAD, nuisance)
        second = second.first(self.settings.components or self.count - 1 + _SPARE_COMPONENTS)
        return Projection(samples.weights @ samples.features, first.matrix @ second.matrix, second.eigenvalues)
