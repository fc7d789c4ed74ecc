"""What was never scanned, or is masked, has no say in the features beside it."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ..data.boxes import grown, relative, shape_of
from ..data.image import Box, Image
from ..data.missing import in_long_runs, may_have_run_of_zeros, mirror_into
from ..data.resampling import ResampledImage
from . import channels
from .intensity import Intensity

_MIRRORED = 32  # working pixels; no class changes with what lies deeper in a gap
_SHORTEST_RUN = 65  # pixels of 0 in a line; a shorter run is a dark speck
_STUMP = 3


@dataclass(frozen=True, eq=False)
class Gaps:
    """Those of one image. Boxes are in the pixels of the view's level, and `pixels` are the model's channels there."""

    intensity: Intensity
    view: ResampledImage
    mask: Image | None = None

    def read(self, box: Box) -> np.ndarray:
        return channels.picked(self.intensity.names, self.view.image, self.view.image.read(box, self.view.level))

    def missing(self, box: Box, pixels: np.ndarray) -> np.ndarray | None:
        """Which of the pixels hold no data, if any."""
        found = []
        if pixels.dtype.kind == "f" and not (np.isfinite(pixels.min()) and np.isfinite(pixels.max())):
            found.append(~np.isfinite(pixels).all(axis=0))
        if self.intensity.zero_is_no_data and not pixels[0].all():
            found.append(np.all(pixels == 0, axis=0))
        elif self.intensity.zero_runs_are_no_data and may_have_run_of_zeros(pixels[0], _SHORTEST_RUN):
            found.append(in_long_runs(np.all(pixels == 0, axis=0), _SHORTEST_RUN))
        if self.mask is not None:
            found.append(self._masked(self.mask, box))
        missing = np.logical_or.reduce(found)
        return missing if missing.any() else None

    def filled(self, box: Box, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels with their gaps filled, and where those are. It is the same in whatever box they are asked for."""
        if self.missing(box, pixels) is None and not self._may_cut_a_run(pixels):
            return pixels, None
        depth = ceil(_MIRRORED * self.view.ratio[4])
        reach = 2 * depth + _SHORTEST_RUN * self.intensity.zero_runs_are_no_data
        wide = grown(box, (0, 0, 0, reach, reach), self.view.image.grid(self.view.level))
        around = np.array(pixels if wide == box else self.read(wide))
        if (missing := self.missing(wide, around)) is None:
            return pixels, None
        around[:, missing] = np.array(self.intensity.offset)[:, None]
        for frame in np.ndindex(missing.shape[:3]):
            mirror_into(around[:, *frame], missing[frame], depth)
        return around[:, *relative(box, wide)], missing[relative(box, wide)]

    def _may_cut_a_run(self, pixels: np.ndarray) -> bool:
        """Fewer zeros than these, at the very edge of a halo, change nothing."""
        ends = (slice(None, _STUMP), slice(-_STUMP, None))
        stumps = [lines[..., end] for lines in (pixels, pixels.swapaxes(-1, -2)) for end in ends]
        return self.intensity.zero_runs_are_no_data and not all(stump.any(axis=(0, -1)).all() for stump in stumps)

    def _masked(self, mask: Image, box: Box) -> np.ndarray:
        """The mask has the image's full resolution, and perhaps one plane for all."""
        along = zip(box, self.view.factor, mask.grid(), strict=True)
        under = [np.minimum((np.arange(s.start, s.stop) + 0.5) * k, n - 1).astype(int) for s, k, n in along]
        masked = mask.read(tuple(slice(int(index[0]), int(index[-1]) + 1) for index in under))[0] == 0
        for axis, index in enumerate(under):
            if masked.shape[axis] != shape_of(box)[axis] or self.view.factor[axis] != 1:
                masked = masked.take(index - index[0], axis)
        return masked
