"""Asking a model under which grey levels some pixels look more like what it has learnt."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from ..data.boxes import shape_of
from ..data.image import Box
from ..data.resampling import Surroundings
from ..features.exposure import Stretch
from ..features.extractor import Extractor
from ..features.gaps import Gaps
from ..features.planes import FeatureMaps

Sample = Sequence[tuple[Box, np.ndarray]]  # blocks of a frame, and where each lies
_SQUARES, _EDGE, _DEPTH = 8, 64, 4  # the last two in working pixels
_NEAR = 0.1  # nearer than this is no better
_CLEARLY = 0.15
_LEAST_SECOND_CLASS = 0.01


class Opinion(NamedTuple):
    """What a model's first network makes of some cells."""

    distances: np.ndarray  # (unit, Z, Y, X): squared, and 1 where most of its training samples lie nearer
    classes: np.ndarray  # (Z, Y, X)


Judge = Callable[[FeatureMaps], Opinion]


class Finding(NamedTuple):
    """Of a stretched frame."""

    looks_better: bool = False
    has_two_classes: bool = False


def squares(extractor: Extractor, gaps: Gaps, sample: Sample, read: Callable[[Box], np.ndarray]) -> np.ndarray:
    """The working pixels of a few squares of a frame, from its darkest to its brightest, one after another along Z."""
    view = gaps.view
    size = [1, 1, _DEPTH if extractor.aspect else 1, _EDGE, _EDGE]
    size = [min(n, length) for n, length in zip(size, view.shape, strict=True)]
    spots = [spot for box, block in sample for spot in _spots(box, block, round(_EDGE * view.ratio[4]))]
    spots.sort(key=lambda spot: spot[0])
    found = []
    for number in np.unique(np.linspace(0, len(spots) - 1, _SQUARES).round().astype(int)):
        along = zip(spots[number][1], view.ratio, size, view.shape, strict=True)
        starts = [min(int(corner / ratio), length - n) for corner, ratio, n, length in along]
        around = view.at(tuple(slice(start, start + n) for start, n in zip(starts, size, strict=True)))
        found.append(_working(gaps, around, read(around.source)))
    return np.concatenate(found, axis=1)


def findings(
    extractor: Extractor, judge: Judge, frames: Sequence[np.ndarray], stretches: Sequence[Stretch]
) -> list[Finding]:
    """For the `squares` of each frame. All go through the model together, since small frames come by the thousand."""
    versions = [*frames, *(stretch(pixels) for stretch, pixels in zip(stretches, frames, strict=True))]
    pixels = np.concatenate(versions, axis=1)
    distances, classes = judge(extractor.features.extract(extractor.planes(extractor.intensity(pixels))))
    edges = np.cumsum([0, *(version.shape[1] for version in versions)]) * len(classes) / pixels.shape[1]
    spans = [slice(floor(start), ceil(stop)) for start, stop in pairwise(edges)]
    return [
        Finding(
            _misfit(distances[:, stretched]) + _CLEARLY < _misfit(distances[:, plain]),
            np.bincount(classes[stretched].ravel()).max() < (1 - _LEAST_SECOND_CLASS) * classes[stretched].size,
        )
        for plain, stretched in zip(spans[: len(frames)], spans[len(frames) :], strict=True)
    ]


def _misfit(distances: np.ndarray) -> float:
    """Low if the cells are like some unit, and the units like some cell. Without the second, a frame that is too dim
    would pass for empty ground.
    """
    distances = distances.reshape(len(distances), -1)
    return float(sum(np.log(distances.min(axis=axis) + _NEAR).mean() for axis in (0, 1)))


def _spots(box: Box, block: np.ndarray, edge: int) -> list[tuple[float, list[int]]]:
    """The brightness and the corner of each square of a block's first plane. Those with gaps only if all have some."""
    height, width = shape_of(box)[3:]
    rows, columns = (range(0, max(n - edge, 0) + 1, edge) for n in (height, width))
    plane, step = block[:, 0, 0, 0], max(edge // 16, 1)
    means = {(y, x): float(plane[:, y : y + edge : step, x : x + edge : step].mean()) for y in rows for x in columns}
    whole = {at: mean for at, mean in means.items() if np.isfinite(mean)} or {(0, 0): 0.0}
    frame = [span.start for span in box[:3]]
    return [(mean, [*frame, box[3].start + y, box[4].start + x]) for (y, x), mean in whole.items()]


def _working(gaps: Gaps, around: Surroundings, pixels: np.ndarray) -> np.ndarray:
    pixels = gaps.filled(around.source, pixels)[0][:, 0, 0]
    return around.resampled(pixels.astype(np.float32))
