"""The stages of a model. Each is an RBF network that takes the evidence so far and improves its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ..engine.trial import Opinion
from ..errors import InputError, check_range
from ..features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, projected
from ..kernels.arithmetic import f32
from ..reduction.linear import Projection
from .edges import EdgeAverage
from .fitting import STRANGE, squared_distances
from .network import Network, softmax

_MOST_GUIDES = 5


class Evidence(NamedTuple):
    """inputs: what the last network on these cells saw. scores: the logarithms of the classes' odds."""

    narrow: Sequence[Sequence[Planes]]
    focus: Focus
    inputs: tuple[Planes, ...]
    scores: Planes
    familiarity: Planes


class LaterStage(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def network(self) -> Network: ...

    def __call__(self, evidence: Evidence) -> Evidence: ...


@dataclass(frozen=True, eq=False)
class FeatureStage:
    """A linear reduction of the features, and a network on its components. Every model starts with one."""

    projection: Projection
    network: Network
    kind: Literal["features"] = "features"

    def __call__(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Evidence:
        components = self.components(maps)
        values = _scores(self.network, [components], familiarity=True)
        return Evidence(maps.narrow, focus, (components,), *map(components.with_values, (values[:-1], values[-1:])))

    def components(self, maps: FeatureMaps) -> Planes:
        return _projected(maps.groups, self.projection, min(group.step for group in maps.groups))

    def opinion(self, maps: FeatureMaps) -> Opinion:
        """Of every second cell."""
        cells = self.components(maps).values[..., ::2, ::2]
        squares = squared_distances(self.network.centres.astype(f32), cells.reshape(len(cells), -1).T)
        usual = (self.network.widths**2 * self.network.familiar / STRANGE).astype(f32)
        classes = self.network.scores([np.ascontiguousarray(cells)]).argmax(axis=0)
        return Opinion((squares / usual[:, None]).reshape(-1, *classes.shape), classes)

    def on_samples(self, features: np.ndarray) -> np.ndarray:
        """The scores of samples x features, classes first."""
        return self.network.scores([self.projection(features).T.astype(f32)])


@dataclass(frozen=True, eq=False)
class ContextStage:
    """A network that also sees the earlier probabilities nearby. Its scores, averaged, replace the earlier ones.

    sigmas, weight: the averages of the probabilities that it sees, in cells, and how much they count.
    """

    sigmas: tuple[float, ...]
    weight: float
    network: Network
    averaging: EdgeAverage
    kind: Literal["context"] = "context"

    def __post_init__(self) -> None:
        check_range("The number of context scales", len(self.sigmas), 1, 8)
        check_range("The context's weight", self.weight, 0.0, 1e6)
        for sigma in self.sigmas:
            check_range("A context scale", sigma, 0.0, 64.0)

    def __call__(self, evidence: Evidence) -> Evidence:
        inputs = (*evidence.inputs, *context(evidence.scores, self.sigmas, self.weight))
        box = evidence.focus.needed(inputs[0].depending_on(*inputs))
        inputs = tuple(group.cropped(box) for group in inputs)
        scores = inputs[0].depending_on(*inputs).with_values(_scores(self.network, inputs))
        edges = guide(evidence.narrow, scores.step[2])
        return evidence._replace(inputs=inputs, scores=self.averaging(scores, edges and edges.cropped(scores.box)))


@dataclass(frozen=True, eq=False)
class CorrectionStage:
    """Narrow units where the other stages go against the paint. Their scores are added."""

    network: Network
    kind: Literal["corrections"] = "corrections"

    def __call__(self, evidence: Evidence) -> Evidence:
        if evidence.scores.step != evidence.inputs[0].step:
            raise InputError("Corrections must come before the outlines.")
        added = _scores(self.network, evidence.inputs)
        return evidence._replace(scores=evidence.scores.with_values(np.add(added, evidence.scores.values, out=added)))


@dataclass(frozen=True, eq=False)
class OutlineStage:
    """A small network on one set of narrow features. Its scores are added, and put borders where the image changes."""

    narrow_set: int
    projection: Projection
    network: Network
    averaging: EdgeAverage
    kind: Literal["outlines"] = "outlines"

    def __call__(self, evidence: Evidence) -> Evidence:
        if not 0 <= self.narrow_set < len(evidence.narrow):
            raise InputError("Outlines need narrow features that these settings do not give.")
        wide = evidence.inputs[0].depending_on(evidence.scores)
        box = evidence.focus.needed(wide, more=[2**self.averaging.rounds] * 3)
        earlier = evidence.scores.cropped(box)
        narrow = [group.cropped(earlier.box) for group in evidence.narrow[self.narrow_set]]
        components = _projected(narrow, self.projection, narrow[0].step)
        own = components.with_values(_scores(self.network, [components]))
        own, earlier = self.averaging(own, guide([narrow], own.step[2])), earlier.enlarged(own.step)
        np.add(own.values, earlier.values, out=own.values)
        return evidence._replace(scores=own.depending_on(earlier))


Stages = tuple[FeatureStage, *tuple[LaterStage, ...]]


def run(first: FeatureStage, later: Sequence[LaterStage], maps: FeatureMaps) -> Evidence:
    return reduce(lambda evidence, stage: stage(evidence), later, first(maps))


def context(scores: Planes, sigmas: Sequence[float], weight: float = 1.0) -> list[Planes]:
    probabilities = scores.with_values(softmax(scores.values))
    np.multiply(probabilities.values, f32(weight), out=probabilities.values)
    return [probabilities.averaged(sigma * scores.step[2]) for sigma in sigmas]


def guide(sets: Sequence[Sequence[Planes]], size: int) -> Planes | None:
    """The channels of the first narrow set, whose edges stop an average, on cells of this width."""
    if not sets:
        return None
    narrow = sets[0][0]
    channels = narrow.with_values(narrow.values[: min(max(f.channel for f in narrow.features) + 1, _MOST_GUIDES)])
    return channels if size == narrow.step[2] else channels.averaged(0, size)


def _projected(groups: Sequence[Planes], projection: Projection, step: tuple[int, ...]) -> Planes:
    if len(projection.mean) != sum(len(group.values) for group in groups):
        raise InputError("The projection does not fit the features.")
    return projected(groups, projection.matrix, projection.offset, step)


def _scores(network: Network, inputs: Sequence[Planes], familiarity: bool = False) -> np.ndarray:
    if network.centres.shape[1] != sum(len(group.values) for group in inputs):
        raise InputError("A network does not fit its inputs.")
    return network.scores([group.values for group in inputs], familiarity)
