"""Padding: ground of one extreme value, as scanners and stitchers leave around the data."""

import numpy as np

_PATCH = 4


def thinned(block: np.ndarray, count: int) -> np.ndarray:
    """About `count` pixels of each channel, as floats."""
    step = int(np.sqrt(block[0].size / count)) | 1
    return block[..., ::step, ::step].astype(float)


def padding_of(pixels: np.ndarray) -> np.ndarray:
    """Which pixels of a thinned block have its lowest or highest value, where that fills whole patches."""
    padding, finite = np.zeros(pixels.shape, bool), pixels[np.isfinite(pixels)]
    for extreme in (finite.min(), finite.max()) if finite.size else ():
        equal = np.all(pixels == extreme, axis=0)
        if np.any(_patch_counts(equal) == _PATCH**2):
            padding |= equal
    return padding


def without_padding(block: np.ndarray, count: int) -> np.ndarray:
    """A sample of the finite values. Stray pixels amid padding are no data either."""
    pixels = thinned(block, count)
    padding = padding_of(pixels)
    if padding.any():
        mostly = _patch_counts(padding[0]) > _PATCH**2 * 3 // 4
        padding |= mostly.repeat(_PATCH, -2).repeat(_PATCH, -1)[..., : pixels.shape[-2], : pixels.shape[-1]]
    return pixels[~padding & np.isfinite(pixels)]


def _patch_counts(marks: np.ndarray) -> np.ndarray:
    for axis in (-2, -1):
        marks = np.add.reduceat(marks, np.arange(0, marks.shape[axis], _PATCH), axis, np.uint8)
    return marks
