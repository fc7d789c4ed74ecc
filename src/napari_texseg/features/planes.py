"""Feature planes on a grid of cells. Every operation adds its own halo, so a pipeline's halo is never out of date."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby
from math import inf, log2
from typing import NamedTuple, Self

import numpy as np

from ..kernels import filters
from ..kernels.arithmetic import ADD, mix
from ..kernels.buffers import copied, empty
from ..kernels.filters import gaussian

Triple = tuple[int, ...]  # along Z, Y and X


class Response(Enum):
    """What a feature does when the image's contrast or brightness changes."""

    NONE = auto()
    LOGARITHMIC = auto()
    LINEAR = auto()
    BRIGHTNESS = auto()


class Feature(NamedTuple):
    name: str
    channel: int = 0
    response: Response = Response.NONE
    family: str = ""  # features of one family count alike in training
    width: float = 0.0  # the sigma, in pixels, of what it sees; 0 if unknown


@dataclass(frozen=True, eq=False)
class Planes:
    """float32 values with axes (feature, Z, Y, X). Lengths are in pixels of the tile that they come from."""

    values: np.ndarray
    extent: Triple
    aspect: float = inf  # Z spacing over pixel size; infinite where the planes of a stack are independent
    step: Triple = (1, 1, 1)  # the size of a cell
    halo: Triple = (0, 0, 0)  # how far beyond its own edges a cell depends on the tile
    features: tuple[Feature, ...] = ()
    origin: Triple = (0, 0, 0)  # where the first cell starts, once the planes are cropped

    @property
    def box(self) -> list[slice]:
        return [slice(start, start + n) for start, n in zip(self.origin, self.extent, strict=True)]

    def with_values(self, values: np.ndarray, features: Iterable[Feature] = ()) -> Self:
        return type(self)(values, self.extent, self.aspect, self.step, self.halo, tuple(features), self.origin)

    def with_halo(self, cells: Sequence[int]) -> Self:
        return replace(self, halo=tuple(h + c * s for h, c, s in zip(self.halo, cells, self.step, strict=True)))

    def depending_on(self, *others: "Planes") -> Self:
        return replace(self, halo=tuple(map(max, zip(self.halo, *(other.halo for other in others), strict=True))))

    def step_for(self, size: int) -> Triple:
        """The cell that is `size` pixels wide and about as deep."""
        return (2 ** round(log2(max(size / self.aspect, 1))), size, size)

    def filtered(self, kernels: Sequence[np.ndarray], factors: Triple = (1, 1, 1)) -> Self:
        grown = self.with_halo([filters.overhang(k, f) for k, f in zip(kernels, factors, strict=True)])
        step = tuple(s * f for s, f in zip(self.step, factors, strict=True))
        return replace(grown, values=filters.correlate(self.values, kernels, factors), step=step)

    def box_averaged(self, sizes: Triple) -> Self:
        return replace(self.with_halo([size // 2 for size in sizes]), values=filters.box_mean(self.values, sizes))

    def averaged(self, sigma: float, size: int = 1) -> Self:
        """A Gaussian average of `sigma` pixels, on cells at least `size` pixels wide."""
        target = self.step_for(max(size, self.step[2]))
        factors = tuple(2 if t > s else 1 for t, s in zip(target, self.step, strict=True))
        if any(t > 2 * s for t, s in zip(target, self.step, strict=True)):
            return self.filtered([gaussian(0, f) for f in factors], factors).averaged(sigma, size)
        sigmas = (sigma / self.aspect, sigma, sigma)
        return self.filtered([gaussian(g / s, f) for g, s, f in zip(sigmas, self.step, factors, strict=True)], factors)

    def enlarged(self, step: Triple) -> Self:
        """Interpolated onto finer cells, an octave at a time."""
        if step == self.step:
            return self
        finer = tuple(max(s // 2, t) for s, t in zip(self.step, step, strict=True))
        taps = [
            _doubling_taps(-(-extent // new), cells) if new < old else None
            for extent, new, old, cells in zip(self.extent, finer, self.step, self.values.shape[1:], strict=True)
        ]
        grown = self.with_halo([t is not None for t in taps])
        return replace(grown, values=filters.resample(self.values, taps), step=finer).enlarged(step)

    def cropped(self, pixels: Sequence[slice]) -> Self:
        """A copy of the cells in a box of the tile, whose ends are edges of cells."""
        along = zip(pixels, self.origin, self.extent, strict=True)
        spans = [slice(max(span.start - start, 0), min(span.stop - start, n)) for span, start, n in along]
        extent = tuple(span.stop - span.start for span in spans)
        if extent == self.extent:
            return self
        cells = (slice(span.start // size, -(-span.stop // size)) for span, size in zip(spans, self.step, strict=True))
        origin = tuple(start + span.start for start, span in zip(self.origin, spans, strict=True))
        return replace(self, values=copied(self.values[:, *cells]), extent=extent, origin=origin)

    def taps_at(self, centres: Sequence[np.ndarray]) -> list[filters.Taps]:
        return [
            filters.sampling_taps((c - start) / step, cells)
            for c, start, step, cells in zip(centres, self.origin, self.step, self.values.shape[1:], strict=True)
        ]

    def at(self, centres: Sequence[np.ndarray]) -> np.ndarray:
        """Values interpolated at the given positions along Z, Y and X."""
        values, centres = self.values, [c - start for c, start in zip(centres, self.origin, strict=True)]
        taps: list[filters.Taps | None] = []
        for axis, (c, step) in enumerate(zip(centres, self.step, strict=True), start=1):
            first = c[0] - 0.5
            if step == 1 and first % 1 == 0 and np.array_equal(c, c[0] + np.arange(len(c))):
                values = values[(slice(None),) * axis + (slice(int(first), int(first) + len(c)),)]
                taps.append(None)
            else:
                taps.append(filters.sampling_taps(c / step, values.shape[axis]))
        return filters.resample(values, taps)


@lru_cache(64)
def _doubling_taps(count: int, cells: int) -> filters.Taps:
    return filters.sampling_taps((np.arange(count) + 0.5) / 2, cells)


class FeatureMaps(NamedTuple):
    """The features of a tile, in groups that each lie on a grid of their own.

    narrow: sets of a few more that see only a pixel or two, on ever finer cells. Each set's first group
        starts with the channels.
    """

    groups: Sequence[Planes]
    narrow: Sequence[Sequence[Planes]] = ()


class Focus(NamedTuple):
    """The pixels of a tile that are wanted, and the halo of the whole pipeline. Late steps need only part of that.

    doubt: whether a model is also asked how sure it is.
    """

    wanted: Sequence[slice]
    halo: Triple
    doubt: bool = False

    def needed(self, planes: Planes, more: Sequence[int] = (0, 0, 0)) -> list[slice]:
        """The whole cells of these planes that can still matter, and this many more."""
        along = zip(self.wanted, self.halo, planes.halo, planes.step, more, strict=True)
        reaches = [(span, -(-max(total - own, 0) // step) + cells, step) for span, total, own, step, cells in along]
        return [slice((s.start // step - n) * step, (-(-s.stop // step) + n) * step) for s, n, step in reaches]


EVERYWHERE = Focus([slice(0, 2**40)] * 3, (0, 0, 0), doubt=True)


def stacked(groups: Sequence[Planes], step: Triple) -> Planes:
    """All features on one grid."""
    groups = [group.enlarged(step) for group in groups]
    values, count = groups[0].values, sum(len(group.values) for group in groups)
    if len(groups) > 1:
        values = np.concatenate([group.values for group in groups], out=empty((count, *values.shape[1:])))
    joined = groups[0].with_values(values, (feature for group in groups for feature in group.features))
    return joined.depending_on(*groups)


def projected(groups: Sequence[Planes], matrix: np.ndarray, offset: np.ndarray, step: Triple) -> Planes:
    """matrix.T @ stacked(groups) + offset. Each grid is projected before it is enlarged, so the stack never exists."""
    matrices = np.split(matrix, np.cumsum([len(group.values) for group in groups])[:-1])
    ordered = sorted(zip(groups, matrices, strict=True), key=lambda pair: pair[0].step, reverse=True)
    total = None
    for grid, members in groupby(ordered, key=lambda pair: pair[0].step):
        alike, rows = zip(*members, strict=True)
        inputs = np.concatenate(rows), [group.values for group in alike]
        if total is None:
            total = alike[0].with_values(mix(*inputs, offsets=offset))
        else:
            total = total.enlarged(grid)
            mix(*inputs, total.values, ADD)
        total = total.depending_on(*alike)
    assert total
    return total.enlarged(step)
