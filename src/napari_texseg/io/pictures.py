"""PNG and JPEG."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin
from PIL.Image import fromarray
from PIL.ImageFile import ImageFile

from ..errors import InputError
from ..image import ArrayLike, Image
from . import metadata
from .deferred import deferred
from .layout import Layout

MAX_PIXELS = 2**30  # these formats cannot be read or written in parts


def header(path: Path) -> ImageFile:
    """Pillow's lazy view of the file, under our limit on size and not its own."""
    picture = (PngImagePlugin.PngImageFile if path.suffix.lower() == ".png" else JpegImagePlugin.JpegImageFile)(path)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise InputError(f"it is past the limit of {MAX_PIXELS} pixels for this format. Convert it to a tiled TIFF.")
    return picture


def read(path: Path, scene: int) -> Image:
    with header(path) as picture:
        deep = picture.format == "PNG" and "16" in str(picture.tile[0].args)
        palette = (
            np.reshape(list(picture.palette.palette), (-1, 3)) if picture.mode == "P" and picture.palette else None
        )
        grey = picture.mode in ("1", "L", "LA", "I", "I;16") or (
            palette is not None and not np.ptp(palette, axis=1).any()
        )
        mode = "L" if grey else "RGBA" if picture.mode == "RGBA" else "RGB"
        classes, sizes = metadata.from_note(picture.info.get("Description"))
        shape = (picture.height, picture.width) if grey else (picture.height, picture.width, len(mode))
        if deep and "LA" in str(picture.tile[0].args):  # Pillow calls 16-bit grey with alpha RGBA
            shape = shape[:2]

    def load() -> np.ndarray:
        if deep:  # Pillow would drop the lower 8 bits of colour
            pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return pixels[..., : shape[2]] if len(shape) == 3 else pixels[..., 0]
        with header(path) as picture:
            picture.info.pop("transparency", None)
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))

    return Image((deferred(shape, np.uint16 if deep else np.uint8, load),), "YXS"[: len(shape)], sizes, classes=classes)


def palette_indices(path: Path) -> np.ndarray | None:
    with header(path) as picture:
        return np.asarray(picture) if picture.mode == "P" else None


def check_fits(layout: Layout) -> None:
    if np.prod(layout.shape[:-2]) > 1 or np.prod(layout.shape) > MAX_PIXELS or layout.output.dtype not in ("u1", "u2"):
        raise InputError(
            f"PNG holds one plane of up to {MAX_PIXELS} whole numbers below 65536, but the {layout.output.name} "
            f"are {layout.axes} {layout.shape} of {layout.output.dtype}. Write .ome.tif or .ome.zarr."
        )


def write(path: Path, values: ArrayLike, layout: Layout) -> None:
    picture = fromarray(np.asarray(values).reshape(layout.shape[-2:]))
    if layout.output.dtype == np.uint8:
        picture.putpalette(layout.palette().tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", metadata.note(layout.classes, layout.pixel_size))
    picture.save(path, "PNG", pnginfo=text, compress_level=3)
