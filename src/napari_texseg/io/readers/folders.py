"""A folder of numbered planes as one image."""

import re
from dataclasses import replace
from functools import lru_cache
from math import prod
from pathlib import Path

import numpy as np

from ...data.image import Image
from ...data.lazy import LazyArray
from ...errors import InputError
from .data_set import DataSet
from .images import is_image, open_data_set, open_image

_LETTERS = {"T": "t|tp|time|frame", "C": "c|ch|channel|w", "P": "p|pos|position|s|xy", "Z": ""}


def read(folder: Path) -> DataSet:
    paths = sorted(path for path in folder.iterdir() if is_image(path) and not path.name.startswith("."))
    if not paths:
        raise InputError("this folder holds no image.")
    own = open_data_set(paths[0])
    if set(paths) <= {paths[0], *own.linked}:
        return replace(own, linked=paths)
    axes, grid = _arrangement(paths)
    opened, first = lru_cache(32)(open_image), open_image(paths[0])
    if first.scenes > 1 or set(axes) & set(first.axes):
        raise InputError(f"its files ({first.axes}) are whole images, not planes of one. Open one of them.")

    def read_planes(index: tuple[slice, ...]) -> np.ndarray:
        chosen, within = grid[index[: grid.ndim]], index[grid.ndim :]
        block = np.empty([span.stop - span.start for span in index], first.dtype)
        for at, path in np.ndenumerate(chosen):
            plane = opened(path)
            if (plane.shape, plane.dtype) != (first.shape, first.dtype):
                raise InputError(f"{path.name} is {plane.dtype} {plane.shape}, unlike {paths[0].name}")
            block[at] = plane.arrays[0][within]
        return block

    array = LazyArray((*grid.shape, *first.shape), first.dtype, read_planes)
    image = Image((array,), axes + first.axes, first.pixel_size, first.channel_names, first.classes)
    return DataSet(lambda _: image, linked=paths)


def _arrangement(paths: list[Path]) -> tuple[str, np.ndarray]:
    """The axes that the names count along, and the files on those axes."""
    parts = [re.split(r"(\d+)", path.name) for path in paths]
    if any(own[::2] != parts[0][::2] for own in parts):
        raise InputError("the names of its images differ in more than numbers, so they are not planes of one stack.")
    axes, indices = "", []
    for at in range(1, len(parts[0]), 2):
        numbers, index = np.unique([int(own[at]) for own in parts], return_inverse=True)
        if len(set(np.diff(numbers))) > 1:
            gap = numbers[np.diff(numbers).argmax()]
            raise InputError(f"its planes are not numbered evenly: some are missing after {gap}.")
        if len(numbers) > 1:
            word = re.split(r"[^a-z]+", parts[0][at - 1].lower().rstrip("_-= "))[-1]
            axes += next(axis for axis, words in _LETTERS.items() if not words or word in words.split("|"))
            indices.append(index)
    shape = [index.max() + 1 for index in indices]
    if len(set(axes)) < len(axes) or not prod(shape) == len(set(zip(*indices, strict=True))) == len(paths):
        raise InputError("its images do not fill one stack. Name them like a_t01_z01_c1.tif, with none missing.")
    grid = np.empty(shape, object)
    grid[*indices] = paths
    return axes, grid
