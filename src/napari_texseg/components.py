"""Reducing a feature stack, or any multiband image, to a few components (Unser and Eden)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from .errors import InputError, check_choice, check_range
from .extractor import Extractor
from .features import MomentFeatures, PyramidFeatures, cascade
from .features.planes import Planes, projected
from .image import ArrayLike, Image, aligned, as_image
from .learning import reduction
from .learning.reduction import Projection
from .learning.scatter import Scatter, merged
from .paint import Window, capped, class_ids, painted_windows
from .stack import Bands, FeatureStack
from .threads import single_threaded_blas
from .tiling import parallel
from .windows import Stack, spread_windows, stack_of, window_shape

_PYRAMID_LEVELS = (3, 5)  # the octaves are smooth to different degrees; from here on they compete fairly
METHODS = ("mklt", "klt", "fisher")
BANDS = MomentFeatures("none", mean="global", nonlinearity="none", box=1, rescale=False)
_SAMPLED_VALUES = 60_000_000


class Noise(NamedTuple):
    alpha: float  # the share of its energy that noise keeps
    ceiling: float  # the highest eigenvalue that it reaches by chance

    def exceeded_by(self, eigenvalues: np.ndarray) -> int:
        return int(np.sum(eigenvalues > self.ceiling))


@dataclass(frozen=True, eq=False, repr=False)
class Components(Bands):
    """A fitted reduction, and its components on one image. Made by `reduce_features`.

    eigenvalues: all of them, falling. For the MKLT each is the share of energy that survives the smoothing.
    variances: each component's.
    eta, beta: each component's share of the energy and, given labels, its between- over within-class variance.
    feature_eta, feature_beta: the same for each feature.
    """

    image: Image
    extractor: Extractor
    projection: Projection
    method: str
    eigenvalues: np.ndarray
    noise: Noise | None
    variances: np.ndarray
    feature_eta: np.ndarray
    beta: np.ndarray | None
    feature_beta: np.ndarray | None
    gain: float | None = 1.0
    result = "components"

    @property
    def eta(self) -> np.ndarray:
        return self.variances / self.variances.sum()

    @property
    def n_significant(self) -> int | None:
        """For the MKLT, how many eigenvalues exceed α by more than chance."""
        return self.noise.exceeded_by(self.eigenvalues) if self.noise else None

    @property
    def alpha(self) -> float | None:
        """For the MKLT, the share of its energy that noise alone would keep."""
        return self.noise.alpha if self.noise else None

    @property
    def names(self) -> list[str]:
        return [f"{self.method} {index + 1}" for index in range(self.projection.matrix.shape[1])]

    @property
    def layout(self) -> Extractor:  # type: ignore[override]
        return self.extractor

    def apply(self, image: ArrayLike, *, axes: str | None = None, gain: float | None = None) -> Self:
        """The same features and reduction, on another image."""
        bands = isinstance(image, FeatureStack) or getattr(self.extractor.features, "bank", None) == "none"
        other = as_stack(image, axes).image if bands else as_image(image, axes)
        self.extractor.view(other)
        return replace(self, image=other, gain=gain)

    def samples(self) -> np.ndarray:
        """Cells x components, from all over the image; for histograms."""
        view = self.extractor.view(self.image)
        boxes = spread_windows(self.extractor, view, _SAMPLED_VALUES // 8)
        return np.concatenate(
            parallel(lambda box: self.projection(stack_of(self.extractor, view, box).rows()[::3]), boxes)
        )

    def cells(self, groups: Sequence[Planes]) -> Planes:
        return projected(groups, self.projection.matrix, self.projection.offset, self.extractor.step)


def reduce_features(
    stack: FeatureStack | ArrayLike,
    method: str = "mklt",
    *,
    labels: ArrayLike = None,
    n_components: int | None = None,
    levels: Sequence[int] | None = None,
    axes: str | None = None,
) -> Components:
    """Fit a linear reduction, on a spread sample of tiles if the image is huge. Lazy input gives lazy components.

    stack: from `compute_features`, or any multiband image. Without `axes`, bands come first, or last for colour.
    method: "mklt", "klt", or "fisher", which needs `labels`. With labels, every method reports β.
    n_components: how many to keep; by default all, or for Fisher one less than the classes.
    levels: the levels of the Gaussian cascade that the MKLT compares; more than two iterate it.
    """
    check_choice("method", method, METHODS)
    check_range("n_components", n_components, 1, 2**16)
    if method == "fisher" and labels is None:
        raise InputError("Fisher's discriminants need labels. Give some, or use the MKLT, which needs none.")
    stack = as_stack(stack, axes)
    extractor, own = stack.extractor, stack.features.cascade
    levels = _checked(default_levels(extractor) if levels is None else levels)
    if method == "mklt" and levels[0] > own:  # components are never finer than what they were fitted to
        extractor, own = _at_level(extractor, levels[0]), levels[0]
    with single_threaded_blas():
        scatters = _scatters(extractor, stack.image, [own, *levels] if method == "mklt" else [own])
        classes = None if labels is None else _class_scatters(extractor, stack.image, labels)
        noises = [noise_level(extractor, pair, scatters[own].weight) for pair in pairwise(levels)]
        if method == "mklt":
            full = _iterated([scatters[level] for level in levels], noises)
        else:
            full = (
                reduction.fisher(classes).first(len(classes) - 1)
                if classes and method == "fisher"
                else reduction.klt(scatters[own])
            )
    kept, each = full.first(n_components or len(full.eigenvalues)), np.eye(len(full.mean))
    variances, energies = (reduction.variances(scatters[own].covariance, matrix) for matrix in (full.matrix, each))
    beta, feature_beta = (
        reduction.separabilities(classes, matrix) if classes else None for matrix in (full.matrix, each)
    )
    noise = noises[-1] if method == "mklt" else None
    return Components(
        stack.image,
        extractor,
        kept,
        method,
        full.eigenvalues,
        noise,
        variances,
        energies / energies.sum(),
        beta,
        feature_beta,
    )


def as_stack(stack: FeatureStack | ArrayLike, axes: str | None) -> FeatureStack:
    if isinstance(stack, FeatureStack):
        return stack
    bands = stack.data if isinstance(stack, Bands) else stack
    if axes is None and not isinstance(bands, Image) and len(getattr(bands, "shape", ())) == 3:
        axes = "YXC" if bands.shape[-1] in (3, 4) else "CYX"
    return FeatureStack(as_image(bands, axes), BANDS)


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


def reduce_stacks(stacks: Sequence[Stack], extractor: Extractor, method: str) -> Projection:
    """The KLT or MKLT of stacks that are at hand. The first component has about unit variance."""
    if method == "klt":
        projection = reduction.klt(merged(Scatter.of(stack.rows()) for stack in stacks))
        return replace(projection, matrix=projection.matrix / np.sqrt(max(projection.eigenvalues[0], 1e-30)))
    own, levels = extractor.features.cascade, default_levels(extractor)
    levels = (own, min(own + 1, cascade.MAX_LEVEL)) if own else levels  # the level below is not at hand
    visited = parallel(lambda stack: _descending_scatters(stack, own, levels), stacks)
    return reduction.mklt(*map(merged, zip(*visited, strict=True)))


def _descending_scatters(stack: Stack, own: int, levels: Sequence[int]) -> list[Scatter]:
    planes, found = stack.planes, []
    for start, stop in pairwise([own, *levels]):
        planes = cascade.descend(planes, start, stop)
        found.append(Scatter.of(stack.rows(planes.values)))
    return found


def _at_level(extractor: Extractor, level: int) -> Extractor:
    return replace(extractor, features=replace(extractor.features, cascade=level))


def _checked(levels: Sequence[int]) -> Sequence[int]:
    for level in levels:
        check_range("A level", level, 0, cascade.MAX_LEVEL)
    if len(levels) < 2 or any(fine >= coarse for fine, coarse in pairwise(levels)):
        raise InputError(f"levels must be two or more rising levels, such as (2, 3), not {tuple(levels)}.")
    return levels


def _iterated(scatters: Sequence[Scatter], noises: Sequence[Noise]) -> Projection:
    """Each further level refines the components that were significant at the one before."""
    projection = reduction.mklt(scatters[0], scatters[1])
    for coarser, noise in zip(scatters[2:], noises, strict=False):
        significant = max(noise.exceeded_by(projection.eigenvalues), 1)
        projection = reduction.continued(projection.first(significant), coarser)
    return projection


def _scatters(extractor: Extractor, image: Image, levels: Sequence[int]) -> dict[int, Scatter]:
    levels = sorted(set(levels))
    extractor = _at_level(extractor, 0)
    view, lag = extractor.view(image), cascade.lag(extractor.probe[0])
    margin = [len(cascade.window(levels[-1] - behind)) // 2 for behind in (lag, 0, 0)]

    visited = parallel(
        lambda box: _descending_scatters(stack_of(extractor, view, box, margin), 0, levels),
        spread_windows(extractor, view, _SAMPLED_VALUES),
    )
    return dict(zip(levels, map(merged, zip(*visited, strict=True)), strict=True))


def _class_scatters(extractor: Extractor, image: Image, labels: ArrayLike) -> list[Scatter]:
    view = extractor.view(image)
    windows = painted_windows(0, view, aligned(labels, image, "labels"), window_shape(extractor, view))
    ids = class_ids(windows)

    def visit(window: Window) -> list[Scatter]:
        stack = stack_of(extractor, view, window.box)
        cells, classes, weights = window.cells(stack)
        rows = stack.planes.values.reshape(len(stack.planes.values), -1).T
        return [Scatter.of(rows[cells[classes == i]], weights[classes == i]) for i in ids]

    return [merged(parts) for parts in zip(*parallel(visit, capped(windows, ids)), strict=True)]
