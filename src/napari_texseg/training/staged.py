"""The default learner: a chain of wide RBF networks, by a recipe that suits how large the classes' regions are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..classify.edges import EdgeAverage
from ..classify.network import softmax
from ..classify.stages import ContextStage, FeatureStage, LaterStage, Stages, context, guide
from ..engine.windows import WindowFeatures
from ..features.planes import Planes
from ..reduction.linear import Projection
from ..settings import Settings
from .augmentation import jittered, near_borders
from .corrections import fit_corrections
from .cues import Cues
from .metric import Metric
from .networks import edge_contrast, enough_centres, projected, wide_network
from .outlines import OutlineLearner
from .recipe import Recipe, blended, region_share
from .samples import Samples
from .training_set import TrainingSet

_PRINCIPAL_COMPONENTS, _FIRST_CENTRES, _CONTEXT_CENTRES = 16, 32, 96
_CONTEXT_WEIGHT = 0.3  # relative to the components' spread
_JITTER_WEIGHT, _BORDER_WEIGHT = 1.5, 1.0  # relative to the paint's
_BALANCE = 0.25  # how far a class with little paint is made up for
_RAREST = 0.01  # no class's share of the image is taken to be less
_CONFIDENCE, _MOST_CONFIDENCE = 0.4, 1.3  # times the root of the number of classes; it calibrates the probabilities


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
        # People paint the large objects of a kind. Shrunk, those stand for the small ones.
        small = self.training_set.half_size.painted.wide if recipe.half_size_weight else None
        rows = self._rows(recipe, self.training_set.painted.wide, guesses, small)
        first = self._first_stage(recipe, rows)
        second = self._context_stage(recipe, rows, first)
        outlines = OutlineLearner(self.training_set, self.settings, self.cues, recipe).fit(self._reach.outline_rounds)
        corrections = fit_corrections(self.training_set, (first, second), outlines)
        confidence = min(_CONFIDENCE * self._classes**0.5, _MOST_CONFIDENCE)
        later: list[LaterStage] = [_scaled(stage, confidence) for stage in (second, *corrections, *outlines)]
        return (first, *later)

    def first_stage(self, painted: Samples) -> FeatureStage:
        """From some of the paint alone, for validation."""
        recipe = self._plan[0]
        return self._first_stage(recipe, self._rows(recipe, painted))

    @cached_property
    def _plan(self) -> tuple[Recipe, Samples | None]:
        """A first look, halfway between the recipes, tells which suits. It also guesses the unpainted cells."""
        halfway, unpainted = self._recipe(0.5), self.training_set.unpainted.wide
        if not len(unpainted.classes):
            return halfway, None
        stage = self._first_stage(halfway, self._rows(halfway, self.training_set.painted.wide))
        averaging = self._averaging

        def look(window: WindowFeatures) -> list[Planes]:
            scores = stage(window.maps).scores
            averaged = averaging(scores, guide(window.maps.narrow, scores.step[2]))
            return [*context(scores, (0, self._reach.region)), averaged]

        here, around, scores = np.hsplit(self.training_set.values_at(unpainted, look), 3)
        recipe = self._recipe(region_share(here, around))
        beliefs = softmax((scores + self._prior(recipe, stage)).T.astype(np.float32))
        sureness = np.maximum(beliefs.max(axis=0) - 1 / len(beliefs), 1e-6)
        return recipe, unpainted._replace(classes=beliefs.argmax(axis=0), weights=sureness)

    def _recipe(self, share: float) -> Recipe:
        recipe = blended(share)
        return recipe if self.settings.adapt else recipe._replace(prior=0, half_size_weight=0, guess_weight=0)

    def _rows(
        self, recipe: Recipe, painted: Samples, guesses: Samples | None = None, small: Samples | None = None
    ) -> Rows:
        extractor, painted = self.training_set.extractor, painted.weighing(1, _BALANCE)
        shown = Samples.joined([painted, small.weighing(recipe.half_size_weight, _BALANCE)]) if small else painted
        guessed = [guesses.weighing(recipe.guess_weight)] if guesses and recipe.guess_weight else []
        cells = Samples.joined([shown, *guessed])
        parts, origins, changes = [cells], [np.arange(len(cells.classes))], None
        if self.settings.adapt:
            varied = jittered(shown, extractor.outputs, extractor.intensity.black, self.cues.jitter)
            changes = (varied.features - shown.features)[: len(painted.classes)]
            borders, sources = near_borders(painted, extractor.outputs)
            parts += [varied._replace(weights=_JITTER_WEIGHT * varied.weights), borders.weighing(_BORDER_WEIGHT)]
            origins += [np.arange(len(shown.classes)), sources]
        # The discriminants see no jittered copies, so the guesses weigh less to keep their share.
        teachers = Samples.joined([painted, *(g.weighing(recipe.guess_weight / (1 + _JITTER_WEIGHT)) for g in guessed)])
        projection = self._projection(recipe, painted, teachers, changes)
        return Rows(projected(Samples.joined(parts), projection), cells, np.concatenate(origins), projection)

    def _projection(
        self, recipe: Recipe, painted: Samples, teachers: Samples, changes: np.ndarray | None
    ) -> Projection:
        features = self.training_set.extractor.outputs
        weights = recipe.weights(features) * self.cues.weights(features)
        metric = Metric.of(painted, self.training_set.unpainted.wide, weights, self.given)
        if self.settings.reduction != "fisher":
            return metric.plain()
        count = self.settings.components or _PRINCIPAL_COMPONENTS + self._classes - 1
        return metric.reduced(teachers, count, recipe.fisher, changes)

    def _first_stage(self, recipe: Recipe, rows: Rows) -> FeatureStage:
        centres = enough_centres(_FIRST_CENTRES, self._classes)
        network = wide_network(rows.samples, self._classes, centres, recipe.width, recipe.ridge, self.settings.network)
        return FeatureStage(rows.projection, replace(network, sharpness=recipe.sharpness))

    def _context_stage(self, recipe: Recipe, rows: Rows, first: FeatureStage) -> ContextStage:
        sigmas, unpainted = self._reach.context, self.training_set.unpainted.wide
        cells = Samples.joined([rows.cells, unpainted])
        around = self.training_set.values_at(cells, lambda window: context(first(window.maps).scores, sigmas))
        in_image = around[-len(unpainted.classes) :]  # all of them, if there are no unpainted ones
        weight = _CONTEXT_WEIGHT / max(float(np.sqrt(in_image.var(axis=0).sum())), 0.1)
        samples = rows.samples._replace(features=np.hstack([rows.samples.features, weight * around[rows.origins]]))
        centres = self.settings.network.centres or enough_centres(_CONTEXT_CENTRES, self._classes)
        width = recipe.width * np.hypot(1, _CONTEXT_WEIGHT)
        network = wide_network(samples, self._classes, centres, width, recipe.ridge, self.settings.network)
        network = replace(network, sharpness=recipe.sharpness, bias=self._prior(recipe, first))
        return ContextStage(sigmas, weight, network, self._averaging)

    def _prior(self, recipe: Recipe, stage: FeatureStage) -> np.ndarray:
        """Strokes say little about how common a class is, so its share of the context does."""
        features = self.training_set.unpainted.wide.features
        if not len(features):
            return np.zeros(self._classes)
        return recipe.prior * np.log(softmax(2 * stage.on_samples(features)).mean(axis=1, dtype=float) + _RAREST)

    @cached_property
    def _averaging(self) -> EdgeAverage:
        contrast = edge_contrast(self.training_set, 0, self.training_set.extractor.features.stride)
        return EdgeAverage(self._reach.rounds, contrast)

    @property
    def _classes(self) -> int:
        return len(self.training_set.ids)

    @property
    def _reach(self) -> Reach:
        return _IN_VOLUMES if self.training_set.extractor.aspect else _IN_PLANES


def _scaled(stage: Any, factor: float) -> LaterStage:
    network = stage.network
    return replace(stage, network=replace(network, sharpness=factor * network.sharpness, bias=factor * network.bias))
