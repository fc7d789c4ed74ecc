"""The first half of every model: from an image's pixels to feature planes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from ..data.image import MAX_CHANNELS, Image
from ..data.resampling import SPECK_HALO, ResampledImage, Surroundings
from ..errors import InputError, check_range
from ..kernels.arithmetic import f32
from . import Features, channels
from .exposure import Exposure
from .intensity import Intensity
from .planes import Feature, FeatureMaps, Planes, Triple

MAX_DOWNSAMPLE = 256.0
SLIGHTLY_COARSER, MAX_ENLARGEMENT = 1.25, 4.5
_SAME_SIZE = 0.02
_MAX_DEFAULT_ASPECT, _MIN_DEFAULT_DEPTH = 2.0, 8


@dataclass(frozen=True)
class Extractor:
    """Feature settings, with what they need to know about the input.

    aspect: the Z spacing in working pixels for 3-D moments; None works plane by plane.
    downsample: image pixels in a working pixel, for images with no calibration.
    spacing: the working grid's pixel size in µm along Z, Y and X, where it is known.
    coarsest: how many times as large an image's pixels may be.
    """

    features: Features
    intensity: Intensity
    aspect: float | None = None
    downsample: float = 1.0
    spacing: tuple[float | None, float | None, float | None] = (None, None, None)
    # These change no feature, so caches of features ignore them.
    coarsest: float = field(default=MAX_ENLARGEMENT, compare=False)
    exposure: Exposure = field(default=Exposure(), compare=False)

    def __post_init__(self) -> None:
        check_range("downsample", self.downsample, 1.0, MAX_DOWNSAMPLE)
        check_range("The ratio of Z spacing to pixel size", self.aspect, 1.0, 1e6)
        check_range("The number of channels", self.channels, 1, MAX_CHANNELS)
        check_range("The coarsest pixels", self.coarsest, 1.0, MAX_ENLARGEMENT)
        for size in self.spacing:
            check_range("The pixel size", size, 1e-12, 1e12)
        self.features.check_size(self.channels, self.aspect or inf)

    @classmethod
    def fit(
        cls,
        features: Features,
        image: Image,
        blocks: Sequence[np.ndarray],
        downsample: float,
        volumetric: bool | None,
        painted: np.ndarray | None = None,
    ) -> Self:
        """Learn the grey levels from blocks of an image, and the geometry from its calibration."""
        names, rule = channels.channel_names(image), features.intensity_rule(image.dtype)
        intensity = Intensity.fit(blocks, names, image.colour, rule, painted)
        (z, y, x), downsample = image.spacing, float(downsample)
        y, x = (size and size * downsample for size in (y, x))
        if not is_volumetric(image, downsample, volumetric):
            return cls(features, intensity, None, downsample, (None, y, x))
        aspect = max(z / x, 1.0) if z and x else 1.0
        return cls(features, intensity, aspect, downsample, (z and x and aspect * x, y, x))

    @property
    def channels(self) -> int:
        return len(self.intensity.gain)

    @cached_property
    def probe(self) -> FeatureMaps:
        """The features of one blank pixel, which tell their names, cells and halos."""
        return self.features.extract(self.planes(np.zeros((len(self.intensity.channels), 1, 1, 1), f32)))

    @cached_property
    def outputs(self) -> list[Feature]:
        return [feature for group in self.probe.groups for feature in group.features]

    @property
    def step(self) -> Triple:
        return self.probe.groups[0].step_for(self.features.stride)

    @property
    def alignment(self) -> Triple:
        return max(group.step for group in self.probe.groups)

    def margin(self, result: Planes) -> Triple:
        """The halo of a tile, given what the pipeline makes of the probe: interpolation and hot pixels add to it."""
        depth, height, width = (h + 2 * (s > 1) * s + 1 for h, s in zip(result.halo, result.step, strict=True))
        return (depth if self.aspect else 0, height + SPECK_HALO, width + SPECK_HALO)

    def view(self, image: Image) -> ResampledImage:
        """The image at the working resolution, if it has the channels and the detail that the model needs."""
        channels.matched(self.intensity.names, image)
        if self.aspect and image.grid()[2] == 1:
            raise InputError("The model uses 3-D moments, but this image has one plane. Train one plane by plane.")
        defaults = (self.downsample if self.aspect == 1 else 1.0, self.downsample, self.downsample)
        depth, *plane = (
            own / its if own and its else d for own, its, d in zip(self.spacing, image.spacing, defaults, strict=True)
        )
        if min(plane) * self.coarsest < 0.99 or depth * MAX_ENLARGEMENT < 1 or max(depth, *plane) > 2 * MAX_DOWNSAMPLE:
            coarser = f", with downsample={self.downsample / min(plane):.3g}" if min(plane) < 1 else ""
            raise InputError(
                f"The model works at a pixel size of {self.spacing[2] or 1:.4g} µm, and loses its textures in pixels "
                f"more than {self.coarsest:.3g} times as large; this image's {dict(image.pixel_size)} is too far off. "
                f"Correct its pixel size, train on an image like it, or train again{coarser}."
            )
        plane = [self._snapped(scale) for scale in plane]
        return ResampledImage.of(image, (depth, *plane), sharp=plane != [self.downsample] * 2)

    def _snapped(self, scale: float) -> float:
        """Slightly larger pixels do best as they are: enlarging them cannot bring back the finest texture."""
        if abs(scale / self.downsample - 1) < _SAME_SIZE:
            return self.downsample
        return 1.0 if 0.99 / SLIGHTLY_COARSER <= scale < 1 else scale

    def read(self, around: Surroundings) -> np.ndarray:
        return channels.picked(self.intensity.names, around.view.image, around.read())

    def prepared(self, around: Surroundings, pixels: np.ndarray) -> Planes:
        """The working pixels on the model's grey levels, from what `read` gave with its gaps filled."""
        return self.planes(around.resampled(self.intensity(pixels.reshape(len(pixels), -1, *pixels.shape[-2:]))))

    def planes(self, values: np.ndarray) -> Planes:
        return Planes(values, values.shape[1:], self.aspect or inf, features=self.intensity.channels)


def is_volumetric(image: Image, downsample: float, wish: bool | None) -> bool:
    """By default a stack is a volume if its calibration says that the planes lie about as close as the pixels."""
    depth, (z, _, x) = image.grid()[2], image.spacing
    if wish and depth == 1:
        raise InputError("3-D moments need a Z axis with more than one plane.")
    if wish is None:
        return bool(z and x and z <= _MAX_DEFAULT_ASPECT * x * downsample and depth >= _MIN_DEFAULT_DEPTH)
    return wish
