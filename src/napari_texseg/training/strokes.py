"""Painted labels of any size, and the file that keeps them with class names and settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Self

import numpy as np

from ..data.classes import TextureClass
from ..data.image import GRID, ArrayLike, Image
from ..data.sparse_labels import PATCH_EDGE, SparseLabels
from ..errors import InputError
from ..settings import Settings


@dataclass(frozen=True, eq=False)
class ImageStrokes:
    """The strokes on one image. `name` and `path` only help to find that image again."""

    name: str
    path: str | None
    shape: tuple[int, ...]
    keys: np.ndarray
    patches: np.ndarray

    def __post_init__(self) -> None:
        count, ndim = self.keys.size // max(len(self.shape), 1), len(self.shape)
        fitting = (
            2 <= ndim <= 5
            and self.keys.shape == (count, ndim)
            and self.patches.shape == (count, PATCH_EDGE, PATCH_EDGE)
        )
        if not (fitting and self.keys.dtype.kind == "i" and self.patches.dtype == np.uint32):
            raise InputError("The strokes' arrays do not fit together.")
        across = [-(-n // p) for n, p in zip(self.shape, SparseLabels(self.shape).patch, strict=True)]
        if not 0 < min(self.shape) <= max(self.shape) < 2**31 or np.any((self.keys < 0) | (self.keys >= across)):
            raise InputError("Strokes lie outside their image.")

    @classmethod
    def of(cls, labels: ArrayLike, name: str = "", path: str | PathLike[str] | None = None) -> Self:
        sparse = SparseLabels.of(labels)
        keys = np.array(list(sparse.patches), np.int64).reshape(-1, sparse.ndim)
        patches = np.array(list(sparse.patches.values()), np.uint32).reshape(-1, PATCH_EDGE, PATCH_EDGE)
        return cls(name, None if path is None else str(Path(path).resolve()), sparse.shape, keys, patches)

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
        sparse = SparseLabels(self.shape)
        sparse.patches = {
            tuple(key): patch.reshape(sparse.patch) for key, patch in zip(self.keys.tolist(), self.patches, strict=True)
        }
        return sparse


@dataclass(frozen=True, eq=False)
class Strokes:
    """A piece of painting work: the strokes on each image, the classes, and the settings to train with."""

    sheets: tuple[ImageStrokes, ...]
    classes: tuple[TextureClass, ...] = ()
    settings: Settings = field(default_factory=Settings)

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
