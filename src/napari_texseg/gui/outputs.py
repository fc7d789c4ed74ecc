"""Tables and files of what is on screen. Each call gives work that may run on any thread."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..analysis.areas import Measurement, measure
from ..analysis.audit import Audit, audit_of
from ..analysis.objects import Objects, measure_objects
from ..data.regions import Regions
from ..io.writers.exporting import segment
from .auditing import source_of
from .graph.images import ImageNode
from .graph.results import Truth


def measuring(image: ImageNode, truth: Truth, **options: Any) -> Callable[[], Measurement]:
    name = _name(image)

    def work() -> Measurement:
        found = measure(truth.labels, **options)
        return replace(found, rows=[row | {"image": name} for row in found.rows])

    return work


def counting(image: ImageNode, truth: Truth, **options: Any) -> Callable[[], Objects]:
    name = _name(image)

    def work() -> Objects:
        found = measure_objects(truth.labels, **options)
        found.columns["image"][:] = name
        return found

    return work


def auditing(
    truths: Mapping[ImageNode, Truth], n: int, seed: int, regions: Regions | None = None
) -> Callable[[], Audit]:
    jobs = [truth.with_uncertainty for truth in truths.values()]
    jobs = [replace(job, mask=regions.on(job.image).as_mask()) for job in jobs] if regions else jobs
    classes = {c.id: c for truth in truths.values() for c in truth.classes}
    return partial(audit_of, jobs, [classes[i] for i in sorted(classes)], list(map(source_of, truths)), n, seed)


def _name(image: ImageNode) -> str:
    scene = f" {image.file.name}" if image.file and image.file.scenes > 1 else ""
    return (image.path.name if image.path else image.name) + scene


def exporting(truth: Truth, path: Path, **options: Any) -> Callable[[], list[Path]]:
    job = truth.result.job
    options = {"gain": job.gain, "touch_ups": truth.touch_ups, **options}
    return partial(segment, truth.model, job.image, path, **options)
