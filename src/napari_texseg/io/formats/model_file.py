"""The schema of a model file."""

from pathlib import Path
from typing import Literal

import numpy as np

from ...classify.edges import EdgeAverage
from ...classify.lookout import Lookout
from ...classify.network import Network
from ...classify.refinement import Refinement
from ...classify.report import Report
from ...classify.stages import ContextStage, CorrectionStage, FeatureStage, OutlineStage
from ...errors import InputError
from ...features.exposure import Exposure, Landmark
from ...features.extractor import Extractor
from ...features.intensity import Intensity, IntensityRange
from ...model import Model
from ...reduction.linear import Projection
from . import migrations
from .archive import Content, FileFormat
from .records import ClassRecord, CleanupRecord, MomentsRecord, PyramidRecord, Record

FORMAT = FileFormat("model", max_bytes=256 * 2**20, migrations=[migrations.model_1_to_2, migrations.model_2_to_3])
_MOST_LATER_STAGES = 8


def save(model: Model, path: Path) -> None:
    FORMAT.save(path, content_of(model))


def load(path: Path) -> Model:
    return FORMAT.load(path, built_from)


def content_of(model: Model) -> Content:
    return ModelRecord.model_validate(model).model_dump()


def built_from(content: Content) -> Model:
    return ModelRecord.model_validate(content).build()


class IntensityRangeRecord(Record):
    dtype: str
    low: float
    high: float
    dimmest: float


class IntensityRecord(Record):
    offset: tuple[float, ...]
    gain: tuple[float, ...]
    mixing: Literal["none", "colour", "mean"]
    names: tuple[str, ...]
    levels: IntensityRangeRecord
    limits: tuple[tuple[float, float], ...]
    zero_runs_are_no_data: bool

    def build(self) -> Intensity:
        levels = IntensityRange(**vars(self.levels))
        return Intensity(
            self.offset, self.gain, self.mixing, self.names, levels, self.limits, self.zero_runs_are_no_data
        )


class ExposureRecord(Record):
    frames: tuple[tuple[float, float], ...]
    landmarks: tuple[tuple[tuple[int, ...], tuple[tuple[int, int], ...], str], ...]
    tolerance: float

    def build(self) -> Exposure:
        return Exposure(self.frames, tuple(map(Landmark._make, self.landmarks)), self.tolerance)


class ExtractorRecord(Record):
    features: PyramidRecord | MomentsRecord
    intensity: IntensityRecord
    aspect: float | None
    downsample: float
    spacing: tuple[float | None, float | None, float | None]
    coarsest: float
    exposure: ExposureRecord

    def build(self) -> Extractor:
        return Extractor(
            self.features.build(),
            self.intensity.build(),
            self.aspect,
            self.downsample,
            self.spacing,
            self.coarsest,
            self.exposure.build(),
        )


class ProjectionRecord(Record):
    mean: np.ndarray
    matrix: np.ndarray
    eigenvalues: np.ndarray

    def build(self) -> Projection:
        return Projection(**vars(self))


class NetworkRecord(Record):
    centres: np.ndarray
    widths: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    normalised: bool
    sharpness: float
    familiar: float

    def build(self) -> Network:
        return Network(**vars(self))


class EdgeAverageRecord(Record):
    rounds: int
    contrast: float

    def build(self) -> EdgeAverage:
        return EdgeAverage(**vars(self))


class FeatureStageRecord(Record):
    kind: Literal["features"]
    projection: ProjectionRecord
    network: NetworkRecord

    def build(self) -> FeatureStage:
        return FeatureStage(self.projection.build(), self.network.build())


class ContextStageRecord(Record):
    kind: Literal["context"]
    sigmas: tuple[float, ...]
    weight: float
    network: NetworkRecord
    averaging: EdgeAverageRecord

    def build(self) -> ContextStage:
        return ContextStage(self.sigmas, self.weight, self.network.build(), self.averaging.build())


class CorrectionStageRecord(Record):
    kind: Literal["corrections"]
    network: NetworkRecord

    def build(self) -> CorrectionStage:
        return CorrectionStage(self.network.build())


class OutlineStageRecord(Record):
    kind: Literal["outlines"]
    narrow_set: int
    projection: ProjectionRecord
    network: NetworkRecord
    averaging: EdgeAverageRecord

    def build(self) -> OutlineStage:
        return OutlineStage(self.narrow_set, self.projection.build(), self.network.build(), self.averaging.build())


class LookoutRecord(Record):
    projection: ProjectionRecord
    network: NetworkRecord

    def build(self) -> Lookout:
        return Lookout(self.projection.build(), self.network.build())


class RefinementRecord(Record):
    smoothing: float
    borders: int
    relaxation: int


class ReportRecord(Record):
    confusion: np.ndarray
    importance: np.ndarray
    jittered: bool


class ModelRecord(Record):
    extractor: ExtractorRecord
    feature_names: list[str] | None
    stages: list[FeatureStageRecord | ContextStageRecord | CorrectionStageRecord | OutlineStageRecord]
    refinement: RefinementRecord
    classes: list[ClassRecord]
    report: ReportRecord | None
    merged: tuple[int, ...]
    cleanup: CleanupRecord
    lookout: LookoutRecord | None

    def build(self) -> Model:
        first, *others = self.stages
        later = [stage.build() for stage in others if not isinstance(stage, FeatureStageRecord)]
        if not isinstance(first, FeatureStageRecord) or len(later) < len(others) or len(later) > _MOST_LATER_STAGES:
            raise ValueError("the stages are out of order")
        model = Model(
            extractor=self.extractor.build(),
            stages=(first.build(), *later),
            refinement=Refinement(**vars(self.refinement)),
            classes=tuple(c.build() for c in self.classes),
            report=Report(**vars(self.report)) if self.report else None,
            merged=self.merged,
            cleanup=self.cleanup.build(),
            lookout=self.lookout.build() if self.lookout else None,
        )
        if self.feature_names not in (None, model.feature_names):
            raise InputError("its features are not those that its settings give. Restore it, or train it again.")
        model.cells(model.extractor.probe)  # each stage checks that it fits what it gets
        return model
