"""Painted labels of any size."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import product
from typing import Self

import numpy as np

from .classes import checked_ids
from .image import ArrayLike

PATCH_EDGE = 128
Index = tuple[slice, ...]


class SparseLabels:
    """A label array of any size that stores only the patches with paint on them.

    Parameters
    ----------
    shape : sequence of int

    Examples
    --------
    >>> strokes = SparseLabels((100_000, 100_000))
    >>> strokes[500:505, 200:300] = 1  # one slice for each axis
    """

    dtype = np.dtype(np.uint32)

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape, self.ndim = tuple(map(int, shape)), len(shape)
        self.patch = (*(1,) * (self.ndim - 2), PATCH_EDGE, PATCH_EDGE)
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
        return sorted({int(i) for patch in self.patches.values() for i in np.unique(patch[patch > 0])})

    @property
    def digest(self) -> str:
        hashed = sha256(repr(self.shape).encode())
        for key in sorted(self.patches):
            hashed.update(repr(key).encode() + self.patches[key].tobytes())
        return hashed.hexdigest()

    def relabelled(self, old: int, new: int) -> Self:
        twin = type(self)(self.shape)
        changed = {key: np.where(patch == old, np.uint32(new), patch) for key, patch in self.patches.items()}
        twin.patches = {key: patch for key, patch in changed.items() if patch.any()}
        return twin

    def updated(self, labels: np.ndarray, changed: np.ndarray) -> Self:
        """A copy that has these labels in every patch where something `changed`. It shares the other patches."""
        twin = self.copy()
        for axis in (-2, -1):
            changed = np.logical_or.reduceat(changed, np.arange(0, self.shape[axis], PATCH_EDGE), axis)
        for key in np.argwhere(changed).tolist():
            twin[self.box(key)] = labels[self.box(key)]
        return twin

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
