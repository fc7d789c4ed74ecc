"""A picture of the labels over the image, for a quick look."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
from PIL.Image import fromarray

from ...data.boxes import tiles
from ...data.classes import coloured
from ...data.image import ArrayLike, Image
from ...engine.parallel import parallel
from ..atomic import replacing
from .result_file import ResultFile

_LONGEST_SIDE = 2048
_OPACITY = 0.35


def write_overlay(path: Path, levels: Sequence[ArrayLike], result: ResultFile) -> None:
    """The middle plane of the first time point, at most 2048 pixels wide."""
    fitting = next(level for level in levels if max(level.shape[-2:]) <= _LONGEST_SIDE)
    plane = tuple(n // 2 if axis == "Z" else 0 for axis, n in zip(result.axes[:-2], result.shape, strict=False))
    labels = np.asarray(fitting[plane])
    image = result.image
    pixels = _thumbnail(image, result.position, labels.shape)
    pixels = np.moveaxis(pixels, 0, -1) if image.colour else pixels.mean(axis=0)[..., None]
    low, high = np.percentile(pixels, [0.5, 99.5])
    shown = 255 * np.clip((pixels - low) / (high - low or 1), 0, 1)
    opacity = np.where(labels > 0, _OPACITY, 0)[..., None]
    blend = (1 - opacity) * shown + opacity * coloured(labels, result.classes)
    with replacing(path) as draft:
        fromarray(blend.round().astype(np.uint8)).save(draft, "PNG", compress_level=3)


def _thumbnail(image: Image, position: int, shape: Sequence[int]) -> np.ndarray:
    level = max(i for i in range(len(image.arrays)) if not i or image.grid(i)[4] >= shape[1])
    *_, depth, height, width = image.grid(level)
    rows, columns = (np.arange(n) * size // n for n, size in zip(shape, (height, width), strict=True))
    pixels = np.empty((image.channels, *shape), np.float32)

    def fill(part: tuple[slice, ...]) -> None:
        y, x = rows[part[0]], columns[part[1]]
        box = (
            slice(position, position + 1),
            slice(0, 1),
            slice(depth // 2, depth // 2 + 1),
            slice(y[0], y[-1] + 1),
            slice(x[0], x[-1] + 1),
        )
        pixels[(slice(None), *part)] = image.read(box, level)[:, 0, 0, 0][:, y - y[0]][:, :, x - x[0]]

    parallel(fill, tiles(shape, [ceil(2048 * shape[1] / width)] * 2))
    return np.nan_to_num(pixels, posinf=0, neginf=0)
