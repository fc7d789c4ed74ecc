"""What a palette's indices show."""

import numpy as np

from ...data.image import ArrayLike
from ...data.lazy import Recoded

_MOSTLY_GREY, _RAMP = 0.8, 32


def shown(indices: ArrayLike, palette: np.ndarray) -> Recoded:
    """`palette` is RGBA. A ramp of greys with a few colours, as instruments keep for their scale bars, is grey."""
    colours = palette[:, :3]
    grey = np.ptp(np.unique(colours, axis=0), axis=1) == 0
    if grey.all() or (grey.sum() >= _RAMP and grey.mean() >= _MOSTLY_GREY):
        return Recoded(indices, colours.mean(axis=1).round().astype(np.uint8), palette)
    return Recoded(indices, colours, palette)


def opaque(colours: np.ndarray) -> np.ndarray:
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)
