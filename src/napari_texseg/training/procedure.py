"""The steps of training: find the paint, gather samples, choose settings, fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..classify.report import Report
from ..classify.stage import Stage
from ..data.classes import TextureClass, named_classes
from ..data.image import ArrayLike, Image, aligned
from ..engine import paint
from ..engine.paint import PaintedWindow
from ..engine.windows import window_shape
from ..errors import InputError
from ..features import Features, PyramidFeatures
from ..features.extractor import Extractor, is_volumetric
from ..features.intensity import IntensityRange
from ..kernels.blas import single_threaded_blas
from ..model import Model
from ..reduction.linear import Projection
from ..reduction.multiresolution import reduce_windows
from ..settings import Settings
from ..stack import Bands, FeatureStack
from . import choice
from .cache import FeatureCache
from .learner import Learner, importance
from .training_set import TrainingSet, gather
from .validation import CrossValidation

_DRAFT_WINDOWS = 4
_INTENSITY_WINDOWS = 12  # how many painted windows set the grey levels


@dataclass(frozen=True, eq=False)
class Training:
    images: Sequence[Image]
    labels: Sequence[ArrayLike]
    settings: Settings
    classes: Sequence[TextureClass] = ()  # names and colours, where known
    source: Bands | None = None
    cache: FeatureCache = field(default_factory=FeatureCache)

    def run(self) -> Model:
        with single_threaded_blas():
            training_set = self._training_set(self.settings.stride or 4)
            features, validation = self._plain(training_set) or self._textured(training_set)
            validation = choice.choose_jitter(validation) if self.settings.adapt else validation
            training_set, smoothing = validation.training_set, self.settings.smoothing
            if smoothing is None:
                smoothing = choice.choose_smoothing(validation) if features.textured else 0.0
            model = self._model(training_set, validation.learner, features, smoothing)
            columns = validation.learner.columns
            shares = importance(
                training_set.samples._replace(features=training_set.samples.features[:, columns]),
                model.stage.projection,
            )
            confusion = validation.confusion(validation.refined(model.refinement))
            return replace(model, report=Report(confusion, shares, validation.learner.jitter and self.settings.adapt))

    def draft(self, earlier: Model | None) -> Model:
        """A quick model with no validation. It repeats the choices of an earlier one, or takes the defaults."""
        if earlier and not earlier.extractor.features.textured and self.settings.levels is None:
            return self._without_texture().draft(earlier)
        with single_threaded_blas():
            stride = earlier.extractor.features.stride if earlier else self.settings.stride or 4
            training_set = self._training_set(stride, earlier, _DRAFT_WINDOWS)
            learner = self._learner(
                training_set, jitter=earlier.report.jittered if earlier and earlier.report else True
            )
            features = training_set.extractor.features
            if self._chooses:
                features = earlier.extractor.features if earlier else next(iter(self._candidates(features.stride)))
                learner = choice.restricted(learner, training_set, features)
            return self._model(training_set, learner, features, earlier.refinement.smoothing if earlier else 4.0)

    @property
    def _chooses(self) -> bool:
        return not (self.source or self.settings.moments)

    def _candidates(self, stride: int) -> dict[PyramidFeatures, float]:
        volumetric = is_volumetric(self.images[0], self.settings.downsample, self.settings.volumetric)
        return choice.candidates(self.settings, stride, volumetric)

    def _without_texture(self) -> "Training":
        return replace(self, settings=replace(self.settings, levels=0, oriented=False))

    def _plain(self, training_set: TrainingSet) -> tuple[Features, CrossValidation] | None:
        """Where brightness alone separates the classes, texture would only blur their outlines."""
        if not self._chooses or self.settings.levels is not None or self.settings.reduction != "fisher":
            return None
        features = PyramidFeatures(0, False, training_set.extractor.features.stride)
        if not choice.succeeds(
            CrossValidation(
                training_set, choice.restricted(self._learner(training_set, jitter=False), training_set, features)
            ),
            choice.MAYBE_PLAIN,
        ):
            return None
        for stride in [self.settings.stride] if self.settings.stride else (1, 2, 4):
            training_set = self._without_texture()._training_set(stride)
            if choice.succeeds(
                validation := CrossValidation(training_set, self._learner(training_set, jitter=False)),
                choice.PLAINLY_RIGHT,
            ):
                return training_set.extractor.features, validation
        return None

    def _textured(self, training_set: TrainingSet) -> tuple[Features, CrossValidation]:
        if not self._chooses:
            return training_set.extractor.features, CrossValidation(training_set, self._learner(training_set))
        stride = training_set.extractor.features.stride
        features, validation = choice.choose_pyramid(
            training_set, self._learner(training_set), self._candidates(stride)
        )
        if not self.settings.stride and choice.too_coarse(validation):
            return self._textured(self._training_set(stride // 2))
        return features, validation

    def _training_set(self, stride: int, earlier: Model | None = None, context: int = paint.MAX_WINDOWS) -> TrainingSet:
        options = self._candidates(stride)
        widest = PyramidFeatures(max(o.levels for o in options), any(o.oriented for o in options), stride)
        geometry = self.settings.downsample, self.settings.volumetric
        stack = self.source or FeatureStack(self.images[0], self.settings.moments or widest, *geometry)
        windows = self._windows(stack.geometry)
        ids = paint.class_ids(windows)
        if self.source:
            extractor = self.source.extractor
        elif earlier:
            extractor = replace(earlier.extractor, features=stack.geometry.features)
        else:
            extractor = self._extractor(stack.geometry, windows)
        return gather(extractor, paint.capped(windows, ids), ids, self.cache, context)

    def _windows(self, geometry: Extractor) -> list[PaintedWindow]:
        windows = []
        for index, (image, labels) in enumerate(zip(self.images, self.labels, strict=True)):
            view = geometry.view(image)
            windows += paint.painted_windows(
                index, view, aligned(labels, image, "labels"), window_shape(geometry, view)
            )
        return windows

    def _extractor(self, geometry: Extractor, windows: Sequence[PaintedWindow]) -> Extractor:
        chosen = [windows[n] for n in paint.steady_sample(windows, _INTENSITY_WINDOWS)]
        blocks = [window.view.around(window.box).read() for window in chosen]
        _check_same_scale(chosen, blocks)
        return Extractor.fit(
            geometry.features, self.images[0], blocks, self.settings.downsample, self.settings.volumetric
        )

    def _learner(self, training_set: TrainingSet, jitter: bool = True) -> Learner:
        features, settings = training_set.extractor.outputs, self.settings
        given = None if self.source is None else self.source.projection
        if given is None and settings.reduction in ("mklt", "klt"):
            given = reduce_windows(training_set.context, training_set.extractor, settings.reduction)
            given = given.first(settings.components or len(training_set.ids) + 1)
        return Learner(settings, training_set.extractor, len(training_set.ids), np.arange(len(features)), given, jitter)

    def _model(self, training_set: TrainingSet, learner: Learner, features: Features, smoothing: float) -> Model:
        refinement = self.settings.refinement(smoothing)
        stage = learner.adapted(training_set.samples, training_set.context, refinement)
        full = stage.projection
        projection = Projection(full.mean[learner.columns], full.matrix[learner.columns], full.eigenvalues)
        known = {c.id: c for c in self.classes}
        classes = tuple(known.get(c.id, c) for c in named_classes(training_set.ids))
        return Model(
            replace(training_set.extractor, features=features), Stage(projection, stage.network), refinement, classes
        )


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
