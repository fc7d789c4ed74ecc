"""Reducing a feature stack, or any multiband image, to a few components (Unser and Eden)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .data.arrays import as_image
from .data.image import ArrayLike, Image
from .engine.guard import Gain
from .engine.parallel import parallel
from .engine.windows import spread_windows, window_features
from .errors import InputError, check_choice, check_range
from .features import CombinedFeatures, Features, MomentFeatures
from .features.extractor import Extractor
from .features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, projected
from .kernels.blas import single_threaded_blas
from .reduction import linear
from .reduction.linear import Projection
from .reduction.multiresolution import (
    SAMPLED_VALUES,
    at_level,
    checked_levels,
    class_scatters,
    default_levels,
    effective_widths,
    level_scatters,
    mklt,
)
from .reduction.noise import Noise, noise_level
from .stack import Bands, FeatureStack

METHODS = ("mklt", "klt", "fisher")
_SHARP_LEVELS, _SHARP_COMPONENTS = (0, 4), 12
BANDS = MomentFeatures("none", mean="global", nonlinearity="none", box=1, rescale=False)


@dataclass(frozen=True, eq=False, repr=False)
class Components(Bands):
    """A fitted reduction, and its components on one image. Made by `reduce_features`; index it by number or name.

    Attributes
    ----------
    names : list of str
    data : numpy or dask array
        float32, components first.
    eigenvalues : ndarray
        All of them, falling. For the MKLT each is the share of energy that survives the smoothing.
    variances, eta : ndarray
        Each component's variance, and its share of the total.
    beta : ndarray or None
        Given labels, each component's between- over within-class variance.
    feature_eta, feature_beta : ndarray
        The same for each feature.
    """

    image: Image
    extractor: Extractor
    projection: Projection = field()
    method: str
    eigenvalues: np.ndarray
    noise: Noise | None
    variances: np.ndarray
    feature_eta: np.ndarray
    beta: np.ndarray | None
    feature_beta: np.ndarray | None
    gain: Gain = 1.0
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
    def geometry(self) -> Extractor:  # type: ignore[override]
        return self.extractor

    def apply(self, image: ArrayLike, *, axes: str | None = None, gain: Gain = None) -> Self:
        """Give another image the same features and reduction.

        Parameters
        ----------
        image : array or Image
        axes : str, optional
            A letter for each dimension of an array, such as "CYX"; see `as_image`.
        gain : float or "auto", optional
            The image's values are this many times the training image's, such as 257 for 16 bits after 8.
            "auto" finds it for each frame.

        Returns
        -------
        Components
        """
        bands = isinstance(image, FeatureStack) or getattr(self.extractor.features, "bank", None) == "none"
        other = as_stack(image, axes).image if bands else as_image(image, axes)
        self.extractor.view(other)
        return replace(self, image=other, gain=gain)

    def samples(self) -> np.ndarray:
        """Cells x components, from all over the image; for histograms."""
        view = self.extractor.view(self.image)
        boxes = spread_windows(self.extractor, view, SAMPLED_VALUES // 8)
        return np.concatenate(
            parallel(lambda box: self.projection(window_features(self.extractor, view, box).rows()[::3]), boxes)
        )

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes:
        return projected(maps.groups, self.projection.matrix, self.projection.offset, self.extractor.step)


def reduce_features(
    stack: FeatureStack | ArrayLike,
    method: str = "mklt",
    *,
    labels: ArrayLike = None,
    n_components: int | None = None,
    levels: Sequence[int] | None = None,
    axes: str | None = None,
) -> Components:
    """Fit a linear reduction, on a spread sample of tiles if the image is huge.

    Parameters
    ----------
    stack : FeatureStack, array or Image
        Features, or any multiband image.
    method : {"mklt", "klt", "fisher"}
        Fisher's discriminants need `labels`.
    labels : array or Image, optional
        With labels, every method reports the separability β.
    n_components : int, optional
        How many to keep; by default all, but 12 for the MKLT of a pyramid, and for Fisher one less than the classes.
    levels : sequence of int, optional
        The levels of the Gaussian cascade that the MKLT compares; more than two iterate it.
    axes : str, optional
        The axes of an array. By default bands come first, or last for colour.

    Returns
    -------
    Components
        Lazy for lazy input.

    References
    ----------
    M. Unser and M. Eden, "A multi-resolution feature reduction technique for image segmentation with multiple
    components".
    """
    check_choice("method", method, METHODS)
    check_range("n_components", n_components, 1, 2**16)
    if method == "fisher" and labels is None:
        raise InputError("Fisher's discriminants need labels. Give some, or use the MKLT, which needs none.")
    stack = as_stack(stack, axes)
    extractor = stack.extractor
    # Left to itself on a pyramid, the MKLT takes the smoothest octave for the most telling, and gives a blur.
    widths = effective_widths(extractor)
    sharpened = levels is None and not stack.features.cascade and np.ptp(widths) > 0
    levels = checked_levels(_SHARP_LEVELS if sharpened else default_levels(extractor) if levels is None else levels)
    if method == "mklt":  # components are never finer than what they were fitted to
        extractor = at_level(extractor, max(levels[0], stack.features.cascade))
    own, noise = extractor.features.cascade, None
    with single_threaded_blas():
        scatters = level_scatters(extractor, stack.image, [own, *levels] if method == "mklt" else [own])
        classes = None if labels is None else class_scatters(extractor, stack.image, labels)
        if method == "mklt":
            compared, count = [scatters[level] for level in levels], max(n_components or 0, _SHARP_COMPONENTS)
            full = (
                linear.mklt_among_leading(compared[0], compared[1], 1 / widths, count)
                if sharpened
                else mklt(extractor, levels, compared)
            )
            noisy = _fine_octaves(extractor.features) if sharpened else extractor.features
            noise = noise_level(replace(extractor, features=noisy), levels[-2:], scatters[own].weight)
        elif method == "fisher" and classes:
            full = linear.fisher(classes).first(len(classes) - 1)
        elif isinstance(stack.features, CombinedFeatures):  # shapes, in grey levels, would drown the log energies
            full = linear.standardised_klt(scatters[own])
        else:
            full = linear.klt(scatters[own])
    kept, each = full.first(n_components or len(full.eigenvalues)), np.eye(len(full.mean))
    variances, energies = (linear.variances(scatters[own].covariance, matrix) for matrix in (full.matrix, each))
    beta, feature_beta = (linear.separabilities(classes, matrix) if classes else None for matrix in (full.matrix, each))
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


def _fine_octaves(features: Features) -> Features:
    """The octaves that a pyramid's leading principal components draw on. They set the noise level."""
    has_second = isinstance(features, CombinedFeatures) and features.levels > 1
    return replace(features, levels=2 if has_second else 1)


def as_stack(stack: FeatureStack | ArrayLike, axes: str | None) -> FeatureStack:
    if isinstance(stack, FeatureStack):
        return stack
    bands = stack.data if isinstance(stack, Bands) else stack
    if axes is None and not isinstance(bands, Image) and len(getattr(bands, "shape", ())) == 3:
        axes = "YXC" if bands.shape[-1] in (3, 4) else "CYX"
    return FeatureStack(as_image(bands, axes), BANDS)
