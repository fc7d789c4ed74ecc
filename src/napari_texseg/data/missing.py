"""Filling NaN and infinite pixels, so that filters can pass over them."""

import numpy as np

from ..kernels import filters
from ..kernels.arithmetic import f32
from ..kernels.filters import gaussian

_FILL = gaussian(2.0)
FILL_HALO = filters.overhang(_FILL)


def filled(planes: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Missing pixels take their neighbours' mean or, far from any, the training image's."""
    kernels = [filters.IDENTITY, _FILL, _FILL]
    planes[:, missing] = 0
    support = filters.correlate((~missing)[None].astype(f32), kernels)
    np.copyto(planes, filters.correlate(planes, kernels) / np.maximum(support, f32(1e-6)), where=missing)
    return planes
