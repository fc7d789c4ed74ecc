"""One stage of a model: a linear reduction and the RBF network on its components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..features.planes import Planes, Triple, projected
from ..kernels.arithmetic import f32
from ..reduction.linear import Projection
from .network import Network


@dataclass(frozen=True, eq=False)
class Stage:
    projection: Projection
    network: Network

    def __post_init__(self) -> None:
        if self.projection.matrix.shape[1] != self.network.centres.shape[1]:
            raise InputError("The projection does not fit the network.")

    def on_samples(self, features: np.ndarray) -> np.ndarray:
        """The probability of each class and, last, the familiarity; one column for each row of features."""
        return self.network.evaluate(self.projection(features).T.astype(f32))

    def on_planes(self, groups: Sequence[Planes], step: Triple) -> Planes:
        """The same for every cell of this size."""
        components = projected(groups, self.projection.matrix, self.projection.offset, step)
        return components.with_values(self.network.evaluate(components.values))
