"""What a model knows about grey levels. It is learnt once, and never taken from the tile at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ..data.padding import padding_of, thinned
from ..errors import InputError
from ..kernels.arithmetic import f32, mix
from ..kernels.buffers import empty
from ..kernels.compiler import kernel
from .planes import Feature

_MARGIN, _FENCE = 0.5, 3.0  # in ranges: how far beyond the usual values pixels count, and beyond the painted ones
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
    def of(cls, blocks: Sequence[np.ndarray], values: np.ndarray | None = None) -> Self:
        tops = np.concatenate([_patch_tops(thinned(block, 3000)).ravel() for block in blocks])
        values = _sample(blocks, 3000) if values is None else values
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

    limits: for each channel, the values beyond which pixels are outliers and are clipped.
    mixing: "colour" gives luminance and two opponent channels; "mean" puts the channels' mean before them.
    zero_runs_are_no_data: no painted class is nearly black, so a long run of 0 was never scanned.
    """

    offset: tuple[float, ...]
    gain: tuple[float, ...]
    mixing: Literal["none", "colour", "mean"]
    names: tuple[str, ...]
    levels: IntensityRange
    limits: tuple[tuple[float, float], ...] = ()
    zero_runs_are_no_data: bool = False

    def __post_init__(self) -> None:
        counts = {len(self.offset), len(self.gain), len(self.names), len(self.limits or self.gain)}
        if len(counts) > 1 or not self.gain or (self.mixing == "colour" and len(self.gain) != 3):
            raise InputError("The intensity settings do not fit the number of channels.")

    @classmethod
    def fit(
        cls,
        blocks: Sequence[np.ndarray],
        names: Sequence[str],
        colour: bool,
        rule: IntensityRule,
        painted: np.ndarray | None = None,
    ) -> Self:
        """`painted` is each channel's lowest and highest painted value. It tells outliers from rare objects."""
        stretch, centre, mixed = rule
        pixels = _sample(blocks, 20_000)
        if not pixels.size:
            raise InputError("The image holds only NaN or infinite values there.")
        groups = [pixels] if colour else list(pixels)
        if painted is not None:
            painted = np.array([[painted.min(), painted.max()]]) if colour else painted
            groups = list(map(_near, groups, painted))
        ranges, copies = [_range(group) for group in groups], len(pixels) // len(groups)
        gain = tuple(255 / (high - low) if stretch and high > low else 1.0 for low, high in ranges)
        offset = tuple(float(np.clip(g, *r).mean()) if centre else 0.0 for g, r in zip(groups, ranges, strict=True))
        limits = () if painted is None else tuple(map(_limits, ranges, painted))
        mixing: Literal["none", "colour", "mean"] = "none" if len(pixels) == 1 or not mixed else "mean"
        levels = IntensityRange.of(blocks, np.concatenate([group.ravel()[:: len(groups)] for group in groups]))
        mixing = "colour" if colour and mixed else mixing
        return cls(offset * copies, gain * copies, mixing, tuple(names), levels, limits * copies)

    def rescaled(self, factor: float) -> Self:
        """For an image whose values are `factor` times those of the training image."""
        offset, gain = tuple(o * factor for o in self.offset), tuple(g / factor for g in self.gain)
        return replace(self, offset=offset, gain=gain, limits=tuple((a * factor, b * factor) for a, b in self.limits))

    @property
    def channels(self) -> tuple[Feature, ...]:
        own = self.names if len(self.names) > 1 else ("",)
        names = {"none": own, "colour": ("luminance", "red-blue", "magenta-green"), "mean": ("all", *self.names)}
        return tuple(Feature(name, index) for index, name in enumerate(names[self.mixing]))

    @cached_property
    def black(self) -> np.ndarray:
        """What each plane holds where there is no light: at 0, or at the lowest value if that is negative."""
        darkness = np.full((len(self.gain), 1, 1, 1), min(self.levels.low, 0.0))
        return replace(self, limits=())(darkness).ravel().astype(float)

    @cached_property
    def zero_is_no_data(self) -> bool:
        """Far below anything that the detector recorded, any 0 is padding or a dead pixel."""
        return any(low > (high - low) / 4 for low, high in self.limits)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """From finite (C, Z, Y, X) pixels to float32 planes."""
        exact = f32 if np.can_cast(block.dtype, f32) else np.float64
        planes = empty(block.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            for pixels, offset, gain, plane in zip(block, self.offset, self.gain, planes, strict=True):
                shifted = np.subtract(pixels, exact(offset), dtype=exact, out=plane if exact is f32 else None)
                np.multiply(shifted, exact(gain), out=plane, casting="same_kind")
        for plane, limits, offset, gain in zip(planes, self.limits, self.offset, self.gain, strict=False):
            _clip(plane, *(f32((limit - offset) * gain) for limit in limits))
        if block.dtype.kind == "f" and not self.limits:
            np.clip(planes, -_LIMIT, _LIMIT, out=planes)
        if self.mixing == "colour":
            mix(_OPPONENTS, [planes], out=planes)
        elif self.mixing == "mean":
            planes = np.concatenate([mix(np.full((len(planes), 1), 1 / len(planes)), [planes]), planes])
        return planes


def _clip(plane: np.ndarray, low: np.float32, high: np.float32) -> None:
    """A lone value beyond a limit is a hot or dead pixel, and goes no further than its neighbours do."""
    if plane.max() > high:
        _clip_peaks(plane, high)
    if plane.min() < low:
        np.negative(plane, out=plane)
        _clip_peaks(plane, -low)
        np.negative(plane, out=plane)


@kernel
def _clip_peaks(planes: np.ndarray, limit: np.float32) -> None:
    for plane in planes:
        before, (height, width) = plane.copy(), plane.shape
        for y in range(height):
            for x in range(width):
                if before[y, x] > limit:
                    highest = f32(-_LIMIT) if plane.size > 1 else limit
                    for row in range(max(y - 1, 0), min(y + 2, height)):
                        for column in range(max(x - 1, 0), min(x + 2, width)):
                            if row != y or column != x:
                                highest = max(highest, before[row, column])
                    plane[y, x] = min(highest, limit)


def _sample(blocks: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Channels x finite pixels, less any padding that lies far from the rest."""
    parts = [thinned(block, count) for block in blocks]
    pixels = np.hstack([part.reshape(len(part), -1) for part in parts])
    padding, kept = np.concatenate([padding_of(part)[0].ravel() for part in parts]), np.isfinite(pixels).all(axis=0)
    if padding.any():
        low, high = _range(pixels[:, ~padding])
        if high > low:
            kept &= ~padding | (abs(pixels[0] - (low + high) / 2) < 1.5 * (high - low))
    return pixels[:, kept]


def _near(values: np.ndarray, painted: np.ndarray) -> np.ndarray:
    """Less those far beyond the paint. The fence moves in large steps, since features are cached by the result."""
    low, high = painted
    step = 2 ** np.ceil(np.log2(high - low)) if high > low else np.inf
    if step == np.inf:
        return values
    inside = (values >= (low // step - _FENCE) * step) & (values <= (high // step + 1 + _FENCE) * step)
    return values[inside] if inside.any() else values


def _limits(usual: tuple[float, float], painted: np.ndarray) -> tuple[float, float]:
    (low, high), margin = usual, _MARGIN * ((usual[1] - usual[0]) or float(np.ptp(painted)) or 1.0)
    below, above = 2 ** np.ceil(np.log2(np.maximum([low - painted[0], painted[1] - high], 0) / margin + 0.5).clip(0))
    return float(low - below * margin), float(high + above * margin)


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
