"""An image's scatter matrices at the levels of the Gaussian cascade, and what noise alone makes of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data.image import ArrayLike, Image, aligned
from ..engine.paint import PaintedWindow, capped, class_ids, painted_windows
from ..engine.parallel import parallel
from ..engine.windows import WindowFeatures, spread_windows, window_features, window_shape
from ..features import PyramidFeatures, cascade
from ..features.extractor import Extractor
from . import linear
from .linear import Projection
from .scatter import Scatter, merged

_PYRAMID_LEVELS = (3, 5)  # the octaves are smooth to different degrees; from here on they compete fairly

SAMPLED_VALUES = 60_000_000


class Noise(NamedTuple):
    alpha: float  # the share of its energy that noise keeps
    ceiling: float  # the highest eigenvalue that it reaches by chance

    def exceeded_by(self, eigenvalues: np.ndarray) -> int:
        return int(np.sum(eigenvalues > self.ceiling))


def default_levels(extractor: Extractor) -> tuple[int, int]:
    """The stack's own level and the one below, as in the paper; else two that double the averaging window."""
    if own := extractor.features.cascade:
        return own - 1, own
    if isinstance(extractor.features, PyramidFeatures):
        return _PYRAMID_LEVELS
    window = extractor.features.averaging_window()
    variance = np.sum(window * (np.arange(len(window)) - (len(window) - 1) / 2) ** 2)
    return 0, int(np.clip(round(np.log2(max(variance, 1))) + 1, 2, cascade.MAX_LEVEL))


def noise_level(extractor: Extractor, levels: Sequence[int], cells: float) -> Noise:
    """What the MKLT between two levels makes of white noise, fitted to this many cells."""
    window, lag = extractor.features.averaging_window(), cascade.lag(extractor.probe[0])
    energies, products = np.ones(2), np.ones((2, 2))
    for behind in (lag, 0, 0):  # the kernels are separable, so their spectra's moments multiply
        kernels = [
            np.convolve(window, cascade.window(level - behind)) if behind < 2 * cascade.MAX_LEVEL else np.ones(1)
            for level in levels
        ]
        spectra = np.abs([np.fft.fft(kernel, 2 * len(kernels[1])) for kernel in kernels]) ** 2
        energies, products = energies * spectra.mean(axis=1), products * (spectra @ spectra.T) / spectra.shape[1]
    alpha = float(energies[1] / energies[0])
    deviation = np.sqrt(max(np.array([-alpha, 1]) @ products @ [-alpha, 1], 0) / max(cells, 1)) / energies[0]
    # Eigenvalues of N noisy features spread 2 sqrt(N) deviations either side of α (Wigner).
    return Noise(alpha, float(min(alpha + (2 * np.sqrt(len(extractor.outputs)) + 3) * deviation, (1 + alpha) / 2)))


def reduce_windows(windows: Sequence[WindowFeatures], extractor: Extractor, method: str) -> Projection:
    """The KLT or MKLT of windows that are at hand. The first component has about unit variance."""
    if method == "klt":
        projection = linear.klt(merged(Scatter.of(stack.rows()) for stack in windows))
        return replace(projection, matrix=projection.matrix / np.sqrt(max(projection.eigenvalues[0], 1e-30)))
    own, levels = extractor.features.cascade, default_levels(extractor)
    levels = (own, min(own + 1, cascade.MAX_LEVEL)) if own else levels  # the level below is not at hand
    visited = parallel(lambda stack: _descending_scatters(stack, own, levels), windows)
    return linear.mklt(*map(merged, zip(*visited, strict=True)))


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
    view, lag = extractor.view(image), cascade.lag(extractor.probe[0])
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
        cells, classes, weights = window.cells(stack)
        return [Scatter.of(stack.at(cells[classes == i]), weights[classes == i]) for i in ids]

    return [merged(parts) for parts in zip(*parallel(visit, capped(windows, ids)), strict=True)]
