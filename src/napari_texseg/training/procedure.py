"""The steps of training: find the paint, gather samples, fit, and validate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..classify.report import Report
from ..classify.stages import Stages
from ..data.classes import TextureClass, named_classes
from ..data.image import ArrayLike, Image, aligned
from ..engine import paint
from ..engine.paint import PaintedWindow
from ..engine.windows import window_shape
from ..errors import InputError
from ..features import CombinedFeatures
from ..features.extractor import Extractor, is_volumetric
from ..features.intensity import IntensityRange
from ..kernels.blas import single_threaded_blas
from ..model import Model
from ..reduction.linear import Projection
from ..reduction.multiresolution import reduce_windows
from ..settings import Settings
from ..stack import Bands, FeatureStack
from .cache import FeatureCache
from .cues import Cues
from .single import SingleLearner
from .staged import StagedLearner
from .training_set import TrainingSet
from .validation import held_out_confusion, importance

_DRAFT_WINDOWS = 12  # this many with the newest paint, and as many others
_INTENSITY_WINDOWS = 12  # how many painted windows set the grey levels
_VOLUME_LEVELS = 2  # a deeper pyramid needs a halo that dwarfs a 3-D tile
_SINGLE_SMOOTHING = 4.0  # pixels


@dataclass(frozen=True, eq=False)
class Training:
    images: Sequence[Image]
    labels: Sequence[ArrayLike]
    settings: Settings
    classes: Sequence[TextureClass] = ()  # names and colours, where known
    source: Bands | None = None
    cache: FeatureCache = field(default_factory=FeatureCache)

    def run(self) -> Model:
        return self._model(draft=False)

    def draft(self, earlier: Model | None) -> Model:
        """The same model sooner, with no report. Of very many windows it takes the newest and a spread of the rest.

        It keeps an earlier model's grey levels, since features are cached by those.
        """
        return self._model(draft=True, earlier=earlier)

    def _model(self, draft: bool, earlier: Model | None = None) -> Model:
        with single_threaded_blas():
            training_set = self._training_set(draft, earlier)
            extractor, painted, settings = training_set.extractor, training_set.painted.wide, self.settings
            cues = Cues.of(
                painted, training_set.unpainted.wide, extractor.outputs, extractor.intensity.black, settings.oriented
            )
            learner: StagedLearner | SingleLearner
            if settings.network.units == "staged":
                learner = StagedLearner(training_set, settings, cues, self._given(training_set))
                stages, refinement = learner.fit(), settings.refinement(0.0)
            else:
                learner = SingleLearner(extractor, len(training_set.ids), settings, cues, self._given(training_set))
                stages, refinement = (learner.first_stage(painted),), settings.refinement(_SINGLE_SMOOTHING)
            extractor, stages, kept = _without_unused_directions(extractor, stages)
            report = None
            if not draft:
                confusion = held_out_confusion(painted, learner.first_stage, extractor.features.stride)
                shares = importance(painted._replace(features=painted.features[:, kept]), stages[0].projection)
                report = Report(confusion, shares, jittered=settings.adapt and cues.brightness < 0.5)
        known = {c.id: c for c in self.classes}
        classes = tuple(known.get(c.id, c) for c in named_classes(training_set.ids))
        return Model(extractor, stages, refinement, classes, report)

    def _training_set(self, draft: bool, earlier: Model | None) -> TrainingSet:
        geometry = (self._stack() if self.source is None else self.source).geometry
        windows = self._windows(geometry)
        ids = paint.class_ids(windows)
        if self.source is not None:
            extractor = self.source.extractor
        elif earlier:
            extractor = replace(earlier.extractor, features=geometry.features)
        else:
            extractor = self._extractor(geometry, windows)
        ages = {window.corner: self.cache.first_seen((window.corner, window.digest)) for window in windows}
        if draft and len(windows) > 2 * _DRAFT_WINDOWS:
            spread = (window.corner for window in paint.capped(windows, ids, _DRAFT_WINDOWS))
            kept = {*sorted(ages, key=ages.__getitem__)[-_DRAFT_WINDOWS:], *spread}
            windows = [window for window in windows if window.corner in kept]
        training_set = TrainingSet.of(extractor, ids, paint.capped(windows, ids), self.cache)
        training_set.check()
        return training_set

    def _stack(self) -> FeatureStack:
        settings, image = self.settings, self.images[0]
        volume = is_volumetric(image, settings.downsample, settings.volumetric)
        features = settings.moments or settings.pyramid(
            CombinedFeatures(_VOLUME_LEVELS) if volume else CombinedFeatures()
        )
        return FeatureStack(image, features, settings.downsample, settings.volumetric)

    def _windows(self, geometry: Extractor) -> list[PaintedWindow]:
        windows = []
        for index, (image, labels) in enumerate(zip(self.images, self.labels, strict=True)):
            view, strokes = geometry.view(image), aligned(labels, image, "labels")
            windows += paint.painted_windows(index, view, strokes, window_shape(geometry, view))
        return windows

    def _extractor(self, geometry: Extractor, windows: Sequence[PaintedWindow]) -> Extractor:
        chosen = [windows[n] for n in paint.steady_sample(windows, _INTENSITY_WINDOWS)]
        blocks = [window.view.around(window.box).read() for window in chosen]
        _check_same_scale(chosen, blocks)
        return Extractor.fit(
            geometry.features, self.images[0], blocks, self.settings.downsample, self.settings.volumetric
        )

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


def _check_same_scale(windows: Sequence[PaintedWindow], blocks: Sequence[np.ndarray]) -> None:
    """Images of one type may differ as they like: that can be what sets their classes apart."""
    types = {window.view.image.dtype for window in windows}
    levels = [
        IntensityRange.of([block for block in blocks if block.dtype.newbyteorder("=") == dtype]) for dtype in types
    ]
    for first, second in combinations(levels, 2):
        if not first.admit(second):
            raise InputError(
                f"The training images have different intensity scales: {first.dtype} up to {first.high:.4g} and "
                f"{second.dtype} up to {second.high:.4g}. Convert them to one scale."
            )
