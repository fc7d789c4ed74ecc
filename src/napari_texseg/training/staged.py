"""The default learner: a chain of wide RBF networks, by a recipe that suits how large the classes' regions are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..classify.edges import EdgeAverage
from ..classify.lookout import Lookout
from ..classify.network import softmax
from ..classify.stages import ContextStage, FeatureStage, LaterStage, Stages, context, guide
from ..engine.windows import WindowFeatures
from ..features.planes import Planes
from ..reduction.linear import Projection
from ..settings import Settings
from .augmentation import jittered, near_borders
from .casts import Casts, casts_of
from .constants import Constants
from .corrections import fit_corrections
from .cues import Cues
from .lookout import fit_lookout
from .metric import Metric
from .networks import edge_contrast, enough_centres, projected, wide_network
from .optics import Optics
from .outlines import OutlineLearner
from .recipe import Recipe, surviving_share
from .samples import Samples
from .training_set import TrainingSet


class Reach(NamedTuple):
    """How far the stages look, in cells."""

    context: tuple[float, ...]  # sigmas
    region: float  # the sigma that tells objects from regions
    rounds: int  # of averaging along edges
    outline_rounds: int


_IN_VOLUMES = Reach((1.0, 2.0), 2.0, 1, 1)  # more neighbours lie near, and a long halo would dwarf a 3-D tile


class Rows(NamedTuple):
    """What a network is fitted to. Each row stems from a real cell, whose number in `cells` is its origin."""

    samples: Samples
    cells: Samples
    origins: np.ndarray
    projection: Projection


class Plan(NamedTuple):
    """What a first look at the images has found."""

    recipe: Recipe
    guesses: Samples | None = None  # unpainted cells, with the likeliest class
    casts: Casts | None = None
    narrow_casts: Casts | None = None


@dataclass(frozen=True, eq=False)
class StagedLearner:
    training_set: TrainingSet
    settings: Settings
    cues: Cues
    given: Projection | None = None

    def fit(self) -> Stages:
        plan, recipe = self._plan, self._plan.recipe
        # People paint the large objects of a kind. Shrunk, those stand for the small ones.
        small = self.training_set.half_size.painted.wide if recipe.half_size_weight else None
        rows = self._rows(plan, self.training_set.painted.wide, small)
        first = self._first_stage(recipe, rows)
        second = self._context_stage(recipe, rows, first)
        outline_learner = OutlineLearner(self.training_set, self.settings, self.cues, recipe, plan.narrow_casts)
        outlines = outline_learner.fit(self._reach.outline_rounds)
        corrections = fit_corrections(self.training_set, (first, second), outlines)
        confidence = min(self._constants.confidence * self._classes**0.5, self._constants.most_confidence)
        later: list[LaterStage] = [_scaled(stage, confidence) for stage in (second, *corrections, *outlines)]
        return (first, *later)

    def first_stage(self, painted: Samples) -> FeatureStage:
        """From some of the paint alone, for validation."""
        return self._first_stage(self._plan.recipe, self._rows(self._plan._replace(guesses=None), painted))

    def lookout(self, used: np.ndarray) -> Lookout:
        """`used` says which of the features the model keeps."""
        return fit_lookout(self.training_set, used, self._plan.casts)

    @cached_property
    def _plan(self) -> Plan:
        """A first look, halfway between the recipes, tells which suits. It also guesses the unpainted cells."""
        halfway, unpainted = self._recipe(0.5), self.training_set.unpainted.wide
        if not len(unpainted.classes):
            return Plan(halfway)
        stage = self._first_stage(halfway, self._rows(Plan(halfway), self.training_set.painted.wide))
        averaging = self._averaging

        def look(window: WindowFeatures) -> list[Planes]:
            scores = stage(window.maps).scores
            averaged = averaging(scores, guide(window.maps.narrow, scores.step[2]))
            return [*context(scores, (0, self._reach.region)), averaged]

        here, around, scores = np.hsplit(self.training_set.values_at(unpainted, look), 3)
        recipe = self._recipe(float(np.interp(surviving_share(here, around), self._constants.surviving, (0, 1))))
        beliefs = softmax((scores + self._prior(recipe, stage)).T.astype(np.float32))
        sureness = np.maximum(beliefs.max(axis=0) - 1 / len(beliefs), 1e-6)
        guesses = unpainted._replace(classes=beliefs.argmax(axis=0), weights=sureness)
        casts = casts_of(self.training_set, stage) if self.settings.adapt else None
        return Plan(recipe, guesses, *casts or ())

    def _recipe(self, share: float) -> Recipe:
        recipe = self._constants.objects.towards(self._constants.regions, share)
        return recipe if self.settings.adapt else recipe._replace(prior=0, half_size_weight=0, guess_weight=0)

    def _rows(self, plan: Plan, painted: Samples, small: Samples | None = None) -> Rows:
        recipe, constants = plan.recipe, self._constants
        painted = painted.evened(constants.evening_cells, constants.evening).weighing(1, constants.class_balance)
        shown = painted
        if small:
            shown = Samples.joined([painted, small.weighing(recipe.half_size_weight, constants.class_balance)])
        guessed = [plan.guesses.weighing(recipe.guess_weight)] if plan.guesses and recipe.guess_weight else []
        cells = Samples.joined([shown, *guessed])
        parts, origins, changes = [cells], [np.arange(len(cells.classes))], None
        if self.settings.adapt:
            varied = self._varied(plan, shown)
            changes = (varied.features - shown.features)[: len(painted.classes)]
            borders, sources = near_borders(painted, self.training_set.extractor.outputs, constants.furthest_border)
            parts.append(varied._replace(weights=constants.jitter_weight * varied.weights))
            parts.append(borders.weighing(constants.border_weight))
            origins += [np.arange(len(shown.classes)), sources]
        # The discriminants see no jittered copies, so the guesses weigh less to keep their share.
        guess_weight = recipe.guess_weight / (1 + constants.jitter_weight)
        teachers = Samples.joined([painted, *(guesses.weighing(guess_weight) for guesses in guessed)])
        projection = self._projection(recipe, painted, teachers, changes)
        return Rows(projected(Samples.joined(parts), projection), cells, np.concatenate(origins), projection)

    def _varied(self, plan: Plan, samples: Samples) -> Samples:
        """Copies as another image of the study might show them, as far as the classes still differ then."""
        extractor, constants, amount = self.training_set.extractor, self._constants, self.cues.jitter
        varied = jittered(samples, extractor.outputs, extractor.intensity.black, amount, constants)
        if not amount:
            return varied
        changes = Optics.of(self.training_set).changes(samples, plan.recipe.blur, constants.noise_jitter)
        if plan.casts:
            changes += constants.cast * plan.casts.changes(samples)
        return varied._replace(features=varied.features + np.float32(amount) * changes)

    def _projection(
        self, recipe: Recipe, painted: Samples, teachers: Samples, changes: np.ndarray | None
    ) -> Projection:
        features = self.training_set.extractor.outputs
        weights = recipe.weights(features) * self.cues.weights(features, self._constants.brightness_boost)
        metric = Metric.of(painted, self.training_set.unpainted.wide, weights, self._constants, self.given)
        if self.settings.reduction != "fisher":
            return metric.plain()
        count = self.settings.components or self._constants.components + self._classes - 1
        return metric.reduced(teachers, count, recipe.fisher, changes)

    def _first_stage(self, recipe: Recipe, rows: Rows) -> FeatureStage:
        centres = enough_centres(self._constants.first_centres, self.training_set)
        network = wide_network(rows.samples, self._classes, centres, recipe.width, recipe.ridge, self.settings.network)
        return FeatureStage(rows.projection, replace(network, sharpness=recipe.sharpness))

    def _context_stage(self, recipe: Recipe, rows: Rows, first: FeatureStage) -> ContextStage:
        sigmas, unpainted = self._reach.context, self.training_set.unpainted.wide
        cells = Samples.joined([rows.cells, unpainted])
        around = self.training_set.values_at(cells, lambda window: context(first(window.maps).scores, sigmas))
        in_image = around[-len(unpainted.classes) :]  # all of them, if there are no unpainted ones
        weight = self._constants.context_weight / max(float(np.sqrt(in_image.var(axis=0).sum())), 0.1)
        samples = rows.samples._replace(features=np.hstack([rows.samples.features, weight * around[rows.origins]]))
        centres = self.settings.network.centres or enough_centres(self._constants.context_centres, self.training_set)
        width = recipe.width * np.hypot(1, self._constants.context_weight)
        network = wide_network(samples, self._classes, centres, width, recipe.ridge, self.settings.network)
        network = replace(network, sharpness=recipe.sharpness, bias=self._prior(recipe, first))
        return ContextStage(sigmas, weight, network, self._averaging)

    def _prior(self, recipe: Recipe, stage: FeatureStage) -> np.ndarray:
        """Strokes say little about how common a class is, so its share of the context does."""
        features = self.training_set.unpainted.wide.features
        if not len(features):
            return np.zeros(self._classes)
        shares = softmax(2 * stage.on_samples(features)).mean(axis=1, dtype=float)
        return recipe.prior * np.log(shares + self._constants.rarest_share)

    @cached_property
    def _averaging(self) -> EdgeAverage:
        contrast = edge_contrast(self.training_set, 0, self.training_set.extractor.features.stride)
        return EdgeAverage(self._reach.rounds, contrast)

    @property
    def _classes(self) -> int:
        return len(self.training_set.ids)

    @property
    def _reach(self) -> Reach:
        if self.training_set.extractor.aspect:
            return _IN_VOLUMES
        constants = self._constants
        return Reach(
            constants.context_sigmas, constants.region_sigma, constants.averaging_rounds, constants.outline_rounds
        )

    @property
    def _constants(self) -> Constants:
        return self.training_set.constants


def _scaled(stage: Any, factor: float) -> LaterStage:
    network = stage.network
    return replace(stage, network=replace(network, sharpness=factor * network.sharpness, bias=factor * network.bias))
