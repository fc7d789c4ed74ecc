"""A job: what to compute for any one box of an image. Every interface runs these same few lines."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..data.boxes import sample_pixels, shape_of
from ..data.image import ArrayLike, Box, Image, aligned
from ..data.resampling import ResampledImage, Surroundings
from ..errors import InputError, check_range
from ..features.extractor import Extractor
from ..features.intensity import IntensityRange
from ..features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, Triple


class Output(NamedTuple):
    """One result of a job. `render` turns the cells and the positions of some pixels into those pixels' values."""

    name: str
    dtype: np.dtype
    render: Callable[[Planes, Sequence[np.ndarray]], np.ndarray]
    bands: tuple[str, ...] = ()
    blank: float = 0  # where there is no data, or outside the mask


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
    gain: float | None = None
    _trusted: set[bool] = field(default_factory=set)

    @classmethod
    def of(
        cls, head: Head, image: Image, outputs: Sequence[Output], mask: ArrayLike = None, gain: float | None = None
    ) -> Self:
        check_range("gain", gain, 1e-30, 1e30)
        mask = None if mask is None else aligned(mask, image, "mask", any_plane=True)
        return cls(head, head.geometry.view(image), tuple(outputs), mask, gain, set() if gain is None else {True})

    @property
    def image(self) -> Image:
        return self.view.image

    @cached_property
    def extractor(self) -> Extractor:
        own = self.head.extractor
        return replace(own, intensity=own.intensity.rescaled(self.gain)) if self.gain else own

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

    def check_intensity(self) -> None:
        """Refuse an image on plainly another intensity scale. This reads a few small blocks, once."""
        if self._trusted:
            return
        known, seen = self.extractor.intensity.levels, IntensityRange.of(sample_pixels(self.image))
        if not known.admit(seen):
            raise InputError(
                f"The model was trained on {known.dtype} values from {known.low:.4g} to {known.high:.4g}, but this "
                f"{seen.dtype} image runs from {seen.low:.4g} to {seen.high:.4g}: another intensity scale. Train on an "
                f"image like it, or give the factor between the scales as gain (--gain); it looks like "
                f"{seen.top / (known.top or 1):.3g}. A gain of 1 takes the values as they are."
            )
        self._trusted.add(True)

    def __call__(self, box: Box, pixels: np.ndarray | None = None) -> list[np.ndarray]:
        """Each output for a box. `pixels` are those of `around(box)`, if the caller has them."""
        size, around, outside = shape_of(box), self.around(box), self._outside(box)
        if outside is not None and outside.all():
            return [np.full(self.shape(output, size), output.blank, output.dtype) for output in self.outputs]
        pixels = around.read() if pixels is None else pixels
        # One tile proves nothing, since it may be blank; but only an odd one is worth reading more for.
        if not self._trusted and not self.extractor.intensity.levels.admit(IntensityRange.of([pixels])):
            self.check_intensity()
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
        return results

    def _outside(self, box: Box) -> np.ndarray | None:
        if self.mask is None:
            return None
        own = tuple(span if length > 1 else slice(0, 1) for span, length in zip(box, self.mask.grid(), strict=True))
        return self.mask.read(own)[0] == 0
