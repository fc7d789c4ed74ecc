"""Recognising a picture by its pixels, wherever its file is and whatever its axes are called."""

from collections.abc import Iterator
from hashlib import sha256
from math import prod
from weakref import WeakKeyDictionary

import numpy as np

from ..data.boxes import whole
from ..data.image import ArrayLike, Image
from ..errors import InputError

_MOST_READ_WHOLE = 2**24  # values
_BLOCKS, _BLOCK_EDGE, _SHORT_AXIS = 32, 256, 4
_known: WeakKeyDictionary[Image, str] = WeakKeyDictionary()


def fingerprint_of(image: Image) -> str:
    """The picture's shape, and a digest of its pixels.

    Of a large picture it takes blocks from all over, and the coarsest level of its pyramid if that is small.
    """
    if image not in _known:
        finest, coarsest, digest = image.arrays[0], image.arrays[-1], sha256()
        parts = [(finest, index) for index in _blocks(finest.shape)]
        if prod(coarsest.shape) <= _MOST_READ_WHOLE < prod(finest.shape):
            parts.append((coarsest, whole(coarsest.shape)))
        for array, index in parts:
            digest.update(_read(image, array, index).data)
        _known[image] = f"{_shape_in_words(image)}:{digest.hexdigest()[:32]}"
    return _known[image]


def has_fingerprint(image: Image, fingerprint: str) -> bool:
    """An image of another shape is not read."""
    return fingerprint.startswith(f"{_shape_in_words(image)}:") and fingerprint_of(image) == fingerprint


def _shape_in_words(image: Image) -> str:
    return "x".join(str(length) for length in image.shape if length > 1)


def _blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Squares on the two longest axes. Axes of length 1 change nothing."""
    if prod(shape) <= _MOST_READ_WHOLE:
        yield whole(shape)
        return
    by_length = sorted(range(len(shape)), key=lambda axis: (shape[axis], axis))
    edges = [length if length <= _SHORT_AXIS else 1 for length in shape]
    for axis in by_length[-2:]:
        edges[axis] = _BLOCK_EDGE
    # Steps by square roots of primes never line up with rows or columns, and leave no large gaps.
    steps = dict(zip(reversed(by_length), np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]), strict=False))
    for number in range(_BLOCKS):
        shares = [(0.5 + number * steps.get(axis, 0)) % 1 for axis in range(len(shape))]
        starts = [int(share * n) // edge * edge for share, n, edge in zip(shares, shape, edges, strict=True)]
        yield tuple(slice(start, min(start + edge, n)) for start, edge, n in zip(starts, edges, shape, strict=True))


def _read(image: Image, array: ArrayLike, index: tuple[slice, ...]) -> np.ndarray:
    try:
        return np.ascontiguousarray(array[index], image.dtype.newbyteorder("<"))
    except Exception as error:  # every decoder has exceptions of its own
        raise InputError(f"{image.path or 'The image'} is damaged or incomplete: {error}") from error
