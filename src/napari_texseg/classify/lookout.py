"""Telling where an image is unlike all paint. The other networks cannot: they learn to overlook what they need not."""

from dataclasses import dataclass, replace

import numpy as np

from ..features.planes import FeatureMaps, Planes
from ..kernels.filters import IDENTITY, gaussian
from ..reduction.linear import Projection
from .network import Network
from .stages import FeatureStage

SIGMA = 10.0  # pixels
_CELL = 8


@dataclass(frozen=True, eq=False)
class Lookout:
    """A network on all features, averaged and whitened. Its centres are typical paint; it has no classes."""

    projection: Projection
    network: Network

    def __call__(self, maps: FeatureMaps) -> Planes:
        """The familiarity, from 0 to 1. Every second cell tells enough, at a quarter of the cost."""
        size = min(_CELL, max(group.step[2] for group in maps.groups))
        groups = [_thinned(group, size) for group in maps.groups]
        components = averaged(FeatureStage(self.projection, self.network).components(FeatureMaps(groups)))
        return averaged(components.with_values(self.network.scores([components.values], familiarity=True)[-1:]))


def averaged(planes: Planes) -> Planes:
    """Within each plane. Features then show a texture, and not the chance of one spot."""
    weights = gaussian(SIGMA / planes.step[2])
    return planes.filtered([IDENTITY, weights, weights])


def _thinned(planes: Planes, size: int) -> Planes:
    if planes.step[2] >= size:
        return planes
    step = planes.step_for(size)
    picks = [slice(None, None, new // old) for new, old in zip(step, planes.step, strict=True)]
    return replace(planes, values=np.ascontiguousarray(planes.values[:, *picks]), step=step)
