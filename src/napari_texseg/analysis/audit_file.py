"""The schema of an audit file."""

from pathlib import Path
from typing import Any

import numpy as np

from ..io.formats import migrations
from ..io.formats.archive import Content, FileFormat
from ..io.formats.records import ClassRecord, Record
from .audit import Audit
from .strata import Draw

FORMAT = FileFormat("audit", max_bytes=16 * 2**20, migrations=[migrations.audit_1_to_2])


def save(audit: Audit, path: Path) -> None:
    FORMAT.save(path, content_of(audit))


def load(path: Path) -> Audit:
    return FORMAT.load(path, built_from)


def content_of(audit: Audit) -> Content:
    fields = vars(audit) | audit.draw._asdict()
    return AuditRecord.model_validate({key: fields[key] for key in AuditRecord.model_fields}).model_dump()


def built_from(content: Content) -> Audit:
    return AuditRecord.model_validate(content).build()


class AuditRecord(Record):
    places: np.ndarray
    strata: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    shapes: np.ndarray
    regions: tuple[str, ...]
    within: np.ndarray
    answers: np.ndarray
    classes: list[ClassRecord]
    sources: list[Any]  # pydantic's text refuses file names that are not UTF-8
    model: str

    def build(self) -> Audit:
        shapes_fit = (
            len(self.places) == len(self.strata)
            and self.weights.shape == self.labels.shape
            and self.within.shape == (len(self.weights), len(self.regions))
            and self.shapes.shape == (len(self.sources), self.places.shape[1] - 1)
        )
        counting = all(
            array.dtype.kind == "i" and array.min() >= 0 for array in (self.places, self.strata, self.labels)
        )
        in_range = self.strata.max() < len(self.weights) and self.places[:, 0].max() < len(self.sources)
        if not (shapes_fit and counting and in_range):
            raise ValueError("its arrays do not fit together")
        draw = Draw(*(getattr(self, name) for name in Draw._fields))
        classes = tuple(record.build() for record in self.classes)
        return Audit(draw, self.answers, classes, tuple(map(str, self.sources)), self.model)
