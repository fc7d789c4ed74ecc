"""Telling where an image is unlike all paint. The other networks cannot: they learn to overlook what they need not."""

from dataclasses import dataclass, replace

import numpy as np

from ..features.planes import FeatureMaps, Planes
from ..reduction.linear import Projection
from .network import Network
from .stages import FeatureStage

_CELL, _SIGMA = 8, 12.0  # pixels


@dataclass(frozen=True, eq=False)
class Lookout:
    """A network on all features, whitened. Its centres are typical samples of the paint, and it has no classes."""

    projection: Projection
    network: Network

    def __call__(self, maps: FeatureMaps) -> Planes:
        """The familiarity, from 0 to 1. Every second cell tells enough, at a quarter of the cost."""
        size = min(_CELL, max(group.step[2] for group in maps.groups))
        groups = [_thinned(group, size) for group in maps.groups]
        return FeatureStage(self.projection, self.network)(FeatureMaps(groups)).familiarity.averaged(_SIGMA)


def _thinned(planes: Planes, size: int) -> Planes:
    if planes.step[2] >= size:
        return planes
    step = planes.step_for(size)
    picks = [slice(None, None, new // old) for new, old in zip(step, planes.step, strict=True)]
    return replace(planes, values=np.ascontiguousarray(planes.values[:, *picks]), step=step)
