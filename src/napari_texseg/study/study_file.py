"""The schema of a study's file. It is the strokes file, from format 3 on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ..analysis import audit_file
from ..data.image import GRID
from ..errors import InputError
from ..io.formats import migrations, model_file
from ..io.formats.archive import Content, FileFormat
from ..io.formats.records import Record
from . import locations
from .fingerprint import fingerprint_of
from .learning import FixedModel, Learnt
from .member import StudyImage, is_there
from .records import (
    ChoicesRecord,
    CluesRecord,
    DerivedRecord,
    LegendRecord,
    MeasurementsRecord,
    PaintRecord,
    RegionsRecord,
    SettingsRecord,
)
from .study import Exclusion, Study, StudyAudit

FORMAT = FileFormat("strokes", max_bytes=2 * 2**30, migrations=[migrations.strokes_1_to_2, migrations.strokes_2_to_3])


def save(study: Study, path: Path) -> None:
    files = (image.path for image in study.images if image.path and is_there(image.path))
    if path.exists() and any(map(path.samefile, files)):
        raise InputError(f"Writing {path} would overwrite one of the study's images. Choose another name.")
    FORMAT.save(path, StudyRecord.of(study, path.parent).model_dump())


def load(path: Path) -> Study:
    return FORMAT.load(path, lambda content: StudyRecord.model_validate(content).build(path.parent))


def holds_a_study(path: Path) -> bool:
    return path.suffix.lower() == ".strokes" or FORMAT.is_at(path)


class ImageRecord(Record):
    name: Any  # pydantic's text refuses file names that are not UTF-8
    relative_path: Any
    path: Any
    scene: int
    scene_part: str
    fingerprint: str
    group: Any
    choices: ChoicesRecord
    strokes: PaintRecord | None
    touch_ups: PaintRecord | None
    cluster_touch_ups: PaintRecord | None
    regions: RegionsRecord | None
    derived: list[DerivedRecord]
    clues: CluesRecord | None

    @classmethod
    def of(cls, image: StudyImage, folder: Path) -> "ImageRecord":
        relative, full = locations.stored(image, folder)
        places = {derived.key: place for place, derived in enumerate(image.derived)}
        fields = {
            "relative_path": relative,
            "path": full,
            "fingerprint": image.fingerprint or (fingerprint_of(image.pixels) if image.pixels else ""),
            "regions": RegionsRecord.of(image.regions) if image.regions else None,
            "derived": [replace(derived, reduces=places.get(derived.reduces or 0)) for derived in image.derived],
            **{name: paint and PaintRecord.of(paint) for name, paint in _paints(image).items()},
        }
        return cls.model_validate({name: getattr(image, name, None) for name in cls.model_fields} | fields)

    def build(self, folder: Path) -> StudyImage:
        path, other_paths = locations.located(_text(self.relative_path), _text(self.path), folder)
        derived = [record.build() for record in self.derived]
        image = StudyImage(
            name=str(self.name),
            path=path,
            other_paths=other_paths,
            scene=self.scene,
            scene_part=self.scene_part,
            fingerprint=self.fingerprint,
            group=str(self.group),
            choices=self.choices.build(),
            regions=self.regions.build() if self.regions else (),
            derived=tuple(
                one if one.reduces is None else replace(one, reduces=derived[one.reduces].key) for one in derived
            ),
            clues=self.clues.build() if self.clues else None,
            **{name: record and record.build() for name, record in _paints(self).items()},
        )
        if Path(self.scene_part).name != self.scene_part:
            raise ValueError("a scene's name is a path")
        if image.clues:
            with suppress(InputError):  # it is named when it is needed
                return image.found()[0]
        return image


def _paints(image: StudyImage | ImageRecord) -> dict[str, Any]:
    return {name: getattr(image, name) for name in ("strokes", "touch_ups", "cluster_touch_ups")}


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


class EmbeddedRecord(Record):
    """A model or an audit, which keeps the version of its own format."""

    version: int
    content: Content

    def migrated(self, file_format: FileFormat) -> Content:
        return file_format.migrated(self.version, self.content)


class ModelInUseRecord(Record):
    origin: Literal["strokes", "frozen", "loaded", "clustered"]
    model: EmbeddedRecord | None  # from the strokes, it is there if it had been trained
    legend: LegendRecord | None

    @classmethod
    def of(cls, study: Study) -> "ModelInUseRecord":
        origin, model, legend = study.fixed or ("strokes", study.learnt_model, None)
        embedded = model and {"version": model_file.FORMAT.version, "content": model_file.content_of(model)}
        return cls.model_validate({"origin": origin, "model": embedded, "legend": legend and LegendRecord.of(legend)})

    def put_in(self, study: Study) -> Study:
        model = self.model and model_file.built_from(self.model.migrated(model_file.FORMAT))
        if self.origin == "strokes":
            return replace(study, learnt=Learnt(study.lesson.content, model) if model else None)
        if not model:
            raise ValueError("its model is missing")
        return replace(study, fixed=FixedModel(self.origin, model, self.legend.build() if self.legend else None))


class ExclusionRecord(Record):
    size: tuple[int, int]
    regions: RegionsRecord


class AuditInStudyRecord(Record):
    audit: EmbeddedRecord
    images: list[int | None]  # their places in the study; null for one that was removed

    @classmethod
    def of(cls, audit: StudyAudit, study: Study) -> "AuditInStudyRecord":
        embedded = EmbeddedRecord(version=audit_file.FORMAT.version, content=audit_file.content_of(audit.audit))
        return cls(audit=embedded, images=[study.places.get(key) for key in audit.keys])

    def build(self, images: Sequence[StudyImage]) -> StudyAudit:
        audit = audit_file.built_from(self.audit.migrated(audit_file.FORMAT))
        if len(self.images) != len(audit.sources) or audit.points.shape[1] > len(GRID):
            raise ValueError("its audit does not fit its images")
        return StudyAudit(audit, tuple(0 if place is None else images[place].key for place in self.images))


class StudyRecord(Record):
    images: list[ImageRecord]
    legend: LegendRecord
    settings: SettingsRecord
    model: ModelInUseRecord
    measurements: MeasurementsRecord
    shared_choices: ChoicesRecord
    exclusions: list[ExclusionRecord]
    audit: AuditInStudyRecord | None

    @classmethod
    def of(cls, study: Study, folder: Path) -> "StudyRecord":
        return cls.model_validate(
            {
                "images": [ImageRecord.of(image, folder) for image in study.images],
                "legend": LegendRecord.of(study.legend_of_strokes),
                "settings": study.settings,
                "model": ModelInUseRecord.of(study),
                "measurements": study.measurements,
                "shared_choices": study.shared_choices,
                "exclusions": [{"size": size, "regions": RegionsRecord.of(own)} for size, own in study.exclusions],
                "audit": study.audit and AuditInStudyRecord.of(study.audit, study),
            }
        )

    def build(self, folder: Path) -> Study:
        images = tuple(record.build(folder) for record in self.images)
        study = Study(
            images=images,
            legend_of_strokes=self.legend.build(),
            settings=self.settings.build(),
            shared_choices=self.shared_choices.build(),
            exclusions=tuple(Exclusion(record.size, record.regions.build()) for record in self.exclusions),
            audit=self.audit.build(images) if self.audit else None,
        )
        return self.model.put_in(study.with_measurements(**vars(self.measurements)))
