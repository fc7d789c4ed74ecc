"""The steps of training: find the paint, gather samples, fit, and validate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..classify.report import Report
from ..classify.stages import Stages
from ..data.arrays import aligned
from ..data.classes import TextureClass, named_classes
from ..data.image import ArrayLike, Image
from ..engine import paint
from ..engine.paint import PaintedWindow
from ..engine.windows import window_shape
from ..features.combined import with_outlines
from ..features.extractor import MAX_ENLARGEMENT, Extractor
from ..kernels.blas import single_threaded_blas
from ..model import Model
from ..reduction.linear import Projection
from ..reduction.multiresolution import reduce_windows
from ..settings import Settings
from ..stack import Bands, compute_features
from .cache import FeatureCache
from .coarseness import coarsest_pixels
from .constants import Constants
from .cues import Cues
from .reference import exposure_of, fitted_extractor, reference_image
from .single import SingleLearner
from .staged import StagedLearner
from .training_set import TrainingSet
from .validation import held_out_confusion, importance

_DRAFT_WINDOWS = 12  # this many with the newest paint, and as many others
_SINGLE_SMOOTHING = 4.0  # pixels


@dataclass(frozen=True, eq=False)
class Training:
    images: Sequence[Image]
    labels: Sequence[ArrayLike]
    settings: Settings
    classes: Sequence[TextureClass] = ()  # names and colours, where known
    source: Bands | None = None
    cache: FeatureCache = field(default_factory=FeatureCache)
    constants: Constants = field(default_factory=Constants)

    def run(self) -> Model:
        return self._model(draft=False)

    def draft(self, earlier: Model | None) -> Model:
        """The same model sooner, with no report. Of very many windows it takes the newest and a spread of the rest.

        It keeps an earlier model's grey levels, since features are cached by those, and its lookout.
        """
        return self._model(draft=True, earlier=earlier)

    def _model(self, draft: bool, earlier: Model | None = None) -> Model:
        with single_threaded_blas():
            windows = self._windows()
            training_set = self._training_set(windows, draft, earlier)
            extractor, painted, settings = training_set.extractor, training_set.painted.wide, self.settings
            cues = Cues.of(training_set, settings.oriented)
            learner: StagedLearner | SingleLearner
            if settings.network.units == "staged":
                learner = StagedLearner(training_set, settings, cues, self._given(training_set))
                stages, refinement = learner.fit(), settings.refinement(0.0)
            else:
                learner = SingleLearner(extractor, len(training_set.ids), settings, cues, self._given(training_set))
                stages, refinement = (learner.first_stage(painted),), settings.refinement(_SINGLE_SMOOTHING)
            extractor, stages, kept = _without_unused_directions(extractor, stages)
            report = lookout = None
            if earlier and earlier.extractor.features == extractor.features:
                lookout = earlier.lookout
            elif isinstance(learner, StagedLearner):
                lookout = learner.lookout(kept)
            if not draft:
                confusion = held_out_confusion(painted, learner.first_stage, extractor.features.stride)
                shares = importance(painted._replace(features=painted.features[:, kept]), stages[0].projection)
                report = Report(confusion, shares, jittered=settings.adapt and cues.brightness < 0.5)
        known = {c.id: c for c in self.classes}
        classes = tuple(known.get(c.id, c) for c in named_classes(training_set.ids))
        reliance = cues.brightness if settings.adapt else 0.0
        extractor = replace(extractor, exposure=exposure_of(extractor, windows, reliance, self.cache.samples))
        model = Model(extractor, stages, refinement, classes, report, lookout=lookout)
        if draft or not extractor.spacing[2]:
            return model
        return replace(model, extractor=replace(extractor, coarsest=coarsest_pixels(model, windows)))

    def _training_set(self, windows: Sequence[PaintedWindow], draft: bool, earlier: Model | None) -> TrainingSet:
        geometry, ids = self._geometry, paint.class_ids(windows)
        if self.source is not None:
            extractor = replace(self.source.extractor, features=geometry.features)
        elif earlier:
            extractor = replace(earlier.extractor, features=geometry.features, coarsest=MAX_ENLARGEMENT)
        else:
            extractor = fitted_extractor(geometry, reference_image(self.images), windows, geometry.aspect is not None)
        ages = {window.corner: self.cache.first_seen((window.corner, window.digest)) for window in windows}
        if draft and len(windows) > 2 * _DRAFT_WINDOWS:
            spread = (window.corner for window in paint.capped(windows, ids, _DRAFT_WINDOWS))
            kept = {*sorted(ages, key=ages.__getitem__)[-_DRAFT_WINDOWS:], *spread}
            windows = [window for window in windows if window.corner in kept]
        training_set = TrainingSet.of(extractor, ids, paint.capped(windows, ids), self.cache, self.constants)
        training_set.check()
        return training_set

    @cached_property
    def _geometry(self) -> Extractor:
        if self.source is not None:
            geometry, staged = self.source.geometry, self.settings.network.units == "staged"
            return replace(geometry, features=with_outlines(geometry.features)) if staged else geometry
        return compute_features(reference_image(self.images), self.settings).geometry

    def _windows(self) -> list[PaintedWindow]:
        windows, geometry = [], self._geometry
        for index, (image, labels) in enumerate(zip(self.images, self.labels, strict=True)):
            view, strokes = geometry.view(image), aligned(labels, image, "labels")
            windows += paint.painted_windows(index, view, strokes, window_shape(geometry, view))
        return windows

    def _given(self, training_set: TrainingSet) -> Projection | None:
        """The reduction that does not come from the strokes, if there is one."""
        if self.source is not None and self.source.projection:
            return self.source.projection
        if self.settings.reduction not in ("mklt", "klt"):
            return None
        projection = reduce_windows(training_set.context_features, training_set.extractor, self.settings.reduction)
        return projection.first(self.settings.components or len(training_set.ids) + 1)


def _without_unused_directions(extractor: Extractor, stages: Stages) -> tuple[Extractor, Stages, np.ndarray]:
    """Also gives which features are kept."""
    first, *later = stages
    kept = np.array([feature.family != "direction" for feature in extractor.outputs])
    if kept.all() or first.projection.matrix[~kept].any():
        return extractor, stages, np.ones_like(kept)
    projection = replace(first.projection, mean=first.projection.mean[kept], matrix=first.projection.matrix[kept])
    features = replace(extractor.features, oriented=False)
    return replace(extractor, features=features), (replace(first, projection=projection), *later), kept
