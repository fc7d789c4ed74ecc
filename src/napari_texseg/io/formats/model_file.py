"""The schema of a model file."""

from pathlib import Path
from typing import Literal

import numpy as np

from ...classify.network import Network
from ...classify.refinement import Refinement
from ...classify.report import Report
from ...classify.stage import Stage
from ...errors import InputError
from ...features import PyramidFeatures
from ...features.extractor import Extractor
from ...features.intensity import Intensity, IntensityRange
from ...model import Model
from ...reduction.linear import Projection
from . import migrations
from .archive import FileFormat
from .records import ClassRecord, MomentsRecord, Record

FORMAT = FileFormat("model", max_bytes=256 * 2**20, migrations=[migrations.model_1_to_2])


def save(model: Model, path: Path) -> None:
    FORMAT.save(path, ModelRecord.model_validate(model).model_dump())


def load(path: Path) -> Model:
    return FORMAT.load(path, lambda content: ModelRecord.model_validate(content).build())


class PyramidRecord(Record):
    kind: Literal["pyramid"]
    levels: int
    oriented: bool
    stride: int
    cascade: int

    def build(self) -> PyramidFeatures:
        return PyramidFeatures(**vars(self))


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

    def build(self) -> Intensity:
        return Intensity(self.offset, self.gain, self.mixing, self.names, IntensityRange(**vars(self.levels)))


class ExtractorRecord(Record):
    features: PyramidRecord | MomentsRecord
    intensity: IntensityRecord
    aspect: float | None
    downsample: float
    spacing: tuple[float | None, float | None, float | None]

    def build(self) -> Extractor:
        return Extractor(self.features.build(), self.intensity.build(), self.aspect, self.downsample, self.spacing)


class ProjectionRecord(Record):
    mean: np.ndarray
    matrix: np.ndarray
    eigenvalues: np.ndarray


class NetworkRecord(Record):
    centres: np.ndarray
    widths: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    normalised: bool
    sharpness: float
    familiar: float


class StageRecord(Record):
    projection: ProjectionRecord
    network: NetworkRecord

    def build(self) -> Stage:
        return Stage(Projection(**vars(self.projection)), Network(**vars(self.network)))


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
    stage: StageRecord
    refinement: RefinementRecord
    classes: list[ClassRecord]
    report: ReportRecord | None

    def build(self) -> Model:
        model = Model(
            extractor=self.extractor.build(),
            stage=self.stage.build(),
            refinement=Refinement(**vars(self.refinement)),
            classes=tuple(c.build() for c in self.classes),
            report=Report(**vars(self.report)) if self.report else None,
        )
        if self.feature_names not in (None, model.feature_names):
            raise InputError("its features are not those that its settings give. Restore it, or train it again.")
        return model
