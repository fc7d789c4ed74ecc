"""An image as seen at a model's resolution, read from the nearest pyramid level."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple, Self

import numpy as np

from ..kernels import filters
from .image import Box, Image

_SAME = 0.02  # sizes closer than this are the same size, rounded differently
SPECK_HALO = 1  # a hot pixel is known by its neighbours


@dataclass(frozen=True, eq=False)
class ResampledImage:
    """Three grids: the image's, its level's, and the working one. Sequences run along position, time, Z, Y and X."""

    image: Image
    level: int
    factor: tuple[float, ...]  # image pixels in a level pixel
    ratio: tuple[float, ...]  # level pixels in a working pixel
    sharp: bool = False  # within planes, keep the finest texture, which area means would weaken

    @classmethod
    def of(cls, image: Image, scale: Sequence[float], sharp: bool = False) -> Self:
        """`scale` is how many image pixels a working pixel spans along Z, Y and X."""
        wanted = (1.0, 1.0, *scale)
        factors = [image.factors(level) for level in range(len(image.arrays))]
        fine_enough = [
            all(f <= max(w * (1 + _SAME), 1) for f, w in zip(factor, wanted, strict=True)) for factor in factors
        ]
        level = int(np.flatnonzero(fine_enough)[-1])
        ratio = (1.0 if abs(w / f - 1) < _SAME else w / f for w, f in zip(wanted, factors[level], strict=True))
        return cls(image, level, factors[level], tuple(ratio), sharp)

    def halved(self, in_depth: bool) -> "ResampledImage":
        *_, z, y, x = self.scale
        return self.of(self.image, (z * (1 + in_depth), 2 * y, 2 * x))

    @property
    def scale(self) -> tuple[float, ...]:
        return tuple(f * r for f, r in zip(self.factor, self.ratio, strict=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(ceil(n / r - 1e-6) for n, r in zip(self.image.grid(self.level), self.ratio, strict=True))

    @property
    def reach(self) -> int:
        """How many of the level's pixels resampling reads beyond a working pixel."""
        return 1 + SPECK_HALO + self.sharp * filters.LOBES

    def around(self, box: Box, halo: Sequence[int] = (0, 0, 0), alignment: Sequence[int] = (1, 1, 1)) -> "Surroundings":
        """What an image box depends on. It starts on a cell's edge, so cells never shift."""
        working = tuple(
            slice(min(max(floor(s.start / k) - h, 0), n - 1) // a * a, min(ceil(s.stop / k) + h, n))
            for s, k, n, h, a in zip(box, self.scale, self.shape, (0, 0, *halo), (1, 1, *alignment), strict=True)
        )
        return self.at(working)

    def at(self, working: Box) -> "Surroundings":
        """What a box of working pixels is made from."""
        source = tuple(
            s if r == 1 else slice(max(floor(s.start * r) - self.reach, 0), min(ceil(s.stop * r) + self.reach, n))
            for s, r, n in zip(working, self.ratio, self.image.grid(self.level), strict=True)
        )
        return Surroundings(self, working, source)


class Surroundings(NamedTuple):
    """A box with its halo, in working pixels and in the level's pixels that those are made from."""

    view: ResampledImage
    working: Box
    source: Box

    def read(self) -> np.ndarray:
        return self.view.image.read(self.source, self.view.level)

    def resampled(self, planes: np.ndarray) -> np.ndarray:
        """From the level's pixels to the working ones."""
        in_plane = filters.sharp_taps if self.view.sharp else filters.sampling_taps
        along = zip((filters.sampling_taps, in_plane, in_plane), self.working[2:], self.source[2:], strict=True)
        taps = [
            None if r == 1 else method(_centres(w) * r - s.start, s.stop - s.start, max(r, 1))
            for (method, w, s), r in zip(along, self.view.ratio[2:], strict=True)
        ]
        return filters.resample(planes, taps)

    def centres(self, box: Box) -> list[np.ndarray]:
        """Where the pixels of an image box lie among the working pixels."""
        return [_centres(s) / k - w.start for s, k, w in zip(box, self.view.scale, self.working, strict=True)]

    def under(self, centres: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """An index that picks, from what was read, the pixel under each position among the working pixels."""
        along = zip(centres, self.working, self.view.ratio, self.source, strict=True)
        return np.ix_(
            *(np.clip(((c + w.start) * r).astype(int), s.start, s.stop - 1) - s.start for c, w, r, s in along)
        )


def _centres(span: slice) -> np.ndarray:
    return np.arange(span.start, span.stop) + 0.5
