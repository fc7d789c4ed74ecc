"""Arrays that read nothing until they are sliced."""

from collections.abc import Callable, Sequence
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from .image import ArrayLike


class LazyArray:
    """Slices come from `read`, which gets one slice of step 1 for each axis."""

    owner: Any = None  # what must live as long as the array
    digest: str | None = None  # of what the values are computed from, where that is small
    in_strips = False  # reading any part of a row decodes all of it

    def __init__(self, shape: Sequence[int], dtype: Any, read: Callable[[tuple[slice, ...]], np.ndarray]) -> None:
        self.shape, self.dtype, self.ndim, self._read = tuple(map(int, shape)), np.dtype(dtype), len(shape), read

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        index = index if isinstance(index, tuple) else (index,)
        if ... in index:
            at = index.index(...)
            index = (*index[:at], *(slice(None),) * (self.ndim + 1 - len(index)), *index[at + 1 :])
        picks = [
            range(n)[i] for n, i in zip(self.shape, index + (slice(None),) * (self.ndim - len(index)), strict=True)
        ]
        spans = [range(p, p + 1) if isinstance(p, int) else p for p in picks]
        if not all(spans):
            return np.empty([len(p) for p in picks if isinstance(p, range)], self.dtype)
        block = self._read(tuple(slice(min(s[0], s[-1]), max(s[0], s[-1]) + 1) for s in spans))
        return block[tuple(0 if isinstance(p, int) else slice(None, None, p.step) for p in picks)]


def deferred(shape: Sequence[int], dtype: Any, load: Callable[[], ArrayLike]) -> LazyArray:
    """The array that `load` returns, which is called once, on first use."""
    lock = Lock()
    loaded: list[ArrayLike] = []

    def read(index: tuple[slice, ...]) -> np.ndarray:
        with lock:
            if not loaded:
                loaded.append(load())
        return np.asarray(loaded[0][index])

    return LazyArray(shape, dtype, read)


def by_planes(
    shape: Sequence[int], dtype: Any, leading: int, read: Callable[[tuple[int, ...], tuple[slice, ...]], np.ndarray]
) -> LazyArray:
    """For readers that give one plane at a time: `read` gets the leading indices, and slices within that plane."""
    lock = Lock()

    def read_all(index: tuple[slice, ...]) -> np.ndarray:
        block = np.empty([s.stop - s.start for s in index], dtype)
        for at in np.ndindex(block.shape[:leading]):
            with lock:
                block[at] = read(tuple(i + s.start for i, s in zip(at, index, strict=False)), index[leading:])
        return block

    return LazyArray(shape, dtype, read_all)


class Recoded(LazyArray):
    """Pixels as they are displayed. Labels want what is `stored`, and the RGBA `palette` if there is one."""

    def __init__(self, stored: ArrayLike, table: np.ndarray, palette: np.ndarray | None = None) -> None:
        self.stored, self.palette, ndim = stored, palette, len(stored.shape)

        def read(at: tuple[slice, ...]) -> np.ndarray:
            block = np.asarray(stored[at[:ndim]])
            return table[:, *at[ndim:]][block.view(np.uint8) if block.dtype == bool else block]

        super().__init__((*stored.shape, *table.shape[1:]), table.dtype, read)


def oriented(array: ArrayLike, rows: int, orientation: int) -> ArrayLike:
    """As the orientation tag of TIFF and EXIF displays it. `rows` is the axis of Y, which X follows."""
    if orientation not in range(2, 9):
        return array
    order = list(range(len(array.shape)))
    if orientation > 4:
        order[rows : rows + 2] = rows + 1, rows
    flipped = [rows] * (orientation in (3, 4, 6, 7)) + [rows + 1] * (orientation in (2, 3, 7, 8))

    def read(at: tuple[slice, ...]) -> np.ndarray:
        spans = [(at[axis], n, own in flipped) for own, (axis, n) in enumerate(zip(order, array.shape, strict=True))]
        block = array[tuple(slice(n - s.stop, n - s.start) if flip else s for s, n, flip in spans)]
        return np.flip(block, tuple(flipped)).transpose(order)

    return LazyArray([array.shape[axis] for axis in order], array.dtype, read)
