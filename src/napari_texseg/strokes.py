"""Painted labels of any size, and the file that keeps them with class names and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Self

import numpy as np

from . import archive
from .classes import TextureClass, checked_ids
from .errors import InputError
from .image import ArrayLike
from .settings import Settings

_EDGE = 128
Index = tuple[slice, ...]


class SparseLabels:
    """A label array that stores only the patches with paint on them. Index it with one slice for each axis."""

    dtype = np.dtype(np.uint32)

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape, self.ndim = tuple(map(int, shape)), len(shape)
        self.patch = (*(1,) * (self.ndim - 2), _EDGE, _EDGE)
        self.patches: dict[tuple[int, ...], np.ndarray] = {}  # never changed in place, so copies can share them

    @classmethod
    def of(cls, labels: ArrayLike) -> Self:
        if isinstance(labels, cls):
            return labels
        sparse = cls(labels.shape)
        steps = (*sparse.patch[:-2], 4096, 4096)
        for corner in product(*(range(0, n, step) for n, step in zip(sparse.shape, steps, strict=True))):
            index = tuple(slice(c, c + step) for c, step in zip(corner, steps, strict=True))
            if (block := np.asarray(labels[index])).any():
                sparse[index] = block
        return sparse

    def copy(self) -> Self:
        twin = type(self)(self.shape)
        twin.patches = dict(self.patches)
        return twin

    def same_as(self, other: Self) -> bool:
        pairs = ((patch, other.patches[key]) for key, patch in self.patches.items())
        return self.patches.keys() == other.patches.keys() and all(a is b or np.array_equal(a, b) for a, b in pairs)

    @property
    def ids(self) -> list[int]:
        return sorted({int(i) for patch in self.patches.values() for i in np.unique(patch)} - {0})

    def painted(self) -> list[Index]:
        return [self.box(key) for key in sorted(self.patches)]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[(slice(None),) * self.ndim], dtype)

    def __getitem__(self, index: Index) -> np.ndarray:
        block = np.zeros([len(range(*s.indices(n))) for s, n in zip(index, self.shape, strict=True)], self.dtype)
        for key, in_block, in_patch in self._overlaps(index):
            if key in self.patches:
                block[in_block] = self.patches[key][in_patch]
        return block

    def __setitem__(self, index: Index, labels: ArrayLike) -> None:
        shape = [len(range(*s.indices(n))) for s, n in zip(index, self.shape, strict=True)]
        block = np.broadcast_to(checked_ids(np.asarray(labels)), shape)
        for key, in_block, in_patch in self._overlaps(index):
            if key in self.patches or block[in_block].any():
                patch = self.patches[key].copy() if key in self.patches else np.zeros(self.patch, self.dtype)
                patch[in_patch] = block[in_block]
                if patch.any():
                    self.patches[key] = patch
                else:
                    del self.patches[key]

    def box(self, key: Sequence[int]) -> Index:
        return tuple(slice(k * p, min(k * p + p, n)) for k, p, n in zip(key, self.patch, self.shape, strict=True))

    def _overlaps(self, index: Index) -> Iterator[tuple[tuple[int, ...], Index, Index]]:
        along = []
        for span, edge, size in zip(index, self.patch, self.shape, strict=True):
            start, stop, _ = span.indices(size)
            ends = [
                (k, max(k * edge, start), min(k * edge + edge, stop)) for k in range(start // edge, -(-stop // edge))
            ]
            along.append([(k, slice(a - start, b - start), slice(a - k * edge, b - k * edge)) for k, a, b in ends])
        for parts in product(*along):
            key, in_block, in_patch = zip(*parts, strict=True)
            yield key, in_block, in_patch


@dataclass(frozen=True, eq=False)
class Sheet:
    """The strokes on one image. `name` and `path` only help to find that image again."""

    name: str
    path: str | None
    shape: tuple[int, ...]
    keys: np.ndarray
    patches: np.ndarray

    def __post_init__(self) -> None:
        count, ndim = self.keys.size // max(len(self.shape), 1), len(self.shape)
        fitting = 2 <= ndim <= 5 and self.keys.shape == (count, ndim) and self.patches.shape == (count, _EDGE, _EDGE)
        if not (fitting and self.keys.dtype.kind == "i" and self.patches.dtype == np.uint32):
            raise InputError("The strokes' arrays do not fit together.")
        across = [-(-n // p) for n, p in zip(self.shape, SparseLabels(self.shape).patch, strict=True)]
        if not 0 < min(self.shape) <= max(self.shape) < 2**31 or np.any((self.keys < 0) | (self.keys >= across)):
            raise InputError("Strokes lie outside their image.")

    @classmethod
    def of(cls, labels: ArrayLike, name: str = "", path: str | PathLike[str] | None = None) -> Self:
        sparse = SparseLabels.of(labels)
        keys = np.array(list(sparse.patches), np.int64).reshape(-1, sparse.ndim)
        patches = np.array(list(sparse.patches.values()), np.uint32).reshape(-1, _EDGE, _EDGE)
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

    sheets: tuple[Sheet, ...]
    classes: tuple[TextureClass, ...] = ()
    settings: Settings = field(default_factory=Settings)

    def save(self, path: str | PathLike[str]) -> None:
        archive.save(Path(path), "strokes", self)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return archive.load(Path(path), "strokes", cls)
