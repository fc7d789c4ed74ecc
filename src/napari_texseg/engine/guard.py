"""Keeps a job from labelling pixels that are on another intensity scale than its model's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..data.boxes import frame_of, frames_in, relative, sample_pixels, whole
from ..data.image import Box
from ..data.resampling import ResampledImage, Surroundings
from ..errors import InputError
from ..features import channels
from ..features.exposure import levels_of, median
from ..features.extractor import Extractor
from ..features.intensity import IntensityRange

Gain = float | Literal["auto"] | None
_UNCHANGED = (1.0, 0.0)
_FADED = 1.2  # a frame of a training series is brought back once its contrast is this far off
_MOST_COLOUR_IN_FRAMES, _MOST_COLOUR_IN_TILES = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class Guard:
    """A frame is judged as a whole, from a few small blocks, so the verdict does not depend on the tile at hand."""

    extractor: Extractor
    view: ResampledImage
    gain: Gain
    _verdicts: dict[str, tuple[float, float]] = field(default_factory=dict)

    def check(self) -> None:
        """Fail before the work starts, if the first or the last frame would."""
        grid = self.view.image.grid(self.view.level)
        for corner in ([0] * len(grid), [n - 1 for n in grid]) if self._watches or self._grey_as_colour else ():
            self._verdict(frame_of(self.view.image, corner, self.view.level))

    def __call__(self, box: Box, around: Surroundings, pixels: np.ndarray) -> np.ndarray:
        """The model's channels of what was read around a box, on the model's scale."""
        rows, columns = relative(self.view.around(box).source, around.source)[3:]
        if self._grey_as_colour and not self._own:
            channels.check_grey([pixels[..., rows, columns]], _MOST_COLOUR_IN_TILES)
        pixels = self._picked(pixels)
        corrected = pixels
        for frame, part in frames_in(self.view.image, around.source, self.view.level) if self._watches else ():
            factor, addend = self._correction(frame, pixels[:, *part][..., rows, columns])
            if (factor, addend) != _UNCHANGED:
                corrected = pixels.astype(np.result_type(pixels, np.float32)) if corrected is pixels else corrected
                corrected[:, *part] = corrected[:, *part] * factor + addend
        return corrected

    def _correction(self, frame: Box, pixels: np.ndarray) -> tuple[float, float]:
        if self.gain == "auto" or self._own:
            return self._verdict(frame)
        seen = levels_of([pixels])
        if seen is None or self.extractor.exposure.is_near(seen):
            return _UNCHANGED
        self._verdict(frame)
        # A tile shows too little to be held to more than the scale, and a bright speck may fill its upper end.
        on_scale = self._is_on_scale(seen[0], seen[-1]) or self._is_on_scale(seen[0], median(seen), darker=False)
        if not (on_scale or self.extractor.exposure.share_like(seen)):
            raise self._refusal("part of this image", seen)
        return _UNCHANGED

    def _verdict(self, frame: Box) -> tuple[float, float]:
        if (key := repr(frame)) not in self._verdicts:
            alone = frame == whole(self.view.image.grid(self.view.level))
            self._verdicts[key] = _UNCHANGED if alone and self._own else self._judged(frame, alone)
        return self._verdicts[key]

    def _judged(self, frame: Box, alone: bool) -> tuple[float, float]:
        blocks, exposure = sample_pixels(self.view.image, frame, self.view.level), self.extractor.exposure
        if self._grey_as_colour and not self._own:
            channels.check_grey(blocks, _MOST_COLOUR_IN_FRAMES)
        seen = levels_of([self._picked(block) for block in blocks]) if self._watches else None
        if seen is None:
            return _UNCHANGED
        if self.gain == "auto":
            return _UNCHANGED if exposure.is_part(seen) else exposure.correction(seen)
        if self._own:
            factor, addend = exposure.correction(seen) if exposure.is_rescaled(seen) else _UNCHANGED
            return _UNCHANGED if 1 / _FADED < factor < _FADED else (factor, addend)
        if not (exposure.admits(seen) if exposure.frames else self._is_on_scale(seen[0], seen[-1])):
            places = zip(("position", "time point", "plane"), frame, self.view.image.grid(), strict=False)
            where = ", ".join(f"{name} {span.start}" for name, span, size in places if span != slice(0, size))
            raise self._refusal("this image" if alone else f"{where} of this image", seen)
        return _UNCHANGED

    def _is_on_scale(self, low: float, high: float, darker: bool = True) -> bool:
        known = self.extractor.intensity.levels
        seen = replace(known, dtype=self.view.image.dtype.name, low=low, high=high)
        return known.admit(seen) and (darker or seen.top >= known.dimmest)

    def _refusal(self, what: str, seen: np.ndarray) -> InputError:
        known, frames = self.extractor.intensity.levels, self.extractor.exposure.frames
        if frames:
            known = IntensityRange(known.dtype, min(map(min, frames)), max(map(max, frames)), known.dimmest)
        return InputError(
            f"The model was trained on {known.dtype} values from {known.low:.4g} to {known.high:.4g}, but {what} "
            f"runs from {seen[0]:.4g} to {seen[-1]:.4g} as {self.view.image.dtype}: another intensity scale. Train on "
            f"pixels like these too, or give the factor between the scales as gain (--gain); it looks like "
            f"{np.abs(seen).max() / (known.top or 1):.3g}. A gain of 1 takes the values as they are"
            + (", and auto follows each frame." if frames else ".")
        )

    def _picked(self, pixels: np.ndarray) -> np.ndarray:
        return channels.picked(self.extractor.intensity.names, self.view.image, pixels)

    @property
    def _watches(self) -> bool:
        return self.gain in (None, "auto")

    @cached_property
    def _grey_as_colour(self) -> bool:
        return channels.grey_as_colour(self.extractor.intensity.names, self.view.image)

    @cached_property
    def _own(self) -> bool:
        return any(mark.is_on(self.view.image, self.view.level) for mark in self.extractor.exposure.landmarks)
