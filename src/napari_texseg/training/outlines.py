"""Fitting the small networks that place the borders."""

from dataclasses import dataclass, replace

from ..classify.edges import EdgeAverage
from ..classify.stages import OutlineStage
from ..settings import Settings
from .augmentation import jittered
from .cues import Cues, plainness
from .metric import Metric
from .networks import edge_contrast, enough_centres, projected, wide_network
from .recipe import Recipe
from .samples import Samples
from .training_set import TrainingSet

_COMPONENTS, _CENTRES, _WIDTH, _RIDGE = 8, 24, 0.85, 1e-3
_NARROW_WEIGHT, _PIXEL_WEIGHT = 14.0, 24.0  # where they alone tell all classes apart: enough to outvote earlier stages
_NARROW, _PIXELS = range(2)  # the sets of narrow features


@dataclass(frozen=True, eq=False)
class OutlineLearner:
    training_set: TrainingSet
    settings: Settings
    cues: Cues
    recipe: Recipe

    def fit(self, rounds: int) -> list[OutlineStage]:
        """A stage on the narrow features and, as far as single pixels tell the classes apart, one on those."""
        sets, classes = self.training_set.painted.narrow, len(self.training_set.ids)
        stages = []
        if sets and self.recipe.outline_weight:
            samples = sets[_NARROW].weighing(1, balance=1)
            if self.recipe.half_size_weight:
                small = self.training_set.half_size.painted.narrow[_NARROW]
                samples = Samples.joined([samples, small.weighing(2 * self.recipe.half_size_weight, balance=1)])
            weight = max(self.recipe.outline_weight, _NARROW_WEIGHT * plainness(sets[_NARROW]) ** 2)
            stages.append(self._stage(_NARROW, samples, _CENTRES, _WIDTH, weight, rounds))
        if len(sets) > _PIXELS and (weight := _PIXEL_WEIGHT * plainness(sets[_PIXELS])):
            width = _WIDTH * 2 / classes  # here the classes lie side by side along few axes
            stages.append(self._stage(_PIXELS, sets[_PIXELS].weighing(1, balance=1), 0, width, weight, rounds=1))
        return stages

    def _stage(
        self, index: int, samples: Samples, centres: int, width: float, weight: float, rounds: int
    ) -> OutlineStage:
        own, classes = self.training_set, len(self.training_set.ids)
        narrow = own.context_features[0].narrow[index]
        if self.settings.adapt:
            samples = jittered(samples, narrow.features, own.extractor.intensity.black, self.cues.jitter)
        metric = Metric.of(own.painted.narrow[index], own.unpainted.narrow[index], self.recipe.weights(narrow.features))
        projection = metric.reduced(samples, _COMPONENTS, fisher=0)
        centres = enough_centres(centres, classes)
        network = wide_network(projected(samples, projection), classes, centres, width, _RIDGE, self.settings.network)
        averaging = EdgeAverage(rounds, edge_contrast(own, index, narrow.step[2]))
        return OutlineStage(index, projection, replace(network, sharpness=weight), averaging)
