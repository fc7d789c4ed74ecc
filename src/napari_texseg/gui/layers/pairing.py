"""Bringing a Labels layer onto the pixel grid of an image, through the transforms of both."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ...data.sparse_labels import SparseLabels


def resampled(source: SparseLabels, to_source: np.ndarray, shape: Sequence[int]) -> SparseLabels:
    """`to_source` maps the last axes of the shape, as many as the source has."""
    from scipy.ndimage import affine_transform

    ndim = len(to_source) - 1
    if source.shape == tuple(shape) and is_identity(to_source):
        return source
    target, to_target = SparseLabels(shape), np.linalg.inv(to_source)
    for index in source.painted():
        corners = np.array([[*corner, 1] for corner in product(*((s.start - 0.5, s.stop - 0.5) for s in index))])
        corners = (corners @ to_target.T)[:, :-1]
        low = np.maximum(np.floor(corners.min(axis=0)), 0).astype(int)
        high = np.minimum(np.ceil(corners.max(axis=0)) + 1, shape[-ndim:]).astype(int)
        if np.all(high > low):
            offset = to_source[:-1] @ [*low, 1] - [s.start for s in index] + 1e-6
            patch = source[index].reshape([s.stop - s.start for s in index])
            paint = affine_transform(
                patch, to_source[:-1, :-1], offset, tuple(high - low), order=0, mode="grid-constant"
            )
            box = (*(slice(0, 1),) * (len(shape) - ndim), *map(slice, low.tolist(), high.tolist()))
            target[box] = np.where(paint > 0, paint, target[box])
    return target


def is_identity(transform: np.ndarray) -> bool:
    return np.allclose(transform, np.eye(len(transform)), atol=1e-6, rtol=0)
