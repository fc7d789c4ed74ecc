"""The schema of a strokes file."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...classify.fitting import NetworkSettings
from ...settings import Settings
from ...training.strokes import Derived, ImageChoices, ImageStrokes, Patches, Reduction, Strokes
from . import migrations
from .archive import FileFormat
from .records import ClassRecord, CleanupRecord, MomentsRecord, PyramidRecord, Record

FORMAT = FileFormat("strokes", max_bytes=2 * 2**30, migrations=[migrations.strokes_1_to_2])


def save(strokes: Strokes, path: Path) -> None:
    FORMAT.save(path, StrokesRecord.model_validate(strokes).model_dump())


def load(path: Path) -> Strokes:
    return FORMAT.load(path, lambda content: StrokesRecord.model_validate(content).build())


class PatchesRecord(Record):
    keys: np.ndarray
    patches: np.ndarray

    def build(self) -> Patches:
        return Patches(self.keys, self.patches)


class ChoicesRecord(Record):
    scene: int
    axes: str | None
    pixel_size: dict[str, float] | None
    channel_names: tuple[str, ...]
    channels: tuple[int, ...]
    gain: float | Literal["auto"] | None
    digest: str | None


class ReductionRecord(Record):
    method: str
    n_components: int | None
    levels: tuple[int, ...] | None
    with_strokes: bool


class DerivedRecord(Record):
    features: PyramidRecord | MomentsRecord | None
    downsample: float
    volumetric: bool | None
    reduction: ReductionRecord | None
    false_colour: bool
    trains: bool

    def build(self) -> Derived:
        parts: dict[str, Any] = {
            "features": self.features and self.features.build(),
            "reduction": self.reduction and Reduction(**vars(self.reduction)),
        }
        return Derived(**vars(self) | parts)


class ImageStrokesRecord(Record):
    name: Any  # pydantic's text refuses file names that are not UTF-8
    path: Any
    shape: tuple[int, ...]
    strokes: PatchesRecord
    touch_ups: PatchesRecord | None
    choices: ChoicesRecord
    derived: list[DerivedRecord]

    def build(self) -> ImageStrokes:
        return ImageStrokes(
            str(self.name),
            self.path and str(self.path),
            self.shape,
            self.strokes.build(),
            self.touch_ups.build() if self.touch_ups else None,
            ImageChoices(**vars(self.choices)),
            tuple(one.build() for one in self.derived),
        )


class NetworkSettingsRecord(Record):
    units: str
    centres: int | None
    solver: str
    learning_rate: float


class SettingsRecord(Record):
    moments: MomentsRecord | None
    levels: int | None
    oriented: bool | None
    stride: int | None
    reduction: str
    components: int | None
    network: NetworkSettingsRecord
    adapt: bool
    smoothing: float | None
    borders: int
    relaxation: int
    downsample: float
    volumetric: bool | None

    def build(self) -> Settings:
        fields: dict[str, Any] = vars(self) | {
            "moments": self.moments and self.moments.build(),
            "network": NetworkSettings(**vars(self.network)),
        }
        return Settings(**fields)


class StrokesRecord(Record):
    sheets: list[ImageStrokesRecord]
    classes: list[ClassRecord]
    settings: SettingsRecord
    cleanup: CleanupRecord

    def build(self) -> Strokes:
        sheets = tuple(sheet.build() for sheet in self.sheets)
        return Strokes(sheets, tuple(c.build() for c in self.classes), self.settings.build(), self.cleanup.build())
