"""The schema of a strokes file."""

from pathlib import Path
from typing import Any

import numpy as np

from ...classify.fitting import NetworkSettings
from ...settings import Settings
from ...training.strokes import ImageStrokes, Strokes
from . import migrations
from .archive import FileFormat
from .records import ClassRecord, MomentsRecord, Record

FORMAT = FileFormat("strokes", max_bytes=2 * 2**30, migrations=[migrations.strokes_1_to_2])


def save(strokes: Strokes, path: Path) -> None:
    FORMAT.save(path, StrokesRecord.model_validate(strokes).model_dump())


def load(path: Path) -> Strokes:
    return FORMAT.load(path, lambda content: StrokesRecord.model_validate(content).build())


class ImageStrokesRecord(Record):
    name: str
    path: str | None
    shape: tuple[int, ...]
    keys: np.ndarray
    patches: np.ndarray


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

    def build(self) -> Strokes:
        sheets = tuple(ImageStrokes(**vars(sheet)) for sheet in self.sheets)
        return Strokes(sheets, tuple(c.build() for c in self.classes), self.settings.build())
