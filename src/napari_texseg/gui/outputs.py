"""Tables and files of what is on screen. Each call gives work that may run on any thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..analysis.areas import Measurement, measure
from ..io.writers.exporting import segment
from .graph.images import ImageNode
from .graph.results import Truth


def measuring(image: ImageNode, truth: Truth, **options: Any) -> Callable[[], Measurement]:
    name = image.path.name if image.path else image.name
    name += f" {image.file.name}" if image.file and image.file.scenes > 1 else ""

    def work() -> Measurement:
        found = measure(truth.labels, **options)
        return replace(found, rows=[row | {"image": name} for row in found.rows])

    return work


def exporting(truth: Truth, path: Path, **options: Any) -> Callable[[], list[Path]]:
    job = truth.result.job
    options = {"gain": job.gain, "touch_ups": truth.touch_ups, **options}
    return partial(segment, truth.model, job.image, path, **options)
