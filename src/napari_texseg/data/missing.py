"""Pixels with no data: finding those that were never scanned, and filling any, so that filters can pass over them."""

from functools import reduce

import numpy as np
from scipy import ndimage

from .boxes import grown, relative, tiles

_BLOCK = 256  # distances are found only in the blocks that a border runs through
_PROBES = 4


def may_have_run_of_zeros(pixels: np.ndarray, length: int) -> bool:
    """A quick test, which looks at only a few pixels of each line."""
    step = length // _PROBES
    for lines in (pixels, pixels.swapaxes(-1, -2)):
        zeros = lines[..., ::step] == 0
        starts = zeros.shape[-1] - _PROBES + 1
        if starts > 0 and reduce(np.logical_and, (zeros[..., n : n + starts] for n in range(_PROBES))).any():
            return True
    return False


def in_long_runs(marks: np.ndarray, length: int) -> np.ndarray:
    """The marks that lie in a run of at least this odd length, along a row or a column."""
    found = np.zeros_like(marks)
    for axis in (-2, -1):
        middles = ndimage.minimum_filter1d(marks, length, axis, mode="constant")
        if middles.any():
            found |= ndimage.maximum_filter1d(middles, length, axis, mode="constant")
    return found


def mirror_into(plane: np.ndarray, missing: np.ndarray, depth: int) -> None:
    """Continue the texture of (C, Y, X) pixels this far into the missing ones, as filters do at an image's edge.

    A flat filling would look like a class of its own, and turn the labels beside it.
    """
    for block in tiles(missing.shape, (max(_BLOCK, 4 * depth),) * 2):
        around = grown(block, (depth, depth), missing.shape)
        if not missing[block].any() or missing[around].all():
            continue
        corner, inner = np.array([[span.start] for span in around]), relative(block, around)
        features = ndimage.distance_transform_edt(missing[around], return_distances=False, return_indices=True)
        gaps = np.array(np.nonzero(missing[block])) + [[span.start] for span in inner]
        nearest = features[:, *gaps]
        is_near = np.sum((nearest - gaps) ** 2, axis=0) <= depth**2
        gaps, nearest = gaps[:, is_near] + corner, nearest[:, is_near] + corner
        mirrored = np.clip(2 * nearest - gaps, 0, np.array(missing.shape)[:, None] - 1)
        plane[:, *gaps] = plane[:, *np.where(missing[*mirrored], nearest, mirrored)]
