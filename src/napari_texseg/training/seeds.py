"""Strokes that say what a model says, so that a user can carry on from it by painting."""

import numpy as np
from scipy import ndimage

from ..data.boxes import spread_tiles
from ..data.sparse_labels import SparseLabels
from ..engine.job import Job
from ..engine.parallel import parallel

_WINDOW, _MOST_WINDOWS = 512, 12
_PITCH, _DASH = (24, 40), (3, 14)  # pixels down and across
_CLEARANCE = 10  # pixels from another class, or half of what the widest region of that class allows


def seed_strokes(job: Job) -> SparseLabels:
    """Short dashes well inside each class, in windows from all over the image. The job gives labels."""
    image = job.image
    strokes, boxes = (
        SparseLabels(image.label_shape),
        spread_tiles(image.grid(), (1, 1, 1, _WINDOW, _WINDOW), _MOST_WINDOWS),
    )
    for box, seeds in zip(boxes, parallel(lambda box: _dashes(job(box)[0][0, 0, 0]), boxes), strict=True):
        strokes[image.label_index(box)] = image.native(seeds[None, None, None])
    return strokes


def _dashes(labels: np.ndarray) -> np.ndarray:
    rows, columns = np.ogrid[: len(labels), : labels.shape[1]]
    pattern = (rows % _PITCH[0] < _DASH[0]) & ((columns + rows // _PITCH[0] * _DASH[1]) % _PITCH[1] < _DASH[1])
    seeds = np.zeros_like(labels)
    for own in np.unique(labels[labels > 0]):
        depth = ndimage.distance_transform_cdt(np.pad(labels == own, 1))[1:-1, 1:-1]
        inside = depth >= min(_CLEARANCE, depth.max() / 2)
        seeds[inside & pattern if np.any(inside & pattern) else depth == depth.max()] = own
    return seeds
