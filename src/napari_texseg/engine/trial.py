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
_COVERAGE, _MARGINS = 2.0, (0.1, -0.3)  # the second for a model that tolerates no gain, and the usual gain
_LEAST_SECOND_CLASS, _FURTHEST = 0.01, 4.0


class Opinion(NamedTuple):
    """What a model's first network makes of some cells."""

    distances: np.ndarray  # (unit, Z, Y, X): squared, and 1 where most of its training samples lie nearer
    classes: np.ndarray  # (Z, Y, X)


Judge = Callable[[FeatureMaps], Opinion]


class Finding(NamedTuple):
    """Of a stretched frame."""

    looks_better: bool = False
    is_plausible: bool = False  # it is familiar, and shows more than one class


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
    # A needless stretch costs little where gain is tolerated, so there it gets the benefit of the doubt.
    leeway = extractor.exposure.leeway
    margin = float(np.interp(leeway, (0, 1), _MARGINS))
    return [
        Finding(
            _misfit(distances[:, stretched], leeway) + margin < _misfit(distances[:, plain], leeway),
            _is_plausible(distances[:, stretched], classes[stretched]),
        )
        for plain, stretched in zip(spans[: len(frames)], spans[len(frames) :], strict=True)
    ]


def _misfit(distances: np.ndarray, leeway: float) -> float:
    """Low if each cell is like some unit, and each unit like some cell.

    Without the second, a frame that is too dim would pass for empty ground. But where brightness tells the classes
    apart, it would make up those that a frame lacks.
    """
    distances = distances.reshape(len(distances), -1)
    of_cells, of_units = (np.log(distances.min(axis=axis) + _NEAR).mean() for axis in (0, 1))
    return float(of_cells + _COVERAGE * leeway * of_units)


def _is_plausible(distances: np.ndarray, classes: np.ndarray) -> bool:
    has_two_classes = np.bincount(classes.ravel()).max() < (1 - _LEAST_SECOND_CLASS) * classes.size
    return bool(has_two_classes and np.median(distances.min(axis=0)) < _FURTHEST)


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
