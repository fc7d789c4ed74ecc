"""How bright the training images were, and whether other pixels are on that scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from math import log
from typing import NamedTuple, Self

import numpy as np

from ..data.image import Box, Image
from ..data.padding import without_padding
from ..errors import check_range

TOLERANCE = 1.7  # the gain that a model takes in its stride, unless it relies on brightness
_PERCENTILES = (0.5, 10, 25, 50, 75, 90, 97, 99.5)
_LOW, _QUARTILE, _MEDIAN, _UPPER, _HIGH = 0, 2, 3, 6, 7
_SAME_SHAPE, _SLACK = 0.06, 0.04  # of the range
_REGION, _MOST_REGIONS = 32, 256  # pixels; pairs
_BULK = slice(1, 6)
_NEARLY_ALL, _COMMON = 0.9, 0.02


def levels_of(blocks: Sequence[np.ndarray]) -> np.ndarray | None:
    """The percentiles that stand for some pixels; None if these are blank."""
    values = np.concatenate([without_padding(block, 20_000 // len(blocks)) for block in blocks])
    ranks = np.multiply(_PERCENTILES, (len(values) - 1) / 100)  # sorting is several times quicker than np.percentile
    levels = np.interp(ranks, np.arange(len(values)), np.sort(values)) if values.size else np.zeros(1)
    return levels if levels[-1] > levels[0] else None


def regions_of(block: np.ndarray) -> np.ndarray:
    """The median and the upper percentile of each small square."""
    planes = block.reshape(len(block), -1, *block.shape[-2:])[:, ::8, ::4, ::4]
    (channels, _, height, width), edge = planes.shape, _REGION // 4
    rows, columns = min(edge, height), min(edge, width)
    planes = planes[..., : height // rows * rows, : width // columns * columns]
    squares = planes.reshape(channels, -1, rows, width // columns, columns).transpose(1, 3, 0, 2, 4)
    ranked = np.sort(squares.reshape(-1, channels * rows * columns), axis=1)
    pairs = ranked[:, [ranked.shape[1] * int(_PERCENTILES[at]) // 100 for at in (_MEDIAN, _UPPER)]].astype(float)
    return pairs[np.isfinite(pairs).all(axis=1)]


class Landmark(NamedTuple):
    """Recognises a training image by a digest of a few painted pixels."""

    grid: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]
    digest: str

    @classmethod
    def of(cls, image: Image, box: Box, level: int) -> Self:
        digest = blake2b(image.read(box, level).astype(float).tobytes(), digest_size=16).hexdigest()
        return cls(image.grid(level), tuple((span.start, span.stop) for span in box), digest)

    def is_on(self, image: Image, level: int) -> bool:
        box = tuple(slice(*span) for span in self.spans)
        return self.grid == image.grid(level) and self == self.of(image, box, level)


@dataclass(frozen=True)
class Exposure:
    """frames: the `levels_of` each painted frame. regions: a sample of what `regions_of` found in them."""

    frames: tuple[tuple[float, ...], ...] = ()
    regions: tuple[tuple[float, float], ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_range("The tolerance of gain", self.tolerance, 1.01, 100.0)
        if any(len(frame) != len(_PERCENTILES) or frame[_HIGH] <= frame[_LOW] for frame in self.frames):
            raise ValueError("the grey levels do not rise")

    @classmethod
    def of(cls, frames: np.ndarray, regions: np.ndarray, landmarks: Sequence[Landmark], tolerance: float) -> Self:
        spread = _spread(regions, _MOST_REGIONS).tolist()
        return cls(tuple(map(tuple, frames.tolist())), tuple(map(tuple, spread)), tuple(landmarks), tolerance)

    def is_near(self, seen: np.ndarray) -> bool:
        """Within the tolerance of some painted frame."""
        known, most = self._frames, log(self.tolerance)
        gain, contrast = np.log(_top(seen) / _top(known)), np.log(_span(seen) / _span(known))
        shift = (seen[_MEDIAN] - known[_MEDIAN]) / _span(known)
        return bool(np.any((abs(gain) < most) & (abs(contrast) < 2 * most) & (abs(shift) < 3 * most)))

    def is_part(self, seen: np.ndarray, blocks: Sequence[np.ndarray]) -> bool:
        """These pixels only lack some of what the training images hold, as an empty frame lacks objects."""
        if not (self.frames and self.regions):
            return False
        frames, known = self._frames, np.array(self.regions)
        # Between crowded objects there is no empty square, but a quarter of the pixels are about equally dark.
        ground, near = frames[_QUARTILE], 2 * _SLACK * _span(frames)
        if np.any((ground - frames[_LOW] < near) & np.all(abs(seen[:, None] - ground) < near, axis=0)):
            return True
        found, span = _spread(np.concatenate([regions_of(block) for block in blocks]), 64), np.ptp(frames)
        slack = _SLACK * span + log(self.tolerance) / 4 * np.minimum(abs(known), 2 * span)
        shares = np.all(abs(known - found[:, None]) <= slack, axis=2).mean(axis=1)
        return bool(len(found) and np.mean(shares > 0) >= _NEARLY_ALL and np.median(shares) >= _COMMON)

    def is_rescaled(self, seen: np.ndarray) -> bool:
        """A painted frame's histogram, stretched or shrunk about its dark end or a level below."""
        known = self._frames
        alike = np.abs(_shape(known).T - _shape(seen)).max(axis=1) < _SAME_SHAPE
        outwards = np.sign(_span(seen) - _span(known)) * (seen[_LOW] - known[_LOW]) > -_SLACK * _span(known)
        return bool(np.any(alike & outwards))

    def has_bright_specks(self, seen: np.ndarray) -> bool:
        """Brighter at the top, but not in the bulk."""
        known = self._frames
        alike = np.all(abs(seen[_BULK, None] - known[_BULK]) < log(self.tolerance) / 2 * _span(known), axis=0)
        return bool(np.any(alike & (_top(seen) > _top(known))))

    def correction(self, seen: np.ndarray) -> tuple[float, float]:
        """The factor and the addend that bring a frame to the most similar painted one."""
        known = self._frames[:, np.abs(np.log(_span(seen) / _span(self._frames))).argmin()]
        factor = _span(known) / _span(seen)
        return float(factor), float(known[_LOW] - factor * seen[_LOW])

    @cached_property
    def _frames(self) -> np.ndarray:
        return np.reshape(self.frames, (-1, len(_PERCENTILES))).T


def _spread(regions: np.ndarray, count: int) -> np.ndarray:
    ranked = regions[np.argsort(regions[:, 0], kind="stable")]
    return ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), count)).astype(int)]


def median(levels: np.ndarray) -> float:
    return float(levels[_MEDIAN])


def _top(levels: np.ndarray) -> np.ndarray:
    return np.abs(levels).max(axis=0)


def _span(levels: np.ndarray) -> np.ndarray:
    return levels[_HIGH] - levels[_LOW]


def _shape(levels: np.ndarray) -> np.ndarray:
    return (levels - levels[_LOW]) / _span(levels)
