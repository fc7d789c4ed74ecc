"""Corrections that a user makes by hand to a result."""

import numpy as np

from .classes import MAX_ID

ERASED = MAX_ID  # 0 means that a pixel was not touched


def touched(labels: np.ndarray, paint: np.ndarray) -> np.ndarray:
    return np.where(paint == 0, labels, paint % np.uint32(ERASED)).astype(labels.dtype) if paint.any() else labels


def touches(edited: np.ndarray, original: np.ndarray) -> np.ndarray:
    """The paint that turns the original labels into the edited ones."""
    return np.where(edited == original, 0, np.where(edited == 0, np.uint32(ERASED), edited))
