"""Label files as people save them: ids, palettes, or one colour for each class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from ...data.boxes import tiles
from ...data.classes import MAX_CLASSES, named_classes
from ...data.image import Image
from ...errors import InputError
from .images import Location, open_image
from .lazy import LazyArray, Paletted

_MOST_COLOURS = 64


def open_labels(path: Location | Sequence[Location], *, scene: int = 0, level: int = 0) -> Any:
    """Open a label image lazily. In a colour-coded one, black and transparent pixels are not painted.

    Parameters
    ----------
    path : str or path, or a list of them
    scene : int
        Which series of the file, from 0.
    level : int
        Drop the pyramid levels that are finer than this one.

    Returns
    -------
    Image, or a list of them
        Within a list, a colour has the same id throughout.
    """
    if isinstance(path, str | PathLike):
        return _opened(open_image(path, scene=scene, level=level))
    files = [open_labels(one, scene=scene, level=level) for one in path]
    coded = [image for image in files if isinstance(image.arrays[0], _ColourCoded)]
    colours = np.unique(np.concatenate([[0], *(image.arrays[0].colours for image in coded)]))
    return [_numbered(image.arrays[0].source, colours) if image in coded else image for image in files]


def _opened(image: Image) -> Image:
    array = image.arrays[0]
    if image.path and image.path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{image.path} is a JPEG, whose compression changes label values. Save labels as PNG or TIFF.")
    if isinstance(array, Paletted) and not _reordered(array):
        return _derived(image, array.indices)
    return _decoded(image) if "S" in image.axes else image


def _reordered(array: Paletted) -> bool:
    """Editors that shrink a file shuffle its palette, and then the black background is no longer index 0."""
    commonest = np.bincount(array.indices[(slice(4096),) * array.indices.ndim].ravel()).argmax()
    return bool(array.palette[0].any() and not array.palette[commonest].any())


def _derived(image: Image, labels: LazyArray) -> Image:
    return replace(image, arrays=(labels,), axes=image.axes.replace("S", ""), reopen=partial(_opened, image))


class _ColourCoded(LazyArray):
    def __init__(self, source: Image, colours: np.ndarray) -> None:
        self.source, self.colours = source, colours
        shape = [n for axis, n in zip(source.axes, source.shape, strict=True) if axis != "S"]
        super().__init__(
            shape, np.uint8, lambda index: np.searchsorted(colours, _packed(source, index)).astype(np.uint8)
        )


def _decoded(image: Image) -> Image:
    shape = _ColourCoded(image, np.zeros(1)).shape
    colours = np.zeros(1, np.int64)
    for box in tiles(shape, (*(1,) * (len(shape) - 2), 2048, 2048)):
        colours = np.union1d(colours, _packed(image, box))
        if len(colours) > MAX_CLASSES:
            break
    red, green, blue = (colours >> shift & 0xFFFF for shift in (32, 16, 0))
    if np.all((red == green) & (green == blue)):  # ids that were saved as grey RGB
        ids = LazyArray(shape, image.dtype, lambda index: (_packed(image, index) & 0xFFFF).astype(image.dtype))
        return _derived(image, ids)
    if len(colours) > _MOST_COLOURS:
        raise InputError(
            f"{image.path} has more than {_MOST_COLOURS} colours, so they cannot be classes. "
            "Paint with a hard brush, and save the strokes without the picture."
        )
    return _numbered(image, colours)


def _numbered(image: Image, colours: np.ndarray) -> Image:
    drop = 8 * (image.dtype.itemsize > 1)
    names = {
        number: "#" + bytes((colour >> shift & 0xFFFF) >> drop for shift in (32, 16, 0)).hex()
        for number, colour in enumerate(colours.astype(np.int64).tolist())
        if number
    }
    labels = _derived(image, _ColourCoded(image, colours))
    return replace(labels, classes=named_classes(names, names, names), reopen=partial(_numbered, image, colours))


def _packed(image: Image, index: tuple[slice, ...]) -> np.ndarray:
    """Each pixel's colour as one number; 0 where it is transparent."""
    at = image.axes.index("S")
    samples = np.moveaxis(np.asarray(image.arrays[0][(*index[:at], slice(None), *index[at:])]), at, 0).astype(np.int64)
    red, green, blue = samples[:3] if len(samples) > 2 else (samples[0],) * 3
    packed = red << 32 | green << 16 | blue
    return packed * (samples[-1] > 0) if len(samples) in (2, 4) else packed
