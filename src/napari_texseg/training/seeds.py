"""Strokes that say what a model says, so that a user can carry on from it by painting."""

from math import prod

import numpy as np
from scipy import ndimage

from ..data.boxes import shape_of, spread_tiles
from ..data.image import Box
from ..data.sparse_labels import SparseLabels
from ..engine.job import Job
from ..engine.parallel import parallel
from ..errors import InputError

_WINDOW, _MOST_WINDOWS = 512, 12
_WIDEST_VIEW = 800  # working pixels
_PITCH, _DASH = (24, 40), (3, 14)  # pixels down and across
_CLEARANCE = 10  # pixels from another class, or half of what the widest region of that class allows


def seed_strokes(job: Job) -> SparseLabels:
    """Short dashes well inside each class, in windows from all over the image. The job gives labels."""
    image = job.image
    strokes, boxes = (
        SparseLabels(image.label_shape),
        spread_tiles(image.grid(), (1, 1, 1, _WINDOW, _WINDOW), _MOST_WINDOWS),
    )
    for box, seeds in zip(boxes, parallel(lambda box: dashes(job(box)[0][0, 0, 0]), boxes), strict=True):
        strokes[image.label_index(box)] = image.native(seeds[None, None, None])
    return strokes


def confirming_strokes(job: Job, view: Box) -> SparseLabels:
    """Dashes that say what the labels of a view say. They keep away from borders, which nobody checks by eye."""
    step = max(round(job.view.scale[4]), 1)
    if prod(shape_of(view)[:3]) > 1 or prod(shape_of(view)) > (_WIDEST_VIEW * step) ** 2:
        raise InputError("That is too much to check at one look. Zoom in on one plane, and confirm that.")
    labels, strokes = job(view)[0][0, 0, 0], SparseLabels(job.image.label_shape)
    enlarged = dashes(labels[::step, ::step]).repeat(step, 0).repeat(step, 1)[: len(labels), : labels.shape[1]]
    strokes[job.image.label_index(view)] = job.image.native(np.where(enlarged == labels, labels, 0)[None, None, None])
    return strokes


def dashes(labels: np.ndarray) -> np.ndarray:
    rows, columns = np.ogrid[: len(labels), : labels.shape[1]]
    pattern = (rows % _PITCH[0] < _DASH[0]) & ((columns + rows // _PITCH[0] * _DASH[1]) % _PITCH[1] < _DASH[1])
    seeds = np.zeros_like(labels)
    for own in np.unique(labels[labels > 0]):
        depth = ndimage.distance_transform_cdt(np.pad(labels == own, 1))[1:-1, 1:-1]
        inside = depth >= min(_CLEARANCE, depth.max() / 2)
        seeds[inside & pattern if np.any(inside & pattern) else depth == depth.max()] = own
    return seeds
