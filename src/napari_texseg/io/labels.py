"""Label files as people save them: ids, palettes, or one colour for each class."""

from dataclasses import replace
from os import PathLike

import numpy as np

from ..boxes import tiles
from ..classes import MAX_CLASSES, named_classes
from ..errors import InputError
from ..image import Image
from .deferred import LazyArray
from .reading import open_image

_MOST_COLOURS = 64


def open_labels(path: str | PathLike[str], *, scene: int = 0, level: int = 0) -> Image:
    """Open a label image lazily. In a colour-coded one, black and transparent pixels are not painted."""
    image = open_image(path, scene=scene, level=level)
    assert image.path
    if image.path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{image.path} is a JPEG, whose compression changes label values. Save labels as PNG or TIFF.")
    if image.path.suffix.lower() == ".png":
        from .pictures import palette_indices

        if (indices := palette_indices(image.path)) is not None:
            return Image((indices,), "YX", image.pixel_size, classes=image.classes, path=image.path)
    return _decoded(image) if "S" in image.axes else image


def common_colours(files: list[Image]) -> list[Image]:
    """Give each colour the same id in every colour-coded file, whichever colours that file happens to hold."""
    coded = [image for image in files if isinstance(image.arrays[0], _ColourCoded)]
    colours = np.unique(np.concatenate([[0], *(image.arrays[0].colours for image in coded)]))
    return [_numbered(image.arrays[0].source, colours) if image in coded else image for image in files]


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
        return Image((ids,), image.axes.replace("S", ""), image.pixel_size, path=image.path)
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
    arrays, axes = (_ColourCoded(image, colours),), image.axes.replace("S", "")
    return replace(image, arrays=arrays, axes=axes, classes=named_classes(names, names, names), reopen=None)


def _packed(image: Image, index: tuple[slice, ...]) -> np.ndarray:
    """Each pixel's colour as one number; 0 where it is transparent."""
    at = image.axes.index("S")
    samples = np.moveaxis(np.asarray(image.arrays[0][(*index[:at], slice(None), *index[at:])]), at, 0).astype(np.int64)
    red, green, blue = samples[:3] if len(samples) > 2 else (samples[0],) * 3
    packed = red << 32 | green << 16 | blue
    return packed * (samples[-1] > 0) if len(samples) in (2, 4) else packed
