"""A job: what to compute for any one box of an image. Every interface runs these same few lines."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..data.arrays import aligned
from ..data.boxes import shape_of
from ..data.classes import TextureClass
from ..data.image import ArrayLike, Box, Image
from ..data.resampling import ResampledImage, Surroundings
from ..data.touch_ups import touched
from ..errors import InputError, check_range
from ..features.extractor import Extractor
from ..features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, Triple
from .guard import Gain, Guard


class Output(NamedTuple):
    """One result of a job. `render` turns the cells and the positions of some pixels into those pixels' values."""

    name: str
    dtype: np.dtype
    render: Callable[[Planes, Sequence[np.ndarray]], np.ndarray]
    bands: tuple[str, ...] = ()
    blank: float = 0  # where there is no data, or outside the mask
    classes: tuple[TextureClass, ...] = ()  # of labels
    touch_ups: Image | None = None


class Head(Protocol):
    """What a job does with the features."""

    @property
    def extractor(self) -> Extractor: ...

    @property
    def geometry(self) -> Extractor:
        """The extractor, perhaps with wrong grey levels. Asking for this one never reads an image."""

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes: ...


@dataclass(frozen=True, eq=False)
class Job:
    head: Head
    view: ResampledImage
    outputs: tuple[Output, ...]
    mask: Image | None = None
    gain: Gain = None

    @classmethod
    def of(cls, head: Head, image: Image, outputs: Sequence[Output], mask: ArrayLike = None, gain: Gain = None) -> Self:
        if gain != "auto":
            check_range('gain, if not "auto",', gain, 1e-30, 1e30)
        elif not head.extractor.exposure.frames:
            raise InputError(
                "This model keeps too little of its grey levels for auto. Train it again, or give a number."
            )
        mask = None if mask is None else aligned(mask, image, "mask", any_plane=True)
        return cls(head, head.geometry.view(image), tuple(outputs), mask, gain)

    @property
    def image(self) -> Image:
        return self.view.image

    @cached_property
    def extractor(self) -> Extractor:
        own = self.head.extractor
        return own if self.gain in (None, "auto") else replace(own, intensity=own.intensity.rescaled(float(self.gain)))

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.head.extractor, self.view, self.gain)

    @cached_property
    def halo(self) -> Triple:
        return self.head.geometry.margin(self.head.cells(self.head.geometry.probe))

    def with_outputs(self, outputs: Sequence[Output]) -> Self:
        twin = copy(self)  # with what is cached
        object.__setattr__(twin, "outputs", tuple(outputs))
        return twin

    def shape(self, output: Output, grid: Sequence[int]) -> tuple[int, ...]:
        return (len(output.bands), *grid) if output.bands else tuple(grid)

    def around(self, box: Box) -> Surroundings:
        return self.view.around(box, self.halo, self.head.geometry.alignment)

    def __call__(self, box: Box, pixels: np.ndarray | None = None) -> list[np.ndarray]:
        """Each output for a box. `pixels` are those of `around(box)`, if the caller has them."""
        size, around, outside = shape_of(box), self.around(box), self._outside(box)
        if outside is not None and outside.all():
            return [np.full(self.shape(output, size), output.blank, output.dtype) for output in self.outputs]
        pixels = self.guard(box, around, around.read() if pixels is None else pixels)
        maps, missing = self.extractor.extract(around, pixels)
        centres = around.centres(box)
        # Without 3-D moments, all the box's frames lie along Z.
        depths = centres[2] if self.head.geometry.aspect else np.arange(prod(size[:3])) + 0.5
        wanted = [slice(int(along[0]), int(along[-1]) + 1) for along in (depths, *centres[3:])]
        cells = self.head.cells(maps, Focus(wanted, self.halo))
        del maps, pixels
        results = [o.render(cells, [depths, *centres[3:]]).reshape(self.shape(o, size)) for o in self.outputs]
        for hidden in (outside, None if missing is None else missing[around.under(centres)]):
            if hidden is not None:
                results = [
                    np.where(hidden, o.dtype.type(o.blank), r) for o, r in zip(self.outputs, results, strict=True)
                ]
        paints = (o.touch_ups.read(box)[0] if o.touch_ups else None for o in self.outputs)
        return [r if paint is None else touched(r, paint) for r, paint in zip(results, paints, strict=True)]

    def _outside(self, box: Box) -> np.ndarray | None:
        if self.mask is None:
            return None
        own = tuple(span if length > 1 else slice(0, 1) for span, length in zip(box, self.mask.grid(), strict=True))
        return self.mask.read(own)[0] == 0
