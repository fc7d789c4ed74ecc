"""Energies of the 3 x 3 Legendre moments on every octave of a pyramid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import check_choice, check_range
from ..kernels.arithmetic import mix
from ..kernels.buffers import copied
from ..kernels.filters import gaussian
from . import cascade, energies, octaves
from .energies import INVARIANT, ORIENTED
from .intensity import IntensityRule
from .octaves import MAX_LEVELS, MAX_TEXTURED_CHANNELS, NEAR, WIDE, named
from .planes import FeatureMaps, Planes, Response, stacked

_SHAPE_LEVELS = 2  # on coarser levels, planes that are not averaged only memorise where a stroke lies
_FIRST_INVARIANT = len(ORIENTED)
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

    def extract(self, tile: Planes) -> FeatureMaps:
        groups: list[Planes] = []
        for index, image in enumerate(octaves.channels(tile)):
            if index and len(tile.features) > MAX_TEXTURED_CHANNELS:
                groups += octaves.band(image, self.stride, self.textured)
                continue
            for level in range(max(self.levels, 1)):
                image = octaves.halved(image) if level else image
                groups += self._level(image, level, main=index == 0)
        return FeatureMaps(self._cascaded(groups, tile))

    def averaging_window(self) -> np.ndarray:
        return gaussian(WIDE * 2 ** (self.levels - 1) / self.stride)

    def mklt_levels(self) -> tuple[int, int]:
        """The octaves are smooth to different degrees; from here on they compete fairly."""
        return 3, 5

    def _cascaded(self, groups: list[Planes], tile: Planes) -> list[Planes]:
        if not self.cascade:
            return groups
        return [cascade.descend(stacked(groups, tile.step_for(self.stride)), 0, self.cascade)]

    def _level(self, image: Planes, level: int, main: bool) -> Iterator[Planes]:
        size = 2**level
        pooled = octaves.pooled(image, max(self.stride, 2 * size if level else 1))
        invariant = pooled.with_values(pooled.values[_FIRST_INVARIANT:-1])
        yield named(pooled, copied(pooled.values[-1:]), image, ["mean"], Response.BRIGHTNESS, width=size)
        if main and level < _SHAPE_LEVELS:
            shapes = mix(_SHAPES, [invariant.values[1:]])
            yield named(pooled, shapes, image, ["Laplacian", "valley", "ridge"], Response.LINEAR, width=size)
        if not self.levels:
            return

        near_cell, wide_cell = octaves.average_cells(image, self.stride)
        near = pooled.with_values(pooled.values[:-1]).averaged(NEAR * size, near_cell)
        logs = energies.compress(near.values)
        if main and self.oriented:
            yield named(near, logs[:_FIRST_INVARIANT], image, ORIENTED, width=size)
        yield named(near, logs[_FIRST_INVARIANT:], image, INVARIANT, width=size)
        yield named(
            near, energies.coherence(logs), image, ["slope coherence", "curvature coherence"], Response.NONE, width=size
        )

        wide = invariant.averaged(WIDE * size, wide_cell)
        yield named(
            wide,
            energies.compress(wide.values),
            image,
            (f"{name}, wide" for name in INVARIANT),
            width=WIDE / NEAR * size,
        )
        yield from octaves.axial(image, near.step[2])
