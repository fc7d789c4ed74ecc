"""Fitting the small networks that place the borders."""

from dataclasses import dataclass, replace

from ..classify.edges import EdgeAverage
from ..classify.stages import OutlineStage
from ..settings import Settings
from .augmentation import jittered
from .casts import Casts
from .cues import Cues, plainness
from .metric import Metric
from .networks import edge_contrast, enough_centres, projected, wide_network
from .recipe import Recipe
from .samples import Samples
from .training_set import TrainingSet

_NARROW, _PIXELS = range(2)  # the sets of narrow features


@dataclass(frozen=True, eq=False)
class OutlineLearner:
    training_set: TrainingSet
    settings: Settings
    cues: Cues
    recipe: Recipe
    casts: Casts | None  # of the narrow features

    def fit(self, rounds: int) -> list[OutlineStage]:
        """A stage on the narrow features and, as far as single pixels tell the classes apart, one on those."""
        sets, classes = self.training_set.painted.narrow, len(self.training_set.ids)
        constants, stages = self.training_set.constants, []
        if sets and self.recipe.outline_weight:
            samples = sets[_NARROW].weighing(1, balance=1)
            if self.recipe.half_size_weight:
                small = self.training_set.half_size.painted.narrow[_NARROW]
                samples = Samples.joined([samples, small.weighing(2 * self.recipe.half_size_weight, balance=1)])
            weight = max(self.recipe.outline_weight, constants.narrow_weight * plainness(sets[_NARROW], constants) ** 2)
            stages.append(
                self._stage(_NARROW, samples, constants.outline_centres, constants.outline_width, weight, rounds)
            )
        if len(sets) > _PIXELS and (weight := constants.pixel_weight * plainness(sets[_PIXELS], constants)):
            width = constants.outline_width * 2 / classes  # here the classes lie side by side along few axes
            stages.append(self._stage(_PIXELS, sets[_PIXELS].weighing(1, balance=1), 0, width, weight, rounds=1))
        return stages

    def _stage(
        self, index: int, samples: Samples, centres: int, width: float, weight: float, rounds: int
    ) -> OutlineStage:
        own, constants, classes = self.training_set, self.training_set.constants, len(self.training_set.ids)
        narrow = own.context_features[0].narrow[index]
        if self.settings.adapt:
            cast = (
                self.cues.jitter * constants.cast * self.casts.changes(samples)
                if self.casts and index == _NARROW
                else 0
            )
            samples = jittered(samples, narrow.features, own.extractor.intensity.black, self.cues.jitter, constants)
            samples = samples._replace(features=samples.features + cast)
        metric = Metric.of(
            own.painted.narrow[index], own.unpainted.narrow[index], self.recipe.weights(narrow.features), constants
        )
        projection = metric.reduced(samples, constants.outline_components, fisher=0)
        centres = enough_centres(centres, own)
        network = wide_network(
            projected(samples, projection), classes, centres, width, constants.outline_ridge, self.settings.network
        )
        averaging = EdgeAverage(rounds, edge_contrast(own, index, narrow.step[2]))
        return OutlineStage(index, projection, replace(network, sharpness=weight), averaging)
