"""Windows: the parts of an image that learning looks at, and their feature stacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, floor, prod
from typing import NamedTuple

import numpy as np

from ..data.boxes import spread_tiles
from ..data.image import Box
from ..data.resampling import ResampledImage
from ..features.extractor import Extractor
from ..features.gaps import Gaps
from ..features.planes import FeatureMaps, Planes, stacked

_EDGES = {1: 256, 2: 512, 4: 512}  # working pixels, by stride
_VOLUME_CELLS = (32, 64, 64)


class WindowFeatures(NamedTuple):
    """All features of the cells that cover a box."""

    planes: Planes
    origin: tuple[int, ...]  # the first cell, counted from the image's corner
    core: tuple[slice, ...]  # the box's own cells; the rest is margin
    valid: np.ndarray  # which cells hold data
    narrow: Sequence[Planes]

    @property
    def maps(self) -> FeatureMaps:
        return FeatureMaps([self.planes], [[one] for one in self.narrow])

    @property
    def nbytes(self) -> int:
        return sum(planes.values.nbytes for planes in (self.planes, *self.narrow))

    def at(self, cells: np.ndarray) -> np.ndarray:
        """Samples x features, for rows of (Z, Y, X) indices."""
        return self.planes.values[:, *cells.T].T

    def rows(self, values: np.ndarray | None = None) -> np.ndarray:
        """Samples x features, of the planes or of other values on the same cells."""
        values = (self.planes.values if values is None else values)[(slice(None), *self.core)]
        valid = self.valid[self.core]
        return (values.reshape(len(values), -1) if valid.all() else values[:, valid]).T


def window_shape(extractor: Extractor, view: ResampledImage) -> tuple[int, ...]:
    """In image pixels."""
    edge = _EDGES[extractor.features.stride]
    working = (
        [n * s for n, s in zip(_VOLUME_CELLS, extractor.step, strict=True)] if extractor.aspect else (1, edge, edge)
    )
    return (1, 1, *(max(round(n * k), 1) for n, k in zip(working, view.scale[2:], strict=True)))


def spread_windows(extractor: Extractor, view: ResampledImage, values: int) -> list[Box]:
    """Windows from all over the image, or all of them, that hold about this many feature values together."""
    shape = window_shape(extractor, view)
    pixels = prod(min(w, n) / k for w, n, k in zip(shape, view.image.grid(), view.scale, strict=True))
    count = values * prod(extractor.step) / pixels / len(extractor.outputs)
    return spread_tiles(view.image.grid(), shape, int(np.clip(count, 4, 256)))


def window_features(
    extractor: Extractor,
    view: ResampledImage,
    box: Box,
    margin: Sequence[int] = (0, 0, 0),
    alter: Callable[[Planes], Planes] | None = None,
) -> WindowFeatures:
    """`margin` asks for this many more cells on each side, where the image has them. `alter` changes the pixels."""
    step = extractor.step
    halo = [
        h + m * s for h, m, s in zip(extractor.margin(stacked(extractor.probe.groups, step)), margin, step, strict=True)
    ]
    around = view.around(box, halo, extractor.alignment)
    pixels, missing = Gaps(extractor.intensity, view).filled(around.source, extractor.read(around))
    tile = extractor.prepared(around, pixels)
    groups, narrow = extractor.features.extract(alter(tile) if alter else tile)
    planes = stacked(groups, step)
    kept, origin, core, centres = [], [], [], [np.zeros(1), np.zeros(1)]
    for axis, (span, working) in enumerate(zip(box[2:], around.working[2:], strict=True)):
        size, first, count = (
            view.scale[axis + 2] * step[axis],
            working.start // step[axis],
            planes.values.shape[axis + 1],
        )
        start, stop = min(floor(span.start / size) - first, count - 1), min(ceil(span.stop / size) - first, count)
        low, high = max(start - margin[axis], 0), min(stop + margin[axis], count)
        kept.append(slice(low, high))
        origin.append(first + low)
        core.append(slice(start - low, stop - low))
        centres.append((np.arange(low, high) + 0.5) * step[axis])
    wanted = [slice(span.start * size, span.stop * size) for span, size in zip(kept, step, strict=True)]
    grids = [planes.cropped(wanted), *(stacked([one.cropped(wanted) for one in own], own[0].step) for own in narrow)]
    planes, *finer = (replace(grid, origin=(0, 0, 0)) for grid in grids)
    valid = np.ones(planes.values.shape[1:], bool) if missing is None else ~missing[around.under(centres)][0, 0]
    return WindowFeatures(planes, tuple(origin), tuple(core), valid, finer)
