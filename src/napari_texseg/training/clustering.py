"""Segmentation with no labels: the MKLT finds the regions, and an ordinary model learns them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..classify.network import Network
from ..classify.partition import distinct_count, partition, proposed_count
from ..classify.refinement import Refinement
from ..classify.stages import FeatureStage
from ..components import Components
from ..data.classes import MAX_CLASSES, named_classes
from ..data.image import ArrayLike
from ..engine.parallel import parallel
from ..engine.windows import WindowFeatures, spread_windows, window_features
from ..errors import InputError, check_range
from ..features import CombinedFeatures
from ..features.extractor import Extractor
from ..features.planes import projected
from ..kernels.blas import single_threaded_blas
from ..model import Model
from ..reduction import linear
from ..reduction.linear import Projection
from ..reduction.multiresolution import default_levels, effective_widths, reduce_windows, window_scatters
from ..reduction.noise import noise_level
from ..settings import Settings, as_settings
from ..stack import Bands, FeatureStack, compute_features
from .cues import Cues
from .samples import Samples
from .single import SingleLearner

_SAMPLED_VALUES = 20_000_000
_MOST_COMPONENTS, _SAMPLES = 24, 6000
_WEIGHTED_COMPONENTS = 16
_NOISY_WIDTH = 18.0  # pixels; a feature this wide is taken to be half noise
_INSIDE = 0.85  # the share of cells that decide the count; the steepest lie on borders, which would pass for a class


class Split(NamedTuple):
    projection: Projection  # to the components that were split
    n_classes: int
    classes: np.ndarray  # of every cell of the windows in turn


def cluster(
    image: ArrayLike | FeatureStack | Components,
    n_classes: int | None = None,
    settings: Settings | str | None = None,
    *,
    axes: str | None = None,
) -> Model:
    """Find textures with no labels.

    The MKLT components of the default features are split by k-means. Of other features, the first components are split
    by a histogram threshold for two classes, or by k-means for more.

    Parameters
    ----------
    image : array, Image, FeatureStack or Components
    n_classes : int, optional
        How many textures there are; by default, as many as stand out.
    settings : Settings or str, optional
        Settings, or the name of a preset ("xiao", "unser").
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.

    Returns
    -------
    Model
        Its classes are numbered from 1.
    """
    check_range("n_classes", n_classes, 2, MAX_CLASSES)
    settings = as_settings(settings)
    source = image if isinstance(image, Bands) else compute_features(image, settings, axes=axes)
    extractor = source.extractor
    refinement = settings.refinement(extractor.features.region_smoothing)
    view = extractor.view(source.image)
    with single_threaded_blas():
        windows = parallel(
            lambda box: window_features(extractor, view, box), spread_windows(extractor, view, _SAMPLED_VALUES)
        )
        split = _split_weighted if isinstance(extractor.features, CombinedFeatures) else _split_first
        kept, count, classes = split(source, windows, n_classes, settings, refinement.smoothing)
        if len(np.unique(classes)) < count:
            raise InputError(f"The image does not hold {count} different textures. Ask for fewer classes.")
        given = None if settings.reduction == "fisher" and source.projection is None else kept
        learner = SingleLearner(extractor, count, settings, Cues(direction=1, brightness=0), given)
        stage = learner.first_stage(_some_cells(windows, classes))
    return Model(extractor, (stage,), refinement, named_classes(range(1, count + 1)))


def threshold_model(components: Components, index: int, threshold: float) -> Model:
    """Class 2 where one component exceeds the threshold: two units, one either side of it."""
    fitted, gap = components.projection, np.sqrt(components.variances[index]) / 2
    projection = Projection(fitted.mean, fitted.matrix[:, [index]], fitted.eigenvalues[[index]])
    centres = np.array([[threshold - gap], [threshold + gap]])
    network = Network(
        centres, np.full(2, 3 * gap), np.eye(2), np.zeros(2), normalised=True, sharpness=5.0, familiar=1e6
    )
    return Model(
        components.extractor,
        (FeatureStage(projection, network),),
        Refinement(),
        named_classes([1, 2], {1: "below", 2: "above"}),
    )


def _split_weighted(
    source: Bands, windows: Sequence[WindowFeatures], n_classes: int | None, settings: Settings, smoothing: float
) -> Split:
    """Among many features, shading and borders make components too, so the first r - 1 may miss a texture."""
    found = _weighted_components(source, windows, settings.reduction)
    kept = found.first(settings.components or max(n_classes or 0, _WEIGHTED_COMPONENTS))
    planes = _smoothed(windows, kept, smoothing)
    rows = _rows(windows, planes)
    if not (count := n_classes):
        slopes = _rows(windows, list(map(_squared_slope, planes)))[:, 0]
        count = distinct_count(rows[slopes <= np.quantile(slopes, _INSIDE)])
    return Split(kept, count, partition(rows, count))


def _weighted_components(source: Bands, windows: Sequence[WindowFeatures], reduction: str) -> Projection:
    """The MKLT's are scaled by how much of each survives the smoothing, over how much does not."""
    fine, coarse = window_scatters(windows, source.extractor)
    if reduction == "klt" and not source.projection:
        return linear.standardised_klt(fine)
    noisy = replace(fine, covariance=fine.covariance * (1 + np.diag(_assumed_noise(source.extractor))))
    given = source.projection
    found = linear.mklt_within(noisy, coarse, given.matrix) if given else linear.mklt(noisy, coarse)
    surviving = np.clip(found.eigenvalues, 0, 0.999)
    return replace(found, matrix=found.matrix * np.sqrt(surviving / (1 - surviving)))


def _assumed_noise(extractor: Extractor) -> np.ndarray:
    """As a share of each feature's variance. Wide features survive any smoothing, so they need this handicap."""
    assert isinstance(extractor.features, CombinedFeatures)
    extra_octaves = max(extractor.features.levels - CombinedFeatures.levels, 0)  # they ask for coarser textures
    return (effective_widths(extractor) / (_NOISY_WIDTH * 2**extra_octaves)) ** 4


def _split_first(
    source: Bands, windows: Sequence[WindowFeatures], n_classes: int | None, settings: Settings, smoothing: float
) -> Split:
    """As Unser and Eden do: r regions differ in the first r - 1 components."""
    extractor, method = source.extractor, "klt" if settings.reduction == "klt" else "mklt"
    found = source.projection or reduce_windows(windows, extractor, method)
    candidates = found.first(max(n_classes or 0, settings.components or _MOST_COMPONENTS))
    rows = _rows(windows, _smoothed(windows, candidates, smoothing))
    alpha = noise_level(extractor, default_levels(extractor), len(rows)).alpha
    count = n_classes or proposed_count(rows, int(np.sum(found.eigenvalues > alpha)))
    kept = found.first(settings.components or count - 1)
    return Split(kept, count, partition(rows[:, : kept.matrix.shape[1]], count))


def _some_cells(windows: Sequence[WindowFeatures], classes: np.ndarray) -> Samples:
    """`classes` has one for every cell of the windows in turn."""
    numbers = np.random.default_rng(0).permutation(len(classes))[:_SAMPLES]
    features = np.concatenate([window.rows() for window in windows])[numbers]
    return Samples(features, classes[numbers], np.ones(len(numbers)), numbers[:, None].repeat(6, 1), 0 * numbers)


def _smoothed(windows: Sequence[WindowFeatures], projection: Projection, smoothing: float) -> list[np.ndarray]:
    """Each window's components, with axes (component, Z, Y, X)."""

    def components(window: WindowFeatures) -> np.ndarray:
        planes = projected([window.planes], projection.matrix, projection.offset, window.planes.step)
        return planes.averaged(smoothing).values

    return parallel(components, windows)


def _rows(windows: Sequence[WindowFeatures], planes: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([window.rows(values) for window, values in zip(windows, planes, strict=True)])


def _squared_slope(components: np.ndarray) -> np.ndarray:
    """One plane, summed over the components and the axes."""
    total = np.zeros_like(components[:1])
    for axis in (1, 2, 3):
        if components.shape[axis] > 1:
            total += np.sum(np.gradient(components, axis=axis) ** 2, axis=0)
    return total
