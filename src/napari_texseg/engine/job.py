"""A job: what to compute for any one box of an image. Every interface runs these same few lines."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log2, prod
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..data.boxes import sample_pixels, shape_of
from ..data.image import ArrayLike, Box, Image, aligned
from ..data.resampling import ResampledImage
from ..errors import InputError, check_range
from ..features.extractor import Extractor
from ..features.intensity import IntensityRange
from ..features.planes import Planes, Triple

_TILE_BYTES = 192 * 2**20
_LARGEST_EDGE, _SMALLEST_EDGE = 2048, 256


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

    def cells(self, groups: Sequence[Planes]) -> Planes: ...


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

    def working(self, box: Box) -> Box:
        return self.view.around(box, self.halo, self.head.geometry.alignment)

    def tile(self, edge: int | None = None) -> tuple[int, ...]:
        """The shape of a tile in image pixels: powers of two, and as large as the memory budget allows."""
        check_range("tile", edge, 1, 2**20)
        scale, (_, times, depth, height, width) = self.view.scale[4], self.image.grid()
        # Bytes for each pixel, with the copies made on the way.
        features = sum(len(group.values) / prod(group.step) for group in self.head.geometry.probe)
        cells = 6 * len(self.head.cells(self.head.geometry.probe).values) / prod(self.head.geometry.step)
        outputs = 3 * sum(max(len(output.bands), 1) * output.dtype.itemsize for output in self.outputs)
        reading = 11 * self.image.channels / prod(self.view.factor)
        pixels = _TILE_BYTES / (4 * (features + cells) / scale**2 + outputs + reading)
        if self.head.geometry.aspect:
            edge = edge or _power_of_two(max(4 * self.halo[2] * scale, _SMALLEST_EDGE))
            return (1, 1, max(edge // 2, 1), edge, edge)
        shortest = max(_SMALLEST_EDGE, 2 * self.halo[2] * scale)
        rows, columns = (
            edge or _power_of_two(max(min(side, _LARGEST_EDGE * scale), shortest))
            for side in (pixels**0.5, (2 * pixels) ** 0.5)
        )
        while (
            getattr(self.image.arrays[self.view.level], "in_strips", False) and columns < width and rows >= 2 * shortest
        ):
            rows, columns = rows // 2, columns * 2
        # Small frames go through together, which spreads the cost of each call.
        frames = max(int(min(pixels, rows * columns) / 4 // (height * width)), 1)
        return (1, min(max(frames // depth, 1), times), min(frames, depth), rows, columns)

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

    def __call__(self, box: Box, block: np.ndarray | None = None) -> list[np.ndarray]:
        """Each output for a box. `block` is the image at view.source(working(box)), if the caller has it."""
        size, working = shape_of(box), self.working(box)
        outside = self._outside(box)
        if outside is not None and outside.all():
            return [np.full(self.shape(output, size), output.blank, output.dtype) for output in self.outputs]
        source = self.view.source(working)
        block = self.image.read(source, self.view.level) if block is None else block
        # One tile proves nothing, since it may be blank; but only an odd one is worth reading more for.
        if not self._trusted and not self.extractor.intensity.levels.admit(IntensityRange.of([block])):
            self.check_intensity()
        groups, missing = self.extractor.extract(self.view, block, working)
        cells = self.head.cells(groups)
        del groups, block
        centres = self.view.centres(box, working)[2:]
        if not self.head.geometry.aspect:
            centres[0] = np.arange(prod(size[:3])) + 0.5
        results = [output.render(cells, centres).reshape(self.shape(output, size)) for output in self.outputs]
        for hidden in (outside, None if missing is None else missing[self.view.nearest(box, source)]):
            if hidden is not None:
                results = [
                    np.where(hidden, o.dtype.type(o.blank), r) for o, r in zip(self.outputs, results, strict=True)
                ]
        return results

    def _outside(self, box: Box) -> np.ndarray | None:
        if self.mask is None:
            return None
        return (
            self.mask.read(tuple(s if n > 1 else slice(0, 1) for s, n in zip(box, self.mask.grid(), strict=True)))[0]
            == 0
        )


def _power_of_two(value: float) -> int:
    return 2 ** int(log2(value))
