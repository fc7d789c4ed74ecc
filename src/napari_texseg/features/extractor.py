"""The first half of every model: from an image's pixels to feature planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from ..data.image import MAX_CHANNELS, Image
from ..data.missing import FILL_HALO
from ..data.resampling import ResampledImage, Surroundings
from ..errors import InputError, check_range
from ..kernels.arithmetic import f32
from . import Features
from .intensity import Intensity
from .planes import Feature, FeatureMaps, Planes, Triple

MAX_DOWNSAMPLE = 256.0
_MAX_ENLARGEMENT = 4.5
_MAX_DEFAULT_ASPECT, _MIN_DEFAULT_DEPTH = 2.0, 8


@dataclass(frozen=True)
class Extractor:
    """Feature settings, with what they need to know about the input.

    aspect: the Z spacing in working pixels for 3-D moments; None works plane by plane.
    downsample: image pixels in a working pixel, for images with no calibration.
    spacing: the working grid's pixel size in µm along Z, Y and X, where it is known.
    """

    features: Features
    intensity: Intensity
    aspect: float | None = None
    downsample: float = 1.0
    spacing: tuple[float | None, float | None, float | None] = (None, None, None)

    def __post_init__(self) -> None:
        check_range("downsample", self.downsample, 1.0, MAX_DOWNSAMPLE)
        check_range("The ratio of Z spacing to pixel size", self.aspect, 1.0, 1e6)
        check_range("The number of channels", self.channels, 1, MAX_CHANNELS)
        for size in self.spacing:
            check_range("The pixel size", size, 1e-12, 1e12)
        self.features.check_size(self.channels, self.aspect or inf)

    @classmethod
    def fit(
        cls, features: Features, image: Image, blocks: Sequence[np.ndarray], downsample: float, volumetric: bool | None
    ) -> Self:
        """Learn the grey levels from blocks of an image, and the geometry from its calibration."""
        intensity = Intensity.fit(blocks, _channel_names(image), image.colour, features.intensity_rule(image.dtype))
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
        return self.features.extract(self._planes(np.zeros((len(self.intensity.channels), 1, 1, 1), f32)))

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
        """The halo of a tile, given what the pipeline makes of the probe: interpolation and NaN filling add to it."""
        depth, height, width = (h + 2 * (s > 1) * s + 1 for h, s in zip(result.halo, result.step, strict=True))
        return (depth if self.aspect else 0, height + FILL_HALO, width + FILL_HALO)

    def view(self, image: Image) -> ResampledImage:
        if image.channels != self.channels:
            raise InputError(
                f"The model takes {self.channels} channel(s), but this image has {image.channels} "
                f"(axes {image.axes}, shape {image.shape}). Name its axes, or train on an image like it."
            )
        if self.aspect and image.grid()[2] == 1:
            raise InputError("The model uses 3-D moments, but this image has one plane. Train one plane by plane.")
        defaults = (self.downsample if self.aspect == 1 else 1.0, self.downsample, self.downsample)
        scale = [
            own / its if own and its else d for own, its, d in zip(self.spacing, image.spacing, defaults, strict=True)
        ]
        if not 1 / _MAX_ENLARGEMENT <= min(scale) <= max(scale) <= 2 * MAX_DOWNSAMPLE:
            raise InputError(
                f"The model works at a pixel size of {self.spacing[2]} µm, too far from this image's "
                f"{dict(image.pixel_size)} to show the same textures. "
                "Train on an image like it, or correct its pixel size."
            )
        return ResampledImage.of(image, scale)

    def extract(self, around: Surroundings, pixels: np.ndarray) -> tuple[FeatureMaps, np.ndarray | None]:
        """The features of the pixels that were read for some surroundings, and which of them are missing, if any."""
        values, missing = self.intensity(pixels.reshape(len(pixels), -1, *pixels.shape[-2:]))
        maps = self.features.extract(self._planes(around.resampled(values)))
        return maps, None if missing is None else missing.reshape(pixels.shape[1:])

    def _planes(self, values: np.ndarray) -> Planes:
        return Planes(values, values.shape[1:], self.aspect or inf, features=self.intensity.channels)


def is_volumetric(image: Image, downsample: float, wish: bool | None) -> bool:
    """By default a stack is a volume if its calibration says that the planes lie about as close as the pixels."""
    depth, (z, _, x) = image.grid()[2], image.spacing
    if wish and depth == 1:
        raise InputError("3-D moments need a Z axis with more than one plane.")
    if wish is None:
        return bool(z and x and z <= _MAX_DEFAULT_ASPECT * x * downsample and depth >= _MIN_DEFAULT_DEPTH)
    return wish


def _channel_names(image: Image) -> Sequence[str]:
    if image.channels == 1:
        return [""]
    if len(set(image.channel_names)) == image.channels:
        return image.channel_names
    return ("red", "green", "blue") if image.colour else [f"channel {index}" for index in range(image.channels)]
