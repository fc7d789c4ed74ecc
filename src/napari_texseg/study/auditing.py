"""The audit of a study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

from ..analysis.audit import Audit, audit_of
from ..analysis.strata import Map
from ..errors import InputError
from ..io.inputs import source_at
from ..model import Model
from . import finding, locations
from .member import StudyImage
from .study import Study, StudyAudit


def drawn(study: Study, model: Model, keys: Sequence[int], n: int, seed: int) -> StudyAudit:
    """Points on some of the images, within their regions and with their touch-ups."""
    members = [study.image(key) for key in keys]

    def open_map(member: StudyImage) -> Map:
        return study.segmentation(member.key, model, member.open()).audited_map()

    touch_ups = filter(None, (getattr(member, study.touch_up_field) for member in members))
    classes = study.legend.of({*model.class_ids, *(class_id for paint in touch_ups for class_id in paint.ids)})
    maps = [partial(open_map, member) for member in members]
    return StudyAudit(audit_of(maps, model, classes, list(map(_source, members)), n, seed), tuple(keys))


def with_audit_from(study: Study, audit: Audit, folder: Path) -> Study:
    """Take up an audit that was saved by itself, in this folder. Images that the study lacks are added."""
    keys = []
    for source in audit.sources:
        member = _member_named(study, source, folder)
        if member.key not in study.places:
            study = study.with_member(member)
        keys.append(member.key)
    return replace(study, audit=StudyAudit(audit, tuple(keys)))


def _source(member: StudyImage) -> str:
    return str(member.path or member.name) + (f"\n{member.scene}" if member.scene else "")


def _member_named(study: Study, source: str, folder: Path) -> StudyImage:
    name, _, scene = source.partition("\n")
    path = locations.located(None, name, folder)[0] if name else None
    wanted = {source, str(path) + source.removeprefix(name)}
    if member := next((image for image in study.images if _source(image) in wanted), None):
        return member
    if not (path and path.exists()):
        raise InputError(f"Open the audit's image {PureWindowsPath(name).name} first.")
    return finding.scene_members(source_at(path), [int(scene or 0)])[0]
