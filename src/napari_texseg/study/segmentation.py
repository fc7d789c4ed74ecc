"""One image's labels as its study has them. The screen, the tables, the exports and the run all come from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.areas import Measurement, measure
from ..analysis.objects import Objects, measure_objects
from ..analysis.strata import Map
from ..data.classes import TextureClass
from ..data.image import ArrayLike, Image
from ..data.lazy import LazyArray
from ..data.regions import Regions
from ..data.touch_ups import touched
from ..engine.job import Job
from ..io.readers.images import Location
from ..io.writers.exporting import segment
from ..model import Model
from .choices import Choices
from .paint import Paint


@dataclass(frozen=True)
class Measurements:
    """What a run counts and writes, besides the labels and their areas."""

    intensities: bool = False
    objects: bool = True
    object_classes: tuple[int, ...] = ()  # none means all
    also: tuple[str, ...] = ()  # of "probabilities", "uncertainty" and "overlay"
    format: str = "ome.tif"


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`image` has all its channels. `classes` are the model's, and any that only touch-ups have."""

    model: Model
    image: Image
    title: str = ""
    choices: Choices = field(default_factory=Choices)
    regions: Regions | None = None
    touch_ups: Paint | None = None
    classes: tuple[TextureClass, ...] = ()

    @cached_property
    def seen(self) -> Image:
        return self.choices.seen(self.image)

    @cached_property
    def shown_touch_ups(self) -> Paint | None:
        """Those that lie within the regions."""
        return self.touch_ups.within(self.regions.on(self.image)) if self.touch_ups and self.regions else self.touch_ups

    @cached_property
    def touch_up_image(self) -> Image | None:
        return self.touch_ups.on(self.image, self.classes) if self.touch_ups else None

    def job(self, results: Sequence[str], mask: Image | None = None) -> Job:
        return self.model.job(self.seen, results, mask or self.regions, self.choices.gain, self.touch_up_image)

    def labels(self, untouched: np.ndarray | None = None) -> Image:
        """To be read tile by tile. `untouched` are the labels before the touch-ups, if they are at hand."""
        job, image = self.job(["labels"]), self.image
        (output,) = job.outputs
        array: ArrayLike
        if untouched is None:
            array = LazyArray(image.label_shape, output.dtype, lambda at: image.native(job(image.label_box(at))[0]))
        elif self.shown_touch_ups:
            paint = self.shown_touch_ups.along(image.label_roles, image.label_shape)
            array = touched(image.native(untouched).astype(output.dtype), np.asarray(paint))
        else:
            array = image.native(untouched)
        return replace(image, arrays=(array,), axes=image.label_axes, channel_names=(), classes=output.classes)

    def areas(self, labels: Image, **options: Any) -> Measurement:
        """Takes the options of `measure`."""
        found = measure(labels, regions=options.pop("regions", self.regions), **options)
        return replace(found, rows=[row | {"image": self.title} for row in found.rows])

    def objects(self, labels: Image, **options: Any) -> Objects:
        """Takes the options of `measure_objects`."""
        found = measure_objects(labels, regions=options.pop("regions", self.regions), **options)
        found.columns["image"][:] = self.title
        return found

    def export(self, path: Location, **options: Any) -> list[Path]:
        """Takes the options of `segment`."""
        chosen: dict[str, Any] = {"mask": self.regions, "gain": self.choices.gain, "touch_ups": self.touch_up_image}
        return segment(self.model, self.seen, path, **chosen | options)

    def audited_map(self) -> Map:
        job = self.job(["labels", "uncertainty"])
        return Map(job, self.regions.on(job.image) if self.regions else None)
