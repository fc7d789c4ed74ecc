"""Keeps a job from labelling pixels that are on another intensity scale than its model's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal, NoReturn

import numpy as np

from ..data.boxes import frame_of, frames_in, relative, sample_boxes, shape_of, whole
from ..data.image import Box
from ..data.resampling import ResampledImage, Surroundings
from ..errors import InputError
from ..features import channels
from ..features.exposure import levels_of, median
from ..features.extractor import Extractor
from ..features.intensity import IntensityRange

Gain = float | Literal["auto"] | None
Correction = tuple[float, float]  # a factor and an addend
_UNCHANGED = (1.0, 0.0)
_NOTICEABLE, _MOST_CHANGE, _LEAST_TOLERANCE_TO_GUESS = 1.2, 8.0, 1.4  # factors of contrast
_LARGEST_SAMPLED_FRAME = 6e6  # pixels
_MOST_COLOUR_IN_FRAMES, _MOST_COLOUR_IN_TILES = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class Guard:
    """A frame is judged as a whole, from a few small blocks, so the verdict does not depend on the tile at hand.

    A frame that is only dimmer or brighter is brought to the model's levels. A huge one is sampled only once a tile
    looks odd, when it is too late to change the other tiles; so there, that takes a gain of "auto".
    """

    extractor: Extractor
    view: ResampledImage
    gain: Gain
    _verdicts: dict[str, Correction] = field(default_factory=dict)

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
        corrected = picked = self._picked(pixels)
        for frame, part in frames_in(self.view.image, around.source, self.view.level) if self._watches else ():
            is_whole = shape_of(part) == shape_of(frame)
            correction = self._verdict(frame, pixels[:, *part] if is_whole else None) if self._corrects else _UNCHANGED
            if correction != _UNCHANGED:
                corrected = picked.astype(np.result_type(picked, np.float32)) if corrected is picked else corrected
                corrected[:, *part] = corrected[:, *part] * correction[0] + correction[1]
            if not (self._own or (is_whole and self._corrects)):
                self._check_tile(frame, corrected[:, *part][..., rows, columns])
        return corrected

    def _check_tile(self, frame: Box, pixels: np.ndarray) -> None:
        seen, exposure = levels_of([pixels]), self.extractor.exposure
        if seen is None or exposure.is_near(seen):
            return
        self._verdict(frame)
        # A tile shows too little to be held to more than the scale, and a bright speck may fill its upper end.
        on_scale = self._is_on_scale(seen[0], seen[-1]) or self._is_on_scale(seen[0], median(seen), darker=False)
        if not (on_scale or exposure.is_part(seen, [pixels])):
            raise self._refusal("part of this image", seen)

    def _verdict(self, frame: Box, pixels: np.ndarray | None = None) -> Correction:
        if (key := repr(frame)) not in self._verdicts:
            image, level = self.view.image, self.view.level
            if self._own and frame == whole(image.grid(level)):
                return _UNCHANGED
            boxes = sample_boxes(frame)
            blocks = [image.read(box, level) if pixels is None else pixels[:, *relative(box, frame)] for box in boxes]
            if self._grey_as_colour and not self._own:
                channels.check_grey(blocks, _MOST_COLOUR_IN_FRAMES)
            self._verdicts[key] = self._judged(frame, list(map(self._picked, blocks))) if self._watches else _UNCHANGED
        return self._verdicts[key]

    def _judged(self, frame: Box, blocks: list[np.ndarray]) -> Correction:
        seen, exposure = levels_of(blocks), self.extractor.exposure
        if seen is None:
            return _UNCHANGED
        on_scale = self._is_on_scale(seen[0], seen[-1])
        if not exposure.frames:
            return _UNCHANGED if on_scale or self._own else self._refuse(frame, seen)
        correction, rescaled, near = exposure.correction(seen), exposure.is_rescaled(seen), exposure.is_near(seen)
        change = max(correction[0], 1 / correction[0])
        if rescaled and change < min(_NOTICEABLE, exposure.tolerance):
            return _UNCHANGED
        if not rescaled and (near or exposure.has_bright_specks(seen) or exposure.is_part(seen, blocks)):
            return _UNCHANGED
        if self.gain == "auto" or (self._own and rescaled):
            return correction
        if self._own or (near and not self._corrects):
            return _UNCHANGED
        # Where brightness tells the classes apart, only the same histogram shows what the gain was.
        safe = rescaled or exposure.tolerance > _LEAST_TOLERANCE_TO_GUESS
        return (
            correction if self._corrects and on_scale and safe and change < _MOST_CHANGE else self._refuse(frame, seen)
        )

    def _refuse(self, frame: Box, seen: np.ndarray) -> NoReturn:
        places = zip(("position", "time point", "plane"), frame, self.view.image.grid(self.view.level), strict=False)
        where = ", ".join(f"{name} {span.start}" for name, span, size in places if span != slice(0, size))
        raise self._refusal(f"{where} of this image" if where else "this image", seen)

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
    def _corrects(self) -> bool:
        image = self.view.image
        small = image.in_memory or prod(shape_of(frame_of(image, (0, 0, 0), self.view.level))) <= _LARGEST_SAMPLED_FRAME
        return small or self.gain == "auto" or self._own

    @cached_property
    def _own(self) -> bool:
        return any(mark.is_on(self.view.image, self.view.level) for mark in self.extractor.exposure.landmarks)
