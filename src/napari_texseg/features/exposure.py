"""How dark and how bright the painted frames were."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from ..data.image import Box, Image
from ..data.padding import without_padding
from ..errors import check_range

TOLERANCE = 1.7  # the gain that a model takes in its stride, unless it relies on brightness
_PERCENTILES = (0.5, 50, 99.5)


class Levels(NamedTuple):
    """Of some pixels, less the darkest and the brightest half percent."""

    low: float
    median: float
    high: float


class Stretch(NamedTuple):
    """New values are `factor` times the old ones, plus `addend`."""

    factor: float
    addend: float

    @classmethod
    def between(cls, seen: Levels, low: float, high: float) -> Self:
        factor = (high - low) / (seen.high - seen.low)
        return cls(factor, low - factor * seen.low)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(pixels.astype(np.result_type(pixels, np.float32)) * self.factor + self.addend)


def in_words(stretches: Sequence[Stretch], frames: int = 1) -> str:
    """Of some of an image's frames; empty if there are none."""
    if len(stretches) < 2:
        text = "".join(f"× {factor:.3g} {'−' if addend < 0 else '+'} {abs(addend):.3g}" for factor, addend in stretches)
    else:
        text = f"× {min(stretches).factor:.3g} to {max(stretches).factor:.3g}"
    return f"{text} in {len(stretches)} of {frames} frames" if text and frames > 1 else text


def levels_of(blocks: Sequence[np.ndarray]) -> Levels | None:
    """None if the pixels are blank."""
    values = np.concatenate([without_padding(block, 20_000 // len(blocks)) for block in blocks])
    if not values.size:
        return None
    ranks = np.multiply(_PERCENTILES, (len(values) - 1) / 100)  # sorting is several times quicker than np.percentile
    levels = Levels(*np.interp(ranks, np.arange(len(values)), np.sort(values)).tolist())
    return levels if levels.high > levels.low else None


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
    """frames: the low and the high level of each painted frame."""

    frames: tuple[tuple[float, float], ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_range("The tolerance of gain", self.tolerance, 1.01, 100.0)
        if any(high <= low for low, high in self.frames):
            raise ValueError("the grey levels do not rise")

    @property
    def leeway(self) -> float:
        """From 0, for a model that tolerates no gain, to 1 for one that does not rely on brightness."""
        return min((self.tolerance - 1) / (TOLERANCE - 1), 1)
