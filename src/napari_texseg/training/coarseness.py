"""How much larger an image's pixels may be before a model loses its textures. Only trying tells."""

from collections.abc import Sequence

import numpy as np

from ..data.image import Image
from ..engine.paint import PaintedWindow
from ..features.extractor import MAX_ENLARGEMENT, SLIGHTLY_COARSER
from ..kernels import filters
from ..model import Model
from .reference import telling_windows

_FACTORS = (1.5, 2.0, 3.0, MAX_ENLARGEMENT)
_LEAST_AGREEMENT = 0.87  # below this, errors rise by more than about five points
_MOST_WINDOWS, _VOLUME_EDGES = 3, (16, 192, 192)


def coarsest_pixels(model: Model, windows: Sequence[PaintedWindow]) -> float:
    """As a multiple of the working pixel. It is never less than the training images need."""
    samples = [_pixels(model, window) for window in telling_windows(windows, 1)[:_MOST_WINDOWS]]
    expected = [_labels(model, *sample, 1.0) for sample in samples]
    reached = max(SLIGHTLY_COARSER, *(1 / min(window.view.scale[3:]) for window in windows))
    for factor in (factor for factor in _FACTORS if factor > reached):
        found = (_labels(model, *sample, factor) for sample in samples)
        if np.mean([_agreement(*pair, factor) for pair in zip(expected, found, strict=True)]) < _LEAST_AGREEMENT:
            break
        reached = factor
    return min(reached, MAX_ENLARGEMENT)


def _pixels(model: Model, window: PaintedWindow) -> tuple[np.ndarray, list[float]]:
    """C, Z, Y and X around the paint, and how many of them a working pixel spans."""
    box = window.box
    if model.extractor.aspect:
        along = zip(window.painted[2:], _VOLUME_EDGES, window.view.scale[2:], window.box[2:], strict=True)
        box = (*box[:2], *(slice(s.start, min(s.start + round(n * k), outer.stop)) for s, n, k, outer in along))
    pixels = model.extractor.read(window.view.around(box))[:, 0, 0]
    return np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0), list(window.view.ratio[2:])


def _labels(model: Model, pixels: np.ndarray, ratios: Sequence[float], factor: float) -> np.ndarray:
    taps = [
        filters.sampling_taps((np.arange(max(n // width, 1)) + 0.5) * width, n, max(width, 1))
        for n, width in zip(pixels.shape[1:], np.multiply(ratios, (1, factor, factor)), strict=True)
    ]
    sizes = {
        axis: size * k
        for axis, size, k in zip("ZYX", model.extractor.spacing, (1, factor, factor), strict=True)
        if size
    }
    return model.predict(Image((filters.resample(pixels, taps),), "CZYX", sizes), gain=1)


def _agreement(fine: np.ndarray, coarse: np.ndarray, factor: float) -> float:
    rows, columns = (
        np.minimum((np.arange(n) + 0.5) * factor, size - 1).astype(int)
        for n, size in zip(coarse.shape[1:], fine.shape[1:], strict=True)
    )
    return float(np.mean(fine[:, rows][:, :, columns] == coarse))
