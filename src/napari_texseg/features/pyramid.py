"""The default features: energies of the 3 x 3 Legendre moments on every octave of a pyramid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from ..errors import check_choice, check_range
from ..kernels.arithmetic import mix
from ..kernels.buffers import copied
from ..kernels.filters import IDENTITY, gaussian
from . import cascade, energies
from .banks import orthonormal
from .energies import INVARIANT, ORIENTED
from .intensity import IntensityRule
from .planes import Feature, Planes, Response, stacked

MAX_LEVELS = 6
MAX_TEXTURED_CHANNELS = 5  # with more, all but the first get a few features only
NEAR, WIDE = 2.0, 4.6  # sigmas of the two averages, in pixels of a level
_SHAPE_LEVELS = 2  # on coarser levels, planes that are not averaged only memorise where a stroke lies
_FIRST_INVARIANT = len(ORIENTED)
_HALVING = np.array([1, 3, 3, 1]) / 8
# From (dark spots, bright spots, gradient, anisotropy) to the Laplacian and the two principal curvatures.
_SHAPES = np.array([[1, 1, 1], [-1, -1, -1], [0, 0, 0], [0, 1, -1]])


@dataclass(frozen=True)
class PyramidFeatures:
    """Energies of the 3 x 3 Legendre moments on every octave of a pyramid.

    Parameters
    ----------
    levels : int
        How many octaves. With 0 there are no energies, only brightness and curvature.
    oriented : bool
        Also tell textures apart by their direction. Without it a turned texture looks the same.
    stride : {1, 2, 4}
        Features are computed this many pixels apart, and interpolated.
    cascade : int
        A level of the Gaussian cascade that smooths them further.
    """

    levels: int = 3
    oriented: bool = True
    stride: int = 4
    cascade: int = 0
    kind: Literal["pyramid"] = "pyramid"

    def __post_init__(self) -> None:
        check_range("levels", self.levels, 0, MAX_LEVELS)
        check_range("cascade", self.cascade, 0, cascade.MAX_LEVEL)
        check_choice("stride", self.stride, (1, 2, 4))

    @property
    def textured(self) -> bool:
        return self.levels > 0

    @property
    def region_smoothing(self) -> float:
        return 10.0

    def intensity_rule(self, dtype: np.dtype) -> IntensityRule:
        return IntensityRule()

    def check_size(self, channels: int, aspect: float) -> None:
        """Many channels get few features each, so there are never too many."""

    def extract(self, tile: Planes) -> list[Planes]:
        groups: list[Planes] = []
        for index, channel in enumerate(tile.features):
            image = tile.with_values(tile.values[index : index + 1], [channel])
            if index and len(tile.features) > MAX_TEXTURED_CHANNELS:
                groups += self._band(image)
                continue
            for level in range(max(self.levels, 1)):
                groups += self._level(image, level, main=index == 0)
                if level + 1 < self.levels:
                    image = _halved(image)
        if self.cascade:
            return [cascade.descend(stacked(groups, tile.step_for(self.stride)), 0, self.cascade)]
        return groups

    def averaging_window(self) -> np.ndarray:
        return gaussian(WIDE * 2 ** (self.levels - 1) / self.stride)

    def mklt_levels(self) -> tuple[int, int]:
        """The octaves are smooth to different degrees; from here on they compete fairly."""
        return 3, 5

    def _level(self, image: Planes, level: int, main: bool) -> Iterator[Planes]:
        size = 2**level
        cell = min(2 * self.stride, 4) * (2 if level else 1)  # averages on the finest cells would cost most
        pooled = self._pooled(image, max(self.stride, 2 * size if level else 1))
        invariant = pooled.with_values(pooled.values[_FIRST_INVARIANT:-1])
        yield _named(pooled, copied(pooled.values[-1:]), image, ["mean"], Response.BRIGHTNESS)
        if main and level < _SHAPE_LEVELS:
            shapes = mix(_SHAPES, [invariant.values[1:]])
            yield _named(pooled, shapes, image, ["Laplacian", "valley", "ridge"], Response.LINEAR)
        if not self.levels:
            return

        near = pooled.with_values(pooled.values[:-1]).averaged(NEAR * size, max(2 * size, cell))
        logs = energies.compress(near.values)
        if main and self.oriented:
            yield _named(near, logs[:_FIRST_INVARIANT], image, ORIENTED)
        yield _named(near, logs[_FIRST_INVARIANT:], image, INVARIANT)
        yield _named(near, energies.coherence(logs), image, ["slope coherence", "curvature coherence"], Response.NONE)

        wide = invariant.averaged(WIDE * size, max(4 * size, 2 * cell))
        yield _named(wide, energies.compress(wide.values), image, (f"{name}, wide" for name in INVARIANT))
        if image.aspect != inf:
            yield from _axial(image, near.step[2])

    def _band(self, image: Planes) -> Iterator[Planes]:
        pooled = self._pooled(image, self.stride)
        yield _named(pooled, copied(pooled.values[-1:]), image, ["mean"], Response.BRIGHTNESS)
        if self.levels:
            wide = pooled.with_values(pooled.values[-3:]).averaged(WIDE, 4)
            yield _named(wide, wide.values[2:], image, ["mean, wide"], Response.BRIGHTNESS)
            yield _named(wide, energies.compress(wide.values[:2]), image, (f"{name}, wide" for name in INVARIANT[-2:]))

    @staticmethod
    def _pooled(image: Planes, size: int) -> Planes:
        values = energies.pooled_energies(image.values[0], size // image.step[2])
        pooled = replace(image.with_halo((0, 1, 1)), values=values, step=(image.step[0], size, size))
        return pooled if pooled.step == pooled.step_for(size) else pooled.averaged(0, size)


def _halved(image: Planes) -> Planes:
    deeper = image.step_for(2 * image.step[2])[0] > image.step[0]
    return image.filtered([_HALVING if deeper else IDENTITY, _HALVING, _HALVING], (1 + deeper, 2, 2))


def _axial(image: Planes, size: int) -> Iterator[Planes]:
    """Energies of the 3 x 3 x 3 moments that vary along Z."""
    basis = orthonormal(3, 2)
    for name, orders in {
        "slope along z": (1, 0, 0),
        "curvature along z": (2, 0, 0),
        "moment z1 y1": (1, 1, 0),
        "moment z1 x1": (1, 0, 1),
    }.items():
        moment = image.filtered([basis[order] for order in orders])
        np.abs(moment.values, out=moment.values)
        near = moment.averaged(NEAR * image.step[2], size)
        yield _named(near, energies.compress(near.values), image, [name])


def _named(
    grid: Planes, values: np.ndarray, image: Planes, names: Iterable[str], response: Response = Response.LOGARITHMIC
) -> Planes:
    (channel,) = image.features
    labels = (f"{channel.name} {name} ({image.step[2]} px)".strip() for name in names)
    return grid.with_values(values, (Feature(label, channel.channel, response) for label in labels))
