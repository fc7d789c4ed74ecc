"""What a model sees by default: Legendre energies and shape on every octave, and narrow features for outlines."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from ..kernels.arithmetic import mix
from ..kernels.buffers import copied
from . import energies, octaves, shapes
from .energies import INVARIANT, ORIENTED
from .octaves import MAX_TEXTURED_CHANNELS, NEAR, WIDE, named
from .planes import FeatureMaps, Planes, Response, stacked
from .pyramid import PyramidFeatures
from .roughness import ROUGHNESS, pooled_roughness
from .source import Features

_SQUARES, _RAYS = (3, 7, 15), (3, 8, 15)  # cells; each octave brings one more
_DIRECTIONS = ("slope, upright", "slope, diagonal", "curvature, upright", "curvature, diagonal")
_COHERENCES = ("slope coherence", "curvature coherence")
# Differences of logarithms, which no change of contrast alters. Columns follow INVARIANT.
_RATIOS = {
    "dark over bright spots": (0, 1, -1, 0, 0),
    "finest detail over gradient": (1, 0, 0, -1, 0),
    "anisotropy over gradient": (0, 0, 0, -1, 1),
    "dark spots over anisotropy": (0, 1, 0, 0, -1),
}
_LEANING = slice(8)  # slopes and curvatures in four directions each
_INVARIANT = slice(len(ORIENTED), -1)  # among the pooled planes
_GRADIENT = len(ORIENTED) + INVARIANT.index("gradient")
_FLATTENING = 2  # in 3-D, cells and averages are this many times less deep than wide; cubes lose small objects
_LIGHT_SIGMA = 0.9  # narrow cells


@dataclass(frozen=True)
class CombinedFeatures(PyramidFeatures):
    """Without `oriented`, none of them depends on direction."""

    kind: Literal["combined"] = "combined"  # type: ignore[assignment]

    def extract(self, tile: Planes) -> FeatureMaps:
        tile = replace(tile, aspect=_FLATTENING * tile.aspect)
        first, *others = octaves.channels(tile)
        bends, (smooth, *narrow) = self._narrow(first)
        groups, smoothed = self._main_channel(first, smooth, bends), [smooth]
        for image in others:
            smaller = octaves.halved(image)
            smoothed.append(self._lightly_smoothed(image, smaller if self.stride == 4 else image))
            if len(tile.features) > MAX_TEXTURED_CHANNELS:
                groups += octaves.band(image, self.stride, self.textured)
            else:  # the first channel holds the others' finest texture
                groups += [*self._shapes(image, smoothed[-1]), *self._coarser_octaves(smaller, main=False)]
        return FeatureMaps(self._cascaded(groups, tile), _narrow_sets(tile, smoothed, narrow))

    def narrow_sets(self, tile: Planes) -> list[list[Planes]]:
        first, *others = octaves.channels(tile)
        _, (smooth, *narrow) = self._narrow(first)
        smoothed = [self._lightly_smoothed(one, octaves.halved(one) if self.stride == 4 else one) for one in others]
        return _narrow_sets(tile, [smooth, *smoothed], narrow)

    def _main_channel(self, image: Planes, smooth: Planes, bends: Planes) -> list[Planes]:
        groups = list(self._shapes(image, smooth, bends))
        if self.levels:
            pooled = octaves.pooled(image, self.stride)
            groups += self._surroundings(image, smooth, bends, pooled)
            groups += self._octave(image, pooled, main=True)
            groups += self._coarser_octaves(octaves.halved(image), main=True)
        return groups

    def _narrow(self, image: Planes) -> tuple[Planes, list[Planes]]:
        """The first channel's curvatures, and its narrow features."""
        cell = max(self.stride // 2, 1)
        rough = octaves.on_cells(image.with_halo((0, 1, 1)), pooled_roughness(image.values[0], cell), cell)
        mean = named(rough, rough.values[:1], image, ["mean"], Response.BRIGHTNESS, "narrow brightness")
        smooth = self._lightly_smoothed(image, mean)
        bends = shapes.curvatures(smooth)
        narrow = [
            smooth,
            mean,
            named(bends, bends.values[:2], image, shapes.CURVATURES[:2], Response.LINEAR, "narrow shape"),
            named(bends, energies.compress(copied(bends.values[2:])), image, ["slope"], family="narrow shape"),
            named(rough, rough.values[1:], image, ROUGHNESS, family="narrow energy"),
        ]
        return bends, narrow if self.levels else narrow[:-1]

    @staticmethod
    def _lightly_smoothed(image: Planes, cells: Planes) -> Planes:
        smooth = cells.averaged(_LIGHT_SIGMA * cells.step[2])
        return named(smooth, smooth.values, image, ["smoothed"], Response.BRIGHTNESS, "narrow brightness")

    def _shapes(self, image: Planes, smooth: Planes, bends: Planes | None = None) -> Iterator[Planes]:
        """Mean, principal curvatures and slope, at a sigma of one narrow cell and then of an octave more each time."""
        bends, sigma = bends or shapes.curvatures(smooth), smooth.step[2]
        for octave, family in enumerate(("fine shape", *("shape",) * (self.levels - 1))):
            if octave:
                smooth = smooth.averaged(sigma * 3**0.5, 2 * sigma if octave < 3 else sigma)
                bends, sigma = shapes.curvatures(smooth), 2 * sigma
            mean, bends = (p if p.step[2] >= self.stride else p.averaged(0, self.stride) for p in (smooth, bends))
            yield named(mean, mean.values, image, ["mean"], Response.BRIGHTNESS, "brightness", sigma, sigma)
            yield named(bends, bends.values, image, shapes.CURVATURES, Response.LINEAR, family, sigma, sigma)

    def _surroundings(self, image: Planes, smooth: Planes, bends: Planes, pooled: Planes) -> Iterator[Planes]:
        mean, peaks = smooth.averaged(0, self.stride), shapes.extremes(smooth, self.stride)
        edges = shapes.extremes(bends.with_values(bends.values[2:]), self.stride)
        yield from shapes.enclosure(image, peaks, edges.with_values(edges.values[:1]), mean, _RAYS[: self.levels])
        yield from (shapes.hollows(image, peaks, mean, cells) for cells in _SQUARES[: self.levels])
        gradient = pooled.with_values(pooled.values[[_GRADIENT]]).averaged(self.stride / 2)
        energies.compress(gradient.values)
        yield from (shapes.calm(image, gradient, cells) for cells in _SQUARES[: min(self.levels, 2)])

    def _coarser_octaves(self, image: Planes, main: bool) -> Iterator[Planes]:
        for level in range(1, self.levels):
            image = octaves.halved(image) if level > 1 else image
            yield from self._octave(image, octaves.pooled(image, max(self.stride, 2 * image.step[2])), main)

    def _octave(self, image: Planes, pooled: Planes, main: bool) -> Iterator[Planes]:
        size, (near_cell, wide_cell) = image.step[2], octaves.average_cells(image, self.stride)
        near_width, wide_width = NEAR * size + 1.5, WIDE * size + 1.5  # pooling widens them
        near = pooled.with_values(pooled.values[_LEANING]).averaged(NEAR * size, near_cell)
        logs = energies.compress(near.values)
        yield named(near, energies.coherence(logs), image, _COHERENCES, Response.NONE, "coherence", near_width)
        wide = pooled.with_values(pooled.values[_INVARIANT]).averaged(WIDE * size, wide_cell)
        names = [f"{name}, wide" for name in INVARIANT]
        yield named(wide, energies.compress(wide.values), image, names, family="wide energy", width=wide_width)
        yield from octaves.axial(image, near.step[2])
        if not main:
            return
        ratios = mix(np.transpose(list(_RATIOS.values())), [wide.values])
        yield named(wide, ratios, image, _RATIOS, Response.NONE, "energy ratio", wide_width)
        leanings = near.with_values(logs[::2] - logs[1::2]).averaged(2 * NEAR * size, wide_cell)
        lengths, names = (
            np.sqrt(leanings.values[::2] ** 2 + leanings.values[1::2] ** 2),
            [f"{name}, wide" for name in _COHERENCES],
        )
        yield named(leanings, lengths, image, names, Response.NONE, "wide coherence", wide_width)
        if self.oriented:
            yield named(leanings, leanings.values, image, _DIRECTIONS, Response.NONE, "direction", wide_width)


@dataclass(frozen=True)
class OutlinedFeatures(PyramidFeatures):
    """A pyramid that the user chose, with the narrow features that outlines need."""

    kind: Literal["outlined"] = "outlined"  # type: ignore[assignment]

    def extract(self, tile: Planes) -> FeatureMaps:
        return FeatureMaps(super().extract(tile).groups, CombinedFeatures(stride=self.stride).narrow_sets(tile))


def with_outlines(features: Features) -> Features:
    fields = asdict(features)
    return OutlinedFeatures(**fields) if fields.pop("kind") == "pyramid" else features


def _narrow_sets(tile: Planes, smoothed: list[Planes], narrow: list[Planes]) -> list[list[Planes]]:
    sets = [[stacked(smoothed, smoothed[0].step), *narrow]]
    if len(tile.features) <= MAX_TEXTURED_CHANNELS:
        brightness = (channel._replace(response=Response.BRIGHTNESS) for channel in tile.features)
        sets.append([tile.with_values(tile.values, brightness)])
    return sets
