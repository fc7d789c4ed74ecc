"""The tables of a run: areas for each image, their means for each group, and the objects."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...analysis.tables import Row, write_csv
from ...data.regions import ALL_REGIONS, WHOLE
from ...engine.guard import Gain
from ..segmentation import Segmentation
from .findings import Findings


class Measured(NamedTuple):
    """One label file's findings, and what was done to get them. It keeps no image open."""

    title: str
    group: str
    findings: Findings
    has_regions: bool
    has_exclusions: bool
    is_touched_up: bool
    is_calibrated: bool
    gain: Gain

    @classmethod
    def of(cls, title: str, group: str, segmentation: Segmentation, findings: Findings) -> "Measured":
        excluded = [region.excluded for region in segmentation.regions.items] if segmentation.regions else []
        touched_up, calibrated = bool(segmentation.shown_touch_ups), bool(segmentation.image.spacing[2])
        return cls(
            title, group, findings, not all(excluded), any(excluded), touched_up, calibrated, segmentation.choices.gain
        )


class Share(NamedTuple):
    """Which fraction is meant."""

    group: str
    time: int
    region: str
    class_id: int
    name: str


class Spread(NamedTuple):
    """A fraction in each image that has one."""

    fractions: list[float]

    @property
    def columns(self) -> Row:
        n = len(self.fractions)
        mean = float(np.mean(self.fractions)) if n else float("nan")
        sd = float(np.std(self.fractions, ddof=1)) if n > 1 else None
        return {"fraction_mean": mean, "fraction_sd": sd, "fraction_n": n}


def spreads(measured: Sequence[Measured]) -> dict[Share, Spread]:
    """Each image counts once for all its regions together, and once for each by name. 0 of 0 is no fraction."""
    found: dict[Share, Spread] = {}
    any_regions = any(one.has_regions for one in measured)
    classes = {(row["class"], row["name"]) for one in measured for row in one.findings.rows}
    for one in measured:
        rows: list[Row] = [row | {"region": ALL_REGIONS} for row in one.findings.totals] if any_regions else []
        own = {_share(one.group, row): row["fraction"] for row in rows + one.findings.rows}
        is_counted = {(share.time, share.region): isfinite(fraction) for share, fraction in own.items()}
        for (time, region), (class_id, name) in product(is_counted, classes):
            share = Share(one.group, time, region, class_id, name)
            fractions = found.setdefault(share, Spread([])).fractions
            if is_counted[time, region]:
                fractions.append(own.get(share, 0.0))  # a class may be only in the touch-ups of other images
    return dict(sorted(found.items(), key=lambda item: _order(item[0])))


def write_areas(path: Path, measured: Sequence[Measured], found: dict[Share, Spread]) -> None:
    columns = {share: spread.columns for share, spread in found.items()}
    shared, any_stretch = _Columns.of(measured), any(one.findings.stretch for one in measured)
    rows = [
        _placed(row, one, shared) | _of_image(one.findings, any_stretch) | columns[_share(one.group, row)]
        for one in measured
        for row in one.findings.rows
    ]
    write_csv(path, rows)


def write_groups(path: Path, found: dict[Share, Spread]) -> None:
    headings = ("group", "time", "region", "class", "name")
    write_csv(path, [dict(zip(headings, share, strict=True)) | spread.columns for share, spread in found.items()])


def write_objects(path: Path, measured: Sequence[Measured]) -> None:
    """One image's objects are in memory at a time."""
    shared = _Columns.of(measured)
    samples = [_placed(dict.fromkeys(one.findings.object_columns()), one, shared) for one in measured]

    def rows() -> Iterator[Row]:
        for one in measured:
            yield from (_placed(row, one, shared) for row in one.findings.objects().each_row())

    write_csv(path, rows(), list(dict.fromkeys(name for sample in samples for name in sample)) or ["image"])


class _Columns(NamedTuple):
    """If one image has a group or regions, every row says what it has."""

    group: bool
    region: bool

    @classmethod
    def of(cls, measured: Sequence[Measured]) -> "_Columns":
        return cls(any(one.group for one in measured), any(one.has_regions or one.has_exclusions for one in measured))


def _of_image(findings: Findings, with_stretch: bool) -> Row:
    doubt: Row = {"uncertainty": findings.uncertainty, "unfamiliar": findings.unfamiliar}
    return doubt | {"stretch": findings.stretch} if with_stretch else doubt


def _placed(row: Row, one: Measured, columns: _Columns) -> Row:
    front: Row = {"image": one.title, "group": one.group} if columns.group else {"image": one.title}
    front |= {name: row[name] for name in ("position", "time", "time_s") if name in row}
    if columns.region:
        front["region"] = row.get("region", WHOLE)
    return front | row | {"image": one.title}


def _share(group: str, row: Row) -> Share:
    return Share(group, row["time"], row.get("region", WHOLE), row["class"], row["name"])


def _order(share: Share) -> Any:
    return share.time, share.region != ALL_REGIONS, share.region, share.class_id, share.group
