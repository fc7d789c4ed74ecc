"""What a model takes from its training images: channels, pixel size, grey levels and exposure."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..data.boxes import frame_of, sample_pixels
from ..data.classes import checked_ids
from ..data.image import Box, Image
from ..engine.paint import PaintedWindow, steady_sample
from ..errors import InputError
from ..features import channels
from ..features.exposure import TOLERANCE, Exposure, Landmark, Levels, levels_of
from ..features.extractor import Extractor
from ..features.intensity import IntensityRange
from .cache import ByteCache

_INTENSITY_WINDOWS = 12  # how many painted windows set the grey levels
_MOST_FRAMES, _LANDMARK_EDGE = 32, 96
_MISSED = 1.4  # times the top of the frames
_MOST_COLOUR, _MOST_ANNOTATION = (
    0.01,
    0.1,
)  # of a picture that is stored as colour, for it to be grey or to pass as grey
_PERCENTILES = (2, 16, 50, 84, 98)
_NEARLY_BLACK, _NOISE_TO_BLACK = 0.25, 8.0  # of the training range; standard deviations within the class
_STRICTEST = 1.15  # the tolerance of gain, where brightness alone tells the classes apart


def reference_image(images: Sequence[Image]) -> Image:
    """Stands for all, in whatever order: it has the channels that they share, and their middle pixel size."""

    def rank(image: Image) -> tuple[object, ...]:
        names = channels.channel_names(image)
        return image.channels, not channels.is_named(names), not image.colour, image.grid()[2] > 1, names

    chosen = min(images, key=rank)
    calibrated = sorted(
        (image.spacing[::-1] for image in images if image.spacing[2]), key=lambda s: [n or 0 for n in s]
    )
    if not calibrated:
        return chosen
    by_role = dict(zip("XYZ", calibrated[len(calibrated) // 2], strict=True))
    sizes = {axis: size for axis, role in zip(chosen.axes, chosen.roles, strict=True) if (size := by_role.get(role))}
    return replace(chosen, pixel_size=sizes)


def telling_windows(windows: Sequence[PaintedWindow], count: int) -> list[PaintedWindow]:
    """A steady sample, and one more for each class that it misses."""
    order = [windows[n] for n in steady_sample(windows, len(windows))]
    chosen = order[:count]
    ids = {i for window in chosen for i in window.ids}
    for window in order[count:]:
        if not ids >= set(window.ids):
            chosen.append(window)
            ids |= set(window.ids)
    return chosen


def fitted_extractor(
    geometry: Extractor, image: Image, windows: Sequence[PaintedWindow], volumetric: bool | None
) -> Extractor:
    chosen = telling_windows(windows, _INTENSITY_WINDOWS)
    blocks = [geometry.read(window.view.around(window.box)) for window in chosen]
    _check_same_scale(blocks)
    for window in chosen:
        if channels.grey_as_colour(geometry.intensity.names, window.view.image):
            channels.check_grey([window.view.around(window.box).read()], _MOST_ANNOTATION)
    painted = np.stack([each for window, block in zip(chosen, blocks, strict=True) for each in _painted(window, block)])
    if image.colour and channels.coloured_share(blocks) < _MOST_COLOUR:
        blocks, painted = [block[1:2] for block in blocks], painted[:, 1:2]
        image = Image((np.zeros(np.minimum(image.grid()[2:], 64), image.dtype),), "ZYX", _by_role(image))
    ends = np.column_stack([np.fmin.reduce(painted[..., 0]), np.fmax.reduce(painted[..., -1])])
    fitted = Extractor.fit(geometry.features, image, blocks, geometry.downsample, volumetric, np.nan_to_num(ends))
    no_data = not _any_is_nearly_black(painted, fitted.intensity.levels)
    return replace(fitted, intensity=replace(fitted.intensity, zero_runs_are_no_data=no_data))


def _any_is_nearly_black(painted: np.ndarray, levels: IntensityRange) -> bool:
    """Whether a class could read 0 in every channel of a darker image. A camera's offset rules that out."""
    _, lower, middle, upper, _ = np.moveaxis(painted, -1, 0)
    near = np.minimum(_NEARLY_BLACK * (levels.high - levels.low), _NOISE_TO_BLACK * (upper - lower) / 2)
    return bool(np.any(np.all(np.abs(middle) <= near, axis=1)))


def _by_role(image: Image) -> dict[str, float]:
    return {axis: size for axis, size in zip("ZYX", image.spacing, strict=True) if size}


def _painted(window: PaintedWindow, block: np.ndarray) -> list[np.ndarray]:
    """For each class, channels x percentiles of the pixels under its paint."""
    labels, source = checked_ids(window.labels.read(window.painted))[0], window.view.around(window.box).source
    ends = []
    for own in window.ids:
        where = np.flatnonzero(labels == own)
        along = zip(
            np.unravel_index(where[:: len(where) // 2000 | 1], labels.shape),
            window.painted,
            source,
            window.view.factor,
            strict=True,
        )
        index = [np.clip((i + span.start) // k, s.start, s.stop - 1).astype(int) - s.start for i, span, s, k in along]
        values = block[:, *index].astype(float)
        values = values[:, np.isfinite(values).all(axis=0)]
        ends.append(np.percentile(values, _PERCENTILES, axis=1).T if values.size else np.full((len(block), 5), np.nan))
    return ends


def _check_same_scale(blocks: Sequence[np.ndarray]) -> None:
    """Images of one type may differ as they like: that can be what sets their classes apart."""
    types = {block.dtype.name for block in blocks}
    levels = [
        IntensityRange.of([b for b in blocks if b.dtype.name == name]) for name in sorted(types) if len(types) > 1
    ]
    for first, second in combinations(levels, 2):
        if not first.admit(second):
            raise InputError(
                f"The training images have different intensity scales: {first.dtype} up to {first.high:.4g} and "
                f"{second.dtype} up to {second.high:.4g}. Convert them to one scale."
            )


class _Seen(NamedTuple):
    levels: Levels | None
    nbytes: int = 256


def exposure_of(
    extractor: Extractor, windows: Sequence[PaintedWindow], brightness: float, cache: ByteCache
) -> Exposure:
    """`brightness` is how much the model relies on it, from 0 to 1."""
    names = extractor.intensity.names

    def look(window: PaintedWindow, box: Box) -> _Seen:
        image, level = window.view.image, window.view.level

        def compute() -> _Seen:
            blocks = [channels.picked(names, image, block) for block in sample_pixels(image, box, level)]
            return _Seen(levels_of(blocks))

        return cache.get((names, image, level, repr(box)), compute)

    def frame(window: PaintedWindow) -> Box:
        return frame_of(window.view.image, [span.start for span in source(window, window.painted)], window.view.level)

    def source(window: PaintedWindow, box: Box) -> Box:
        return window.view.around(box).source

    order = [windows[n] for n in steady_sample(windows, len(windows))]
    images = {window.source: window for window in reversed(order)}
    framed = list({(window.source, repr(frame(window))): window for window in order}.values())
    in_frames = [look(window, frame(window)) for window in framed[: max(_MOST_FRAMES, len(images))]]
    in_windows = [look(window, source(window, window.box)) for window in telling_windows(windows, _INTENSITY_WINDOWS)]
    frames = [one.levels for one in in_frames if one.levels is not None]
    # In a frame that is mostly empty, the sample may miss all that was painted.
    top = max((levels.high for levels in frames), default=-np.inf)
    frames += [one.levels for one in in_windows if one.levels is not None and one.levels.high > _MISSED * top][:2]
    landmarks = [Landmark.of(w.view.image, _middle(source(w, w.painted)), w.view.level) for w in images.values()]
    tolerance = TOLERANCE + brightness * (_STRICTEST - TOLERANCE)
    return Exposure(tuple((levels.low, levels.high) for levels in frames), tuple(landmarks), tolerance)


def _middle(box: Box) -> Box:
    starts = [max((span.start + span.stop - _LANDMARK_EDGE) // 2, span.start) for span in box]
    edges = (1, 1, 1, _LANDMARK_EDGE, _LANDMARK_EDGE)
    return tuple(slice(start, min(start + n, span.stop)) for start, n, span in zip(starts, edges, box, strict=True))
