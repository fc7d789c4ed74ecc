"""The default learner: a chain of wide RBF networks, by a recipe that suits how large the classes' regions are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..classify import stages
from ..classify.edges import EdgeAverage
from ..classify.fitting import MAX_CENTRES, fit_wide_network
from ..classify.network import Network, softmax
from ..classify.stages import ContextStage, FeatureStage, LaterStage, OutlineStage, Stages
from ..engine.windows import WindowFeatures
from ..features.planes import Feature, Planes
from ..reduction.linear import Projection
from ..settings import Settings
from .augmentation import jittered, near_borders
from .corrections import fit_corrections
from .cues import Cues, plainness
from .metric import Metric
from .recipe import Recipe, blended, region_share
from .samples import Samples
from .training_set import TrainingSet

_PRINCIPAL_COMPONENTS, _NARROW_COMPONENTS = 16, 8
_FIRST_CENTRES, _CONTEXT_CENTRES, _OUTLINE_CENTRES = 32, 96, 24
_CENTRES_A_CLASS = 6
_CONTEXT_WEIGHT = 0.3  # relative to the components' spread
_OUTLINE_WIDTH, _OUTLINE_RIDGE = 0.85, 1e-3
_JITTER = 1.8
_JITTER_WEIGHT, _BORDER_WEIGHT = 1.5, 1.0  # relative to the paint's
_PIXEL_WEIGHT = 24.0  # at its fullest, enough to outvote all other stages
_CONFIDENCE, _MOST_CONFIDENCE = 0.4, 1.3  # times the root of the number of classes; it calibrates the probabilities
_BALANCE, _RAREST = 0.25, 0.01


class Reach(NamedTuple):
    """How far the stages look, in cells."""

    context: tuple[float, ...]  # sigmas
    region: float  # the sigma that tells objects from regions
    rounds: int  # of averaging along edges
    outline_rounds: int


_IN_PLANES = Reach((2.0, 4.0, 6.0), 4.0, 3, 2)
_IN_VOLUMES = Reach((1.0, 2.0), 2.0, 1, 1)  # more neighbours lie near, and a long halo would dwarf a 3-D tile


class Rows(NamedTuple):
    """What a network is fitted to. Each row stems from a real cell, whose number in `cells` is its origin."""

    samples: Samples
    cells: Samples
    origins: np.ndarray
    projection: Projection


@dataclass(frozen=True, eq=False)
class StagedLearner:
    training_set: TrainingSet
    settings: Settings
    cues: Cues
    given: Projection | None = None

    def fit(self) -> Stages:
        recipe, guesses = self._plan
        rows = self._rows(recipe, self.training_set.painted.wide, guesses, self._half_size(recipe))
        first = self._first_stage(recipe, rows)
        second, outlines = self._context_stage(recipe, rows, first), self._outline_stages(recipe)
        corrections = fit_corrections(self.training_set, (first, second), outlines)
        confidence = min(_CONFIDENCE * len(self.training_set.ids) ** 0.5, _MOST_CONFIDENCE)
        later: list[LaterStage] = [_scaled(stage, confidence) for stage in (second, *corrections, *outlines)]
        return (first, *later)

    def first_stage(self, painted: Samples) -> FeatureStage:
        """From some of the paint alone, for validation."""
        recipe = self._plan[0]
        return self._first_stage(recipe, self._rows(recipe, painted))

    @cached_property
    def _plan(self) -> tuple[Recipe, Samples | None]:
        """A first look, halfway between the recipes, tells which suits. It also guesses the unpainted cells."""
        halfway, unpainted = blended(0.5), self.training_set.unpainted.wide
        stage = self._first_stage(halfway, self._rows(halfway, self.training_set.painted.wide))
        averaging = replace(self._averaging, softening=halfway.softening)

        def look(window: WindowFeatures) -> list[Planes]:
            scores = stage(window.maps).scores
            averaged = averaging(scores, stages.guide(window.maps.narrow, scores.step[2]))
            return [*stages.context(scores, (0, self._reach.region)), averaged]

        if not len(unpainted.classes):
            return halfway, None
        here, around, scores = np.hsplit(self.training_set.values_at(unpainted, look), 3)
        recipe = blended(region_share(here, around))
        beliefs = softmax((scores + self._prior(recipe, stage)).T.astype(np.float32))
        sureness = np.maximum(beliefs.max(axis=0) - 1 / len(beliefs), 1e-6)
        return recipe, unpainted._replace(classes=beliefs.argmax(axis=0), weights=sureness)

    def _rows(
        self, recipe: Recipe, painted: Samples, guesses: Samples | None = None, small: Samples | None = None
    ) -> Rows:
        features, adapt = self.training_set.extractor.outputs, self.settings.adapt
        painted = painted.weighing(1, _BALANCE)
        shown = Samples.joined([painted, *([small.weighing(recipe.half_size_weight, _BALANCE)] if small else [])])
        guessed = [guesses.weighing(recipe.guess_weight)] if guesses and adapt and recipe.guess_weight else []
        cells = Samples.joined([shown, *guessed])
        parts, origins, changes = [cells], [np.arange(len(cells.classes))], None
        if adapt:
            varied = self._jittered(shown, features)
            changes = (varied.features - shown.features)[: len(painted.classes)][:2000]
            borders, rows = near_borders(painted, features)
            parts += [
                varied._replace(weights=_JITTER_WEIGHT * varied.weights),
                borders.weighing(_BORDER_WEIGHT),
            ]
            origins += [np.arange(len(shown.classes)), rows]
        weights = recipe.weights(features) * self.cues.weights(features)
        metric = Metric.of(painted, self.training_set.unpainted.wide, weights, self.given)
        if self.settings.reduction == "fisher":
            count = self.settings.components or _PRINCIPAL_COMPONENTS + len(self.training_set.ids) - 1
            teachers = Samples.joined([painted, *(one.weighing(recipe.guess_weight / 2.5) for one in guessed)])
            projection = metric.reduced(teachers, count, recipe.fisher, changes)
        else:
            projection = metric.plain()
        return Rows(_projected(Samples.joined(parts), projection), cells, np.concatenate(origins), projection)

    def _first_stage(self, recipe: Recipe, rows: Rows) -> FeatureStage:
        network = self._network(rows.samples, self._enough(_FIRST_CENTRES), recipe.width, recipe.ridge)
        return FeatureStage(rows.projection, replace(network, sharpness=recipe.sharpness))

    def _context_stage(self, recipe: Recipe, rows: Rows, first: FeatureStage) -> ContextStage:
        def look(window: WindowFeatures) -> list[Planes]:
            return stages.context(first(window.maps).scores, self._reach.context)

        small = rows.cells.places[:, 0] < 0
        cells = Samples.joined([rows.cells, self.training_set.unpainted.wide])
        small = np.r_[small, np.zeros(len(cells.classes) - len(small), bool)]
        around = np.empty((len(small), len(self._reach.context) * len(self.training_set.ids)), np.float32)
        around[~small] = self.training_set.values_at(cells.take(~small), look)
        if small.any():
            around[small] = self._halved.values_at(cells.take(small), look)
        spread = around[len(rows.cells.classes) :] if len(small) > len(rows.cells.classes) else around
        weight = _CONTEXT_WEIGHT / max(float(np.sqrt(spread.var(axis=0).sum())), 0.1)
        samples = rows.samples._replace(features=np.hstack([rows.samples.features, weight * around[rows.origins]]))
        width = recipe.width * np.hypot(1, _CONTEXT_WEIGHT)
        network = self._network(
            samples, self.settings.network.centres or self._enough(_CONTEXT_CENTRES), width, recipe.ridge
        )
        network = replace(network, sharpness=recipe.sharpness, bias=self._prior(recipe, first))
        softening = recipe.softening if self.settings.smoothing is None else 0.0
        return ContextStage(self._reach.context, weight, network, replace(self._averaging, softening=softening))

    def _outline_stages(self, recipe: Recipe) -> list[OutlineStage]:
        """One on the narrow features and, as far as single pixels tell the classes apart, one on those."""
        narrow = self.training_set.painted.narrow
        weights = [recipe.outline_weight, *(_PIXEL_WEIGHT * plainness(pixels) for pixels in narrow[1:])]
        return [self._outline_stage(recipe, index, weights[index]) for index in range(len(narrow)) if weights[index]]

    def _outline_stage(self, recipe: Recipe, index: int, weight: float) -> OutlineStage:
        narrow, painted = (
            self.training_set.features(self.training_set.context[0]).narrow[index],
            self.training_set.painted.narrow[index],
        )
        samples = painted.weighing(1, balance=1)
        if self._half_size(recipe) and not index:
            small = self._halved.painted.narrow[index].weighing(1.7 * recipe.half_size_weight, balance=1)
            samples = Samples.joined([samples, small])
        samples = self._jittered(samples, narrow.features) if self.settings.adapt else samples
        unpainted = self.training_set.unpainted.narrow[index]
        projection = Metric.of(painted, unpainted, recipe.weights(narrow.features)).reduced(
            samples, _NARROW_COMPONENTS, fisher=0
        )
        centres, width = self._enough(_OUTLINE_CENTRES), _OUTLINE_WIDTH
        if index:  # the classes lie side by side along few axes
            centres, width = self._enough(0), _OUTLINE_WIDTH * 2 / len(self.training_set.ids)
        network = self._network(_projected(samples, projection), centres, width, _OUTLINE_RIDGE)
        averaging = EdgeAverage(max(self._reach.outline_rounds - index, 1), self._contrast(index, narrow.step[2]))
        return OutlineStage(index, projection, replace(network, sharpness=weight), averaging)

    def _network(self, samples: Samples, centres: int, width: float, ridge: float) -> Network:
        count = len(self.training_set.ids)
        seeds = samples.features[samples.drawn(centres, 6)]
        targets = np.eye(count)[samples.classes] - 1 / count
        return fit_wide_network(samples.features, targets, samples.weights, seeds, width, ridge, self.settings.network)

    def _enough(self, centres: int) -> int:
        return min(max(centres, _CENTRES_A_CLASS * len(self.training_set.ids)), MAX_CENTRES)

    def _prior(self, recipe: Recipe, stage: FeatureStage) -> np.ndarray:
        """Strokes say little about how common a class is, so its share of the context does."""
        features = self.training_set.unpainted.wide.features
        if not (self.settings.adapt and len(features)):
            return np.zeros(len(self.training_set.ids))
        shares = softmax(2 * stage.on_samples(features)).mean(axis=1, dtype=float)
        return recipe.prior * np.log(shares + _RAREST)

    def _jittered(self, samples: Samples, features: Sequence[Feature]) -> Samples:
        black = self.training_set.extractor.intensity.black
        return jittered(samples, features, black, _JITTER * (1 - self.cues.brightness))

    def _half_size(self, recipe: Recipe) -> Samples | None:
        """People paint the large objects of a kind. Shrunk, those stand for the small ones."""
        if not (self.settings.adapt and recipe.half_size_weight):
            return None
        return self._halved.painted.wide if len(self._halved.painted.wide.classes) else None

    def _contrast(self, index: int, size: int) -> float:
        """The typical step between neighbouring cells of the guide."""
        guides = [
            stages.guide(self.training_set.features(number).maps.narrow[index:], size)
            for number in self.training_set.context
        ]
        steps = [np.diff(guide.values, axis=axis) for guide in guides if guide for axis in (2, 3)]
        cells = sum(step[0].size for step in steps)
        return max(float(np.sqrt(sum(float(np.vdot(step, step)) for step in steps) / max(cells, 1))), 1e-3)

    @cached_property
    def _halved(self) -> TrainingSet:
        return self.training_set.at_half_size()

    @cached_property
    def _averaging(self) -> EdgeAverage:
        return EdgeAverage(self._reach.rounds, self._contrast(0, self.training_set.extractor.features.stride))

    @property
    def _reach(self) -> Reach:
        return _IN_VOLUMES if self.training_set.extractor.aspect else _IN_PLANES


def _scaled(stage: Any, factor: float) -> LaterStage:
    network = stage.network
    return replace(stage, network=replace(network, sharpness=factor * network.sharpness, bias=factor * network.bias))


def _projected(samples: Samples, projection: Projection) -> Samples:
    centred = samples.features - projection.mean.astype(np.float32)
    return samples._replace(features=centred @ projection.matrix.astype(np.float32))
