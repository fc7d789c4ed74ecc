"""A piece of painting work, as a strokes file keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import numpy as np

from ..components import as_stack, reduce_features
from ..data.arrays import as_image, with_channels
from ..data.classes import TextureClass
from ..data.cleanup import Cleanup
from ..data.image import GRID, ArrayLike, Image
from ..data.sparse_labels import PATCH_EDGE, SparseLabels
from ..engine.guard import Gain
from ..errors import InputError
from ..features import Features
from ..settings import Settings
from ..stack import Bands, FeatureStack


@dataclass(frozen=True)
class ImageChoices:
    """How the viewer took an image. None, or nothing, is as its file says. `digest` recognises its pixels."""

    scene: int = 0
    axes: str | None = None
    pixel_size: Mapping[str, float] | None = None
    channel_names: tuple[str, ...] = ()
    channels: tuple[int, ...] = ()
    gain: Gain = None
    digest: str | None = None

    def applied(self, image: Image) -> Image:
        if self.axes and len(self.axes) == len(image.axes) and sorted(self.axes) != sorted(image.axes):
            image = as_image(image, self.axes)
        if self.pixel_size is not None:
            roles = zip(image.axes, image.roles, strict=True)
            image = as_image(
                image, None, {axis: self.pixel_size[role] for axis, role in roles if role in self.pixel_size}
            )
        if len(self.channel_names) == image.channels:
            image = as_image(image, channel_names=self.channel_names)
        return with_channels(image, self.channels) if self.channels else image


@dataclass(frozen=True)
class Reduction:
    method: str = "mklt"
    n_components: int | None = None
    levels: tuple[int, ...] | None = None
    with_strokes: bool = False


@dataclass(frozen=True)
class Derived:
    """A layer of an image's features or, given a reduction, of their components. No features means its channels."""

    features: Features | None
    downsample: float = 1.0
    volumetric: bool | None = None
    reduction: Reduction | None = None
    false_colour: bool = False
    trains: bool = False  # the model learns from it

    def bands(self, image: Image, strokes: ArrayLike) -> Bands:
        stack = (
            FeatureStack(image, self.features, self.downsample, self.volumetric)
            if self.features
            else as_stack(image, None)
        )
        return reduced(stack, self.reduction, strokes) if self.reduction else stack


def reduced(stack: FeatureStack, reduction: Reduction, strokes: ArrayLike) -> Bands:
    labels = strokes if reduction.with_strokes else None
    return reduce_features(
        stack, reduction.method, labels=labels, n_components=reduction.n_components, levels=reduction.levels
    )


@dataclass(frozen=True, eq=False)
class Patches:
    """SparseLabels as two arrays."""

    keys: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, labels: SparseLabels) -> Self:
        keys = np.array(list(labels.patches), np.int64).reshape(-1, labels.ndim)
        return cls(keys, np.array(list(labels.patches.values()), np.uint32).reshape(-1, PATCH_EDGE, PATCH_EDGE))

    def check(self, shape: Sequence[int]) -> None:
        count, ndim = self.keys.size // max(len(shape), 1), len(shape)
        fitting = self.keys.shape == (count, ndim) and self.patches.shape == (count, PATCH_EDGE, PATCH_EDGE)
        if not (2 <= ndim <= 5 and fitting and self.keys.dtype.kind == "i" and self.patches.dtype == np.uint32):
            raise InputError("The strokes' arrays do not fit together.")
        across = [-(-n // p) for n, p in zip(shape, SparseLabels(shape).patch, strict=True)]
        if not 0 < min(shape) <= max(shape) < 2**31 or np.any((self.keys < 0) | (self.keys >= across)):
            raise InputError("Strokes lie outside their image.")

    def labels(self, shape: Sequence[int]) -> SparseLabels:
        sparse, pairs = SparseLabels(shape), zip(self.keys.tolist(), self.patches, strict=True)
        sparse.patches = {tuple(key): patch.reshape(sparse.patch) for key, patch in pairs}
        return sparse


@dataclass(frozen=True, eq=False)
class ImageStrokes:
    """The work on one image. `name` and `path` only help to find that image again."""

    name: str
    path: str | None
    shape: tuple[int, ...]
    strokes: Patches
    touch_ups: Patches | None = None
    choices: ImageChoices = field(default_factory=ImageChoices)
    derived: tuple[Derived, ...] = ()

    def __post_init__(self) -> None:
        for paint in filter(None, (self.strokes, self.touch_ups)):
            paint.check(self.shape)

    @classmethod
    def of(cls, labels: ArrayLike, name: str = "", path: str | PathLike[str] | None = None, **more: Any) -> Self:
        sparse = SparseLabels.of(labels)
        return cls(name, None if path is None else str(Path(path).resolve()), sparse.shape, Patches.of(sparse), **more)

    def fits(self, shape: Sequence[int]) -> bool:
        return [n for n in shape if n > 1] == [n for n in self.shape if n > 1]

    def find_image(self, strokes: Path) -> Path:
        """Where the image was or, if it has moved, beside the strokes file."""
        old = PureWindowsPath(self.path or self.name)  # which takes either kind of slash
        for path in (
            Path(self.path or self.name),
            strokes.parent / old.name,
            strokes.parent / old.parent.name / old.name,
        ):
            if self.path and path.exists():
                return path
        raise InputError(
            f"The strokes are fine, but their image {self.path or self.name} is not there or beside them. "
            "Open it in the viewer first, or name it with -i."
        )

    @property
    def labels(self) -> SparseLabels:
        return self.strokes.labels(self.shape)


@dataclass(frozen=True, eq=False)
class Strokes:
    """The work on each image, the classes, and the settings to train with."""

    sheets: tuple[ImageStrokes, ...]
    classes: tuple[TextureClass, ...] = ()
    settings: Settings = field(default_factory=Settings)
    cleanup: Cleanup = field(default_factory=Cleanup)

    def save(self, path: str | PathLike[str]) -> None:
        from ..io.formats import strokes_file

        strokes_file.save(self, Path(path))

    @staticmethod
    def load(path: str | PathLike[str]) -> "Strokes":
        from ..io.formats import strokes_file

        return strokes_file.load(Path(path))

    def label_images(self) -> list[Image]:
        """Each image's strokes, with the classes, as `train` takes them."""
        return [Image((sheet.labels,), GRID[-len(sheet.shape) :], classes=self.classes) for sheet in self.sheets]
