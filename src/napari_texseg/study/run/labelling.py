"""One image's part of a run: its label files, and what is found in them. What is up to date is kept."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from ...analysis.objects import Objects
from ...analysis.tables import Row
from ...data.arrays import position_of
from ...data.image import Image
from ...data.regions import regions_digest
from ...errors import InputError
from ...io.metadata import package_version
from ...io.readers import geojson
from ...io.readers.images import open_image
from ...io.readers.labels import open_labels
from ...io.writers import names
from ...io.writers.exporting import write_job
from ...io.writers.resuming import digest_of, image_identity
from ..segmentation import Measurements, Segmentation
from . import findings
from .findings import Findings


class Labelled(NamedTuple):
    """One label file."""

    path: Path
    is_new: bool
    findings: Findings | None  # where there is to be a report


@dataclass(frozen=True, eq=False)
class Labelling:
    """With `measured`, the findings are gathered too."""

    segmentation: Segmentation
    output: Path
    measurements: Measurements
    measured: bool
    mask: Image | None = None

    @cached_property
    def targets(self) -> dict[str, Path]:
        return {"labels": self.output} | {kind: names.beside(self.output, kind) for kind in self.measurements.also}

    @cached_property
    def files(self) -> list[Mapping[str, Path]]:
        """The targets of each stage position."""
        return list(names.for_each_position(self.targets, self.segmentation.image))

    @cached_property
    def inputs(self) -> str:
        """A digest of all that decides the files. An array may have changed in place, so it gets a new one."""
        segmentation, choices = self.segmentation, self.segmentation.choices
        images = [image for image in (segmentation.image, self.mask, segmentation.touch_up_image) if image]
        identities = [image_identity(image) or uuid4().hex for image in images]
        regions = regions_digest(segmentation.regions.items) if segmentation.regions else None
        facts = [package_version(), segmentation.model.digest, segmentation.classes, choices.channels, choices.gain]
        return digest_of([*facts, identities, regions, sorted(self.targets)])

    @cached_property
    def is_up_to_date(self) -> bool:
        whole = all(path.exists() for files in self.files for path in files.values())
        return whole and all(made_by(files["labels"]).get("inputs") == self.inputs for files in self.files)

    def kept(self) -> list[Labelled] | None:
        """The results that are there, measured anew if that is all that has changed; None if they will not do."""
        if not self.is_up_to_date:
            return None
        paths = [files["labels"] for files in self.files]
        if not self.measured:
            return [Labelled(path, False, None) for path in paths]
        earlier = [one for one in map(Findings.read, paths) if one and one.inputs == self.inputs]
        if len(earlier) < len(paths):
            return None
        if all(one.measured == self._asked for one in earlier):
            return [Labelled(one.labels, False, one) for one in earlier]
        if self.output.suffix.lower() in geojson.SUFFIXES:  # outlines have no pixels to measure
            return None
        return [Labelled(one.labels, False, self._measured_again(one, n)) for n, one in enumerate(earlier)]

    def write(self, advance: Callable[[int, int], None]) -> list[Labelled]:
        """The caller has checked that the files may be replaced."""
        job = self.segmentation.job([kind for kind in self.targets if kind != "overlay"], self.mask)
        if not self.measured:
            written = write_job(job, self.targets, self._replaces, advance, inputs=self.inputs)
            return [Labelled(one.path, True, None) for one in written]
        labelled = []
        for one in write_job(
            job, self.targets, self._replaces, advance, findings.PICTURE_EDGE, self._found, self.inputs
        ):
            assert one.picture and one.doubt
            rows, totals, objects = one.found
            found = Findings(one.path, self.inputs, self._asked, rows, totals, *one.doubt, one.stretch)
            found.write(findings.as_jpeg(one.picture), objects)
            labelled.append(Labelled(one.path, True, found))
        return labelled

    @property
    def existing(self) -> list[Path]:
        return [path for files in self.files for path in files.values() if path.exists()]

    @property
    def _replaces(self) -> bool:
        return bool(self.existing)

    @property
    def _asked(self) -> str:
        wanted = self.measurements
        return digest_of([wanted.intensities, wanted.objects, wanted.object_classes if wanted.objects else ()])

    def _found(self, labels: Image, position: int) -> tuple[list[Row], list[Row], Objects | None]:
        """The rows of each region, those of all together, and the objects."""
        segmentation, wanted = self.segmentation, self.measurements
        light = position_of(segmentation.image, position) if wanted.intensities else None
        rows = segmentation.areas(labels, intensity=light).rows
        totals = rows
        if segmentation.regions and len(segmentation.regions.names) > 1:
            totals = segmentation.areas(labels, regions=segmentation.regions.united()).rows
        objects = segmentation.objects(labels, classes=wanted.object_classes) if wanted.objects else None
        return rows, totals, objects

    def _measured_again(self, earlier: Findings, position: int) -> Findings:
        image, labels = self.segmentation.image, open_labels(earlier.labels)
        sizes = {axis: size for axis, size in zip("ZYX", image.spacing, strict=True) if size}  # a file rounds them
        labels = replace(labels, pixel_size=sizes, frame_interval=image.frame_interval)
        rows, totals, objects = self._found(labels, position)
        found = earlier._replace(measured=self._asked, rows=rows, totals=totals)
        found.write(earlier.picture(), objects)
        return found


def made_by(labels: Path) -> Mapping[str, str]:
    """What a label file records of its making; nothing if it is not one of ours."""
    with suppress(InputError):
        return geojson.made_by(labels) if labels.suffix.lower() in geojson.SUFFIXES else open_image(labels).made_by
    return {}


def are_from_a_run(paths: Sequence[Path]) -> bool:
    """Whether an earlier run wrote these label files, and no other program has saved them since."""
    return all("inputs" in made_by(path) for path in paths if path.exists())
