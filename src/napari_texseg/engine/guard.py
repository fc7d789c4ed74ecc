"""Brings frames to a model's grey levels, and keeps a job from labelling those on another intensity scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..data.boxes import common, frame_of, frames_in, relative, sample_boxes, whole
from ..data.image import Box
from ..data.resampling import ResampledImage
from ..errors import InputError
from ..features import channels
from ..features.exposure import Levels, Stretch, in_words, levels_of
from ..features.extractor import Extractor
from ..features.gaps import Gaps
from ..features.intensity import IntensityRange
from . import trial
from .verdicts import Frame, Verdicts

Gain = float | Literal["auto"] | None
_MOST_COLOUR_IN_FRAMES, _MOST_COLOUR_IN_TILES = 0.1, 0.6
_NOTICEABLE = (0.2, 1.0), (0.035, 0.27)  # a model's leeway, and the change of levels that it needs no help with


class ScaleError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Guard:
    """A frame is judged as a whole, from a few small blocks, so neither the tile at hand nor the storage has a say.

    One whose levels differ from every painted frame's is tried both as it is and stretched to the nearest of those.
    It is stretched if it then looks more like what the model has learnt. A frame of one class is not, since it
    cannot show its gain. Nor is any without a `judge`.
    """

    extractor: Extractor
    gaps: Gaps
    gain: Gain
    judge: trial.Judge | None
    verdicts: Verdicts

    def check(self) -> None:
        """Fail before the work starts, if the first or the last frame would."""
        grid = self._view.image.grid(self._view.level)
        for corner in ([0] * len(grid), [n - 1 for n in grid]):
            self._decide([frame_of(self._view.image, corner, self._view.level)], self._read)

    def stretches(self, within: Box) -> dict[Frame, Stretch]:
        """Of the frames in a box that are not taken as they are."""
        frames = [frame for frame, _ in frames_in(self._view.image, within, self._view.level)]
        for frame in frames:
            self._decide([frame], self._read)
        return {_name(frame): stretch for frame in frames if (stretch := self.verdicts[_name(frame)])}

    def stretch_in_words(self, position: int) -> str:
        """Empty if all frames of a stage position are taken as they are."""
        within = (slice(position, position + 1), *whole(self._view.image.grid(self._view.level)[1:]))
        frames = len(frames_in(self._view.image, within, self._view.level))
        return in_words(list(self.stretches(within).values()), frames)

    def verdicts_in(self, box: Box) -> dict[Frame, Stretch | None]:
        """Those that have been reached."""
        names = (_name(frame) for frame, _ in frames_in(self._view.image, box, self._view.level))
        return {name: self.verdicts[name] for name in names if name in self.verdicts}

    def known_stretches(self) -> list[Stretch]:
        """Of the frames that have been judged so far."""
        return [stretch for stretch in list(self.verdicts.values()) if stretch]

    def __call__(self, box: Box, pixels: np.ndarray, core: Box) -> tuple[np.ndarray, np.ndarray | None]:
        """From what was read of a box to the model's channels, on its grey levels, and with the gaps filled.

        Also gives where the gaps are. Only the `core` of the box must be on the model's scale.
        """

        def read(part: Box) -> np.ndarray:
            return pixels[:, *relative(part, box)] if common(part, box) == part else self._read(part)

        rows, columns = relative(core, box)[3:]
        if self._must_be_grey:
            channels.check_grey([pixels[..., rows, columns]], _MOST_COLOUR_IN_TILES)
        frames = frames_in(self._view.image, box, self._view.level)
        self._decide([frame for frame, _ in frames], read)
        filled, missing = self.gaps.filled(box, self._picked(pixels))
        is_stretched = any(self.verdicts[_name(frame)] for frame, _ in frames)
        result = filled.astype(np.result_type(filled, np.float32)) if is_stretched else filled
        for frame, part in frames:
            if stretch := self.verdicts[_name(frame)]:
                result[:, *part] = stretch(filled[:, *part])
            elif self.gain is None and common(frame, box) != frame and not self._is_painted:
                self._check_part(filled[:, *part][..., rows, columns])
        return result, missing

    def _decide(self, frames: Sequence[Box], read: Callable[[Box], np.ndarray]) -> None:
        doubtful: list[tuple[Box, Levels, Stretch, np.ndarray]] = []
        for frame in (frame for frame in frames if _name(frame) not in self.verdicts):
            sample = self._sample(frame, read)
            seen = levels_of([block for _, block in sample]) if sample else None
            if seen is None:
                self.verdicts[_name(frame)] = None
            elif self.judge and (stretch := self._to_nearest_frame(seen)):
                squares = trial.squares(self.extractor, self.gaps, sample, lambda box: self._picked(read(box)))
                doubtful.append((frame, seen, stretch, squares))
            else:
                self.verdicts[_name(frame)] = self._verdict(frame, seen, None, trial.Finding())
        if doubtful and self.judge:
            *_, stretches, all_squares = zip(*doubtful, strict=True)
            findings = trial.findings(self.extractor, self.judge, all_squares, stretches)
            for (frame, seen, stretch, _), finding in zip(doubtful, findings, strict=True):
                self.verdicts[_name(frame)] = self._verdict(frame, seen, stretch, finding)

    def _sample(self, frame: Box, read: Callable[[Box], np.ndarray]) -> trial.Sample:
        """With NaN in the gaps. It is empty if the frame is to be taken as it is."""
        watches, is_only_frame = self.gain in (None, "auto"), frame == whole(self._view.image.grid(self._view.level))
        if not (watches or self._must_be_grey) or (is_only_frame and self._is_painted):
            return []
        blocks = [(box, read(box)) for box in sample_boxes(frame)]
        if self._must_be_grey:
            channels.check_grey([block for _, block in blocks], _MOST_COLOUR_IN_FRAMES)
        sample = []
        for box, block in blocks if watches else ():
            picked = self._picked(block)
            missing = self.gaps.missing(box, picked)
            if missing is None or not missing.all():
                sample.append((box, picked if missing is None else np.where(missing, np.nan, picked)))
        return sample

    def _to_nearest_frame(self, seen: Levels) -> Stretch | None:
        """None if that would change little."""
        known = self._painted_levels
        changes = [max(abs(seen.low - low), abs(seen.high - high)) / (high - low) for low, high in known]
        if not changes or min(changes) < np.interp(self.extractor.exposure.leeway, *_NOTICEABLE):
            return None
        return Stretch.between(seen, *known[int(np.argmin(changes))])

    def _verdict(self, frame: Box, seen: Levels, stretch: Stretch | None, finding: trial.Finding) -> Stretch | None:
        is_empty_ground = bool(stretch) and not finding.looks_better and self._is_only_darker(seen)
        if self._is_on_scale(seen) or is_empty_ground:
            return stretch if finding.looks_better and finding.is_plausible else None
        if self.gain == "auto" or self._is_painted:
            return stretch
        grid = self._view.image.grid(self._view.level)
        places = zip(("position", "time point", "plane"), frame, grid, strict=False)
        where = ", ".join(f"{name} {span.start}" for name, span, size in places if span != slice(0, size))
        raise self._refusal(f"{where} of this image" if where else "this image", seen)

    def _check_part(self, pixels: np.ndarray) -> None:
        """The sample of a huge frame may have missed a field that was stored on another scale."""
        if (seen := levels_of([pixels])) and not self._is_on_scale(seen):
            raise self._refusal("part of this image", seen)

    def _is_on_scale(self, seen: Levels) -> bool:
        """Hot pixels or bright dirt may fill the upper end, so the lower half alone can vouch for the scale."""
        known = self._scale
        whole_range, lower_half = (
            replace(known, dtype=self._view.image.dtype.name, low=seen.low, high=high)
            for high in (seen.high, seen.median)
        )
        has_bright_top = known.dtype == lower_half.dtype and seen.high > known.high
        return known.admit(whole_range) or (has_bright_top and known.admit(lower_half))

    def _is_only_darker(self, seen: Levels) -> bool:
        known = self._scale
        return known.dtype == self._view.image.dtype.name and seen.low >= 0 and seen.high < known.high

    def _refusal(self, what: str, seen: Levels) -> ScaleError:
        known, top = self._scale, max(abs(seen.low), abs(seen.high))
        return ScaleError(
            f"The model was trained on {known.dtype} values from {known.low:.4g} to {known.high:.4g}, but {what} "
            f"runs from {seen.low:.4g} to {seen.high:.4g} as {self._view.image.dtype}: another intensity scale. Train "
            f"on pixels like these too, or give the factor between the scales as gain (--gain); it looks like "
            f"{top / (known.top or 1):.3g}. A gain of 1 takes the values as they are"
            + (", and auto follows each frame." if self.judge else ".")
        )

    def _read(self, box: Box) -> np.ndarray:
        return self._view.image.read(box, self._view.level)

    def _picked(self, pixels: np.ndarray) -> np.ndarray:
        return channels.picked(self.extractor.intensity.names, self._view.image, pixels)

    @property
    def _view(self) -> ResampledImage:
        return self.gaps.view

    @cached_property
    def _painted_levels(self) -> Sequence[tuple[float, float]]:
        """A model with no record of its frames has the levels of all its training pixels together."""
        levels = self.extractor.intensity.levels
        return self.extractor.exposure.frames or [(levels.low, levels.high)] * (levels.high > levels.low)

    @cached_property
    def _scale(self) -> IntensityRange:
        levels = self.extractor.intensity.levels
        lows, highs = zip((levels.low, levels.high), *self._painted_levels, strict=True)
        return replace(levels, low=min(lows), high=max(highs))

    @cached_property
    def _must_be_grey(self) -> bool:
        return channels.grey_as_colour(self.extractor.intensity.names, self._view.image) and not self._is_painted

    @cached_property
    def _is_painted(self) -> bool:
        return any(mark.is_on(self._view.image, self._view.level) for mark in self.extractor.exposure.landmarks)


def _name(frame: Box) -> Frame:
    return tuple(span.start for span in frame[:3])
