"""The MKLT of an image: which levels of the Gaussian cascade it compares, and their scatter matrices."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..data.arrays import aligned
from ..data.image import ArrayLike, Image
from ..engine.paint import PaintedWindow, capped, class_ids, painted_windows
from ..engine.parallel import parallel
from ..engine.windows import WindowFeatures, spread_windows, window_features, window_shape
from ..errors import InputError, check_range
from ..features import cascade
from ..features.extractor import Extractor
from . import linear
from .linear import Projection
from .noise import noise_level
from .scatter import Scatter, merged

SAMPLED_VALUES = 60_000_000
_SHAPE_FAMILIES = ("fine shape", "shape", "enclosure", "edge enclosure", "hollows", "calm")


def effective_widths(extractor: Extractor) -> np.ndarray:
    """Each feature's width in pixels; the MKLT trusts wide ones less.

    Shapes count as twice as wide: they follow single objects and borders, where energies describe a region.
    """
    return np.array([max(f.width, 1.0) * (2 if f.family in _SHAPE_FAMILIES else 1) for f in extractor.outputs])


def default_levels(extractor: Extractor, descend_only: bool = False) -> tuple[int, int]:
    """The features' own level and the one below, as in the paper; or the one above, if only that can be had."""
    own = extractor.features.cascade
    if not own:
        return extractor.features.mklt_levels()
    return (own, min(own + 1, cascade.MAX_LEVEL)) if descend_only else (own - 1, own)


def checked_levels(levels: Sequence[int]) -> Sequence[int]:
    for level in levels:
        check_range("A level", level, 0, cascade.MAX_LEVEL)
    if len(levels) < 2 or any(fine >= coarse for fine, coarse in pairwise(levels)):
        raise InputError(f"levels must be two or more rising levels, such as (2, 3), not {tuple(levels)}.")
    return levels


def mklt(extractor: Extractor, levels: Sequence[int], scatters: Sequence[Scatter]) -> Projection:
    """Each level after the second refines the components that were significant at the one before."""
    projection = linear.mklt(scatters[0], scatters[1])
    for coarser, compared in zip(scatters[2:], pairwise(levels), strict=False):
        significant = noise_level(extractor, compared, coarser.weight).exceeded_by(projection.eigenvalues)
        projection = linear.continued(projection.first(max(significant, 1)), coarser)
    return projection


def reduce_windows(windows: Sequence[WindowFeatures], extractor: Extractor, method: str) -> Projection:
    """The KLT or MKLT of windows that are at hand. The first component has about unit variance."""
    if method == "klt":
        projection = linear.klt(merged(Scatter.of(window.rows()) for window in windows))
        return replace(projection, matrix=projection.matrix / np.sqrt(max(projection.eigenvalues[0], 1e-30)))
    return linear.mklt(*window_scatters(windows, extractor))


def window_scatters(windows: Sequence[WindowFeatures], extractor: Extractor) -> list[Scatter]:
    """At the fine and the coarse level that the MKLT compares by default."""
    levels = default_levels(extractor, descend_only=True)
    visited = parallel(lambda window: _descending_scatters(window, extractor.features.cascade, levels), windows)
    return [merged(parts) for parts in zip(*visited, strict=True)]


def _descending_scatters(stack: WindowFeatures, own: int, levels: Sequence[int]) -> list[Scatter]:
    planes, found = stack.planes, []
    for start, stop in pairwise([own, *levels]):
        planes = cascade.descend(planes, start, stop)
        found.append(Scatter.of(stack.rows(planes.values)))
    return found


def at_level(extractor: Extractor, level: int) -> Extractor:
    return replace(extractor, features=replace(extractor.features, cascade=level))


def level_scatters(extractor: Extractor, image: Image, levels: Sequence[int]) -> dict[int, Scatter]:
    levels = sorted(set(levels))
    extractor = at_level(extractor, 0)
    view, lag = extractor.view(image), cascade.lag(extractor.probe.groups[0])
    margin = [len(cascade.window(levels[-1] - behind)) // 2 for behind in (lag, 0, 0)]

    visited = parallel(
        lambda box: _descending_scatters(window_features(extractor, view, box, margin), 0, levels),
        spread_windows(extractor, view, SAMPLED_VALUES),
    )
    return dict(zip(levels, map(merged, zip(*visited, strict=True)), strict=True))


def class_scatters(extractor: Extractor, image: Image, labels: ArrayLike) -> list[Scatter]:
    view = extractor.view(image)
    windows = painted_windows(0, view, aligned(labels, image, "labels"), window_shape(extractor, view))
    ids = class_ids(windows)

    def visit(window: PaintedWindow) -> list[Scatter]:
        stack = window_features(extractor, view, window.box)
        cells, classes, weights = window.cells(stack, extractor.step, most=None)
        return [Scatter.of(stack.at(cells[classes == i]), weights[classes == i]) for i in ids]

    return [merged(parts) for parts in zip(*parallel(visit, capped(windows, ids)), strict=True)]
