"""What a model knows about grey levels. It is learnt once, and never taken from the tile at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ..data.missing import filled
from ..errors import InputError
from ..kernels.arithmetic import f32, mix
from ..kernels.buffers import empty
from .planes import Feature

_LIMIT = 1e9  # keeps squares of outlandish values finite
# Weights that are powers of two leave the opponent channels of a grey picture exactly 0.
_OPPONENTS = np.array([[1 / 3, 0.5, 0.25], [1 / 3, 0, -0.5], [1 / 3, -0.5, 0.25]])


@dataclass(frozen=True)
class IntensityRange:
    """The values that some blocks of an image hold, over all channels."""

    dtype: str
    low: float
    high: float
    dimmest: float  # the top of the darkest patch

    @classmethod
    def of(cls, blocks: Sequence[np.ndarray]) -> Self:
        thinned = [_thinned(block, 3000) for block in blocks]
        tops = np.concatenate([_patch_tops(block).ravel() for block in thinned])
        values = np.concatenate([block.ravel() for block in thinned])
        return cls(blocks[0].dtype.name, *_range(values), float(min(tops[np.isfinite(tops)], default=0)))

    @property
    def top(self) -> float:
        return max(abs(self.low), abs(self.high))

    def admit(self, other: Self) -> bool:
        """Could these be the same scale? Dim and blank images are ordinary; 16 bits after 8 are not."""
        if other.low == other.high:
            return True
        return not (self._far_darker(other) or self._far_brighter(other) or self._far_shifted(other))

    def _most_gain(self, other: Self) -> float:
        """Another type of pixel hints at another scale, so less evidence is needed then."""
        return 6 if other.dtype == self.dtype else 2.5

    def _far_darker(self, other: Self) -> bool:
        like_our_background = other.dtype == self.dtype and other.top >= self.dimmest / 3
        return other.top < self.top / self._most_gain(other) and not like_our_background

    def _far_brighter(self, other: Self) -> bool:
        return other.top > self._most_gain(other) * self.top

    def _far_shifted(self, other: Self) -> bool:
        span = self.high - self.low
        gain_allowance = 0.5 * min(self.top, 4 * span)
        return other.low > self.high + 2 * span + gain_allowance or other.high < self.low - 6 * span


class IntensityRule(NamedTuple):
    stretch: bool = True  # the range to 255 levels
    centre: bool = True
    mix: bool = True  # the channels


@dataclass(frozen=True)
class Intensity:
    """(pixels - offset) * gain for each channel, and then a mixing of the channels.

    mixing: "colour" gives luminance and two opponent channels; "mean" puts the channels' mean before them.
    """

    offset: tuple[float, ...]
    gain: tuple[float, ...]
    mixing: Literal["none", "colour", "mean"]
    names: tuple[str, ...]
    levels: IntensityRange

    def __post_init__(self) -> None:
        if not len(self.offset) == len(self.gain) == len(self.names) > 0 or (
            self.mixing == "colour" and len(self.gain) != 3
        ):
            raise InputError("The intensity settings do not fit the number of channels.")

    @classmethod
    def fit(cls, blocks: Sequence[np.ndarray], names: Sequence[str], colour: bool, rule: IntensityRule) -> Self:
        stretch, centre, mixed = rule
        pixels = np.concatenate([_thinned(block, 20_000).reshape(len(block), -1) for block in blocks], axis=1)
        pixels = pixels[:, np.isfinite(pixels).all(axis=0)]
        if not pixels.size:
            raise InputError("The image holds only NaN or infinite values there.")
        groups = [pixels] * len(pixels) if colour else list(pixels)
        ranges = [_range(group) for group in groups]
        gain = tuple(255 / (high - low) if stretch and high > low else 1.0 for low, high in ranges)
        offset = tuple(float(np.clip(g, *r).mean()) if centre else 0.0 for g, r in zip(groups, ranges, strict=True))
        mixing: Literal["none", "colour", "mean"] = "none" if len(pixels) == 1 or not mixed else "mean"
        return cls(offset, gain, "colour" if colour and mixed else mixing, tuple(names), IntensityRange.of(blocks))

    def rescaled(self, factor: float) -> Self:
        """For an image whose values are `factor` times those of the training image."""
        return replace(self, offset=tuple(o * factor for o in self.offset), gain=tuple(g / factor for g in self.gain))

    @property
    def channels(self) -> tuple[Feature, ...]:
        names = {"none": self.names, "colour": ("luminance", "red-blue", "magenta-green"), "mean": ("all", *self.names)}
        return tuple(Feature(name, index) for index, name in enumerate(names[self.mixing]))

    @cached_property
    def black(self) -> np.ndarray:
        """What each plane holds where there is no light: at 0, or at the lowest value if that is negative."""
        return self(np.full((len(self.gain), 1, 1, 1), min(self.levels.low, 0.0)))[0].ravel().astype(float)

    def __call__(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """(C, Z, Y, X) pixels -> float32 planes, and where the pixels are not finite, if anywhere."""
        exact = f32 if np.can_cast(block.dtype, f32) else np.float64
        planes, missing = empty(block.shape), None
        with np.errstate(over="ignore", invalid="ignore"):
            for pixels, offset, gain, plane in zip(block, self.offset, self.gain, planes, strict=True):
                shifted = np.subtract(pixels, exact(offset), dtype=exact, out=plane if exact is f32 else None)
                np.multiply(shifted, exact(gain), out=plane, casting="same_kind")
        if block.dtype.kind == "f" and not -_LIMIT <= planes.min() <= planes.max() <= _LIMIT:
            missing = ~np.isfinite(block).all(axis=0)
            planes = filled(np.clip(planes, -_LIMIT, _LIMIT), missing)
        if self.mixing == "colour":
            mix(_OPPONENTS, [planes], out=planes)
        elif self.mixing == "mean":
            planes = np.concatenate([mix(np.full((len(planes), 1), 1 / len(planes)), [planes]), planes])
        return planes, missing


def _thinned(block: np.ndarray, count: int) -> np.ndarray:
    step = int(np.sqrt(block[0].size / count)) | 1
    return block[..., ::step, ::step].astype(float)


def _patch_tops(block: np.ndarray) -> np.ndarray:
    tops = np.abs(block).reshape(-1, *block.shape[-2:]).max(axis=0)
    for axis in (0, 1):
        tops = np.maximum.reduceat(tops, np.arange(0, tops.shape[axis], 6), axis)
    return tops


def _range(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 0.0
    low, high = np.percentile(values, [0.5, 99.5])
    return (float(low), float(high)) if high > low else (float(values.min()), float(values.max()))
