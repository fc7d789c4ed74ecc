"""Feature images for users to look at and to reduce."""

from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .data.arrays import as_image
from .data.boxes import sample_pixels
from .data.image import ArrayLike, Image
from .engine import overlap
from .engine.guard import Gain
from .engine.job import Job, Output
from .errors import InputError
from .features import Features
from .features.extractor import Extractor
from .features.planes import EVERYWHERE, FeatureMaps, Focus, Planes, stacked
from .reduction.linear import Projection
from .settings import Settings, as_settings


@runtime_checkable
class Trained(Protocol):
    """A `Model`, which this module cannot import."""

    @property
    def extractor(self) -> Extractor: ...


class Bands:
    """Named float32 images made from one image. As an array, the bands come first."""

    image: Image
    extractor: Extractor
    geometry: Extractor
    result: str
    projection: Projection | None = None  # from the features to the bands, where they differ
    gain: Gain = 1.0  # None checks the intensity scale, which the grey levels' own image needs not

    @property
    def names(self) -> list[str]:
        raise NotImplementedError

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes:
        raise NotImplementedError

    def job(self) -> Job:
        output = Output(self.result, np.dtype("f4"), Planes.at, tuple(self.names), np.nan)
        return Job.of(self, self.image, [output], gain=self.gain)

    @cached_property
    def data(self) -> ArrayLike:
        """numpy for an image in memory, lazy dask for any other."""
        return overlap.result(self.job())

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names), *self.image.label_shape)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> ArrayLike:
        return self.data[self.names.index(index) if isinstance(index, str) else index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype, copy=copy or None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.shape}"


class FeatureStack(Bands):
    """The features of an image. Made by `compute_features`; index it by number or by name.

    Attributes
    ----------
    names : list of str
    data : numpy or dask array
        float32, features first. It is computed on first use, and is lazy for a lazy image.
    """

    result = "features"

    def __init__(
        self, image: Image, features: Features, downsample: float = 1.0, volumetric: bool | None = None
    ) -> None:
        self.image, self.features = image, features
        self.downsample, self.volumetric = downsample, volumetric

    @cached_property
    def extractor(self) -> Extractor:  # type: ignore[override]
        """Its grey levels come from a few small blocks of the image, read on first use."""
        return Extractor.fit(self.features, self.image, sample_pixels(self.image), self.downsample, self.volumetric)

    @cached_property
    def geometry(self) -> Extractor:  # type: ignore[override]
        """The same features with no knowledge of grey levels: enough for names, halos and a lazy graph."""
        blank = np.zeros((self.image.channels, 1, 1), self.image.dtype)
        return Extractor.fit(self.features, self.image, [blank], self.downsample, self.volumetric)

    @property
    def names(self) -> list[str]:
        return [feature.name or "image" for feature in self.geometry.outputs]

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes:
        return stacked(maps.groups, self.geometry.step)


def compute_features(
    image: ArrayLike, settings: Features | Settings | Trained | str | None = None, *, axes: str | None = None
) -> FeatureStack:
    """Compute the texture features of every pixel.

    Parameters
    ----------
    image : array or Image
    settings : Settings, str, Model, PyramidFeatures or MomentFeatures, optional
        Settings or a preset's name give the features that `train` would learn from, and a model gives those that it
        kept. By default, those that a default model learns from.
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.

    Returns
    -------
    FeatureStack
        Lazy for a lazy image.
    """
    image = as_image(image, axes)
    return FeatureStack(image, *stack_settings(settings, image))


def stack_settings(
    settings: Features | Settings | Trained | str | None, image: Image | None = None
) -> tuple[Features, float, bool | None]:
    """The features, `downsample` and `volumetric`. With no image, the default features are those of a plane."""
    if isinstance(settings, Settings | str | None):
        settings = as_settings(settings)
        return settings.features(image), settings.downsample, settings.volumetric
    if isinstance(settings, Trained):
        extractor = settings.extractor
        return extractor.features, extractor.downsample, extractor.aspect is not None
    if not hasattr(settings, "extract"):
        raise InputError(f"settings must be features, Settings, a preset's name or a model, not {settings!r}.")
    return settings, 1.0, None
