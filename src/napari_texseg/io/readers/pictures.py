"""Reading PNG and JPEG."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin
from PIL.ImageFile import ImageFile

from ...data.image import Image
from ...errors import InputError
from .. import metadata
from .lazy import Paletted, deferred

MAX_PIXELS = 2**30  # these formats cannot be read or written in parts


def _header(path: Path) -> ImageFile:
    """Pillow's lazy view of the file, under our limit on size and not its own."""
    with path.open("rb") as file:
        png = file.read(4) == b"\x89PNG"
    picture = (PngImagePlugin.PngImageFile if png else JpegImagePlugin.JpegImageFile)(path)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise InputError(f"it is past the limit of {MAX_PIXELS} pixels for this format. Convert it to a tiled TIFF.")
    return picture


def read(path: Path, scene: int) -> Image:
    with _header(path) as picture:
        stored = str(picture.tile[0].args) if picture.format == "PNG" else ""
        grey = picture.mode in ("1", "L", "LA", "I", "I;16") or "LA" in stored
        mode = "L" if grey else picture.mode if picture.mode in ("P", "RGBA") else "RGB"
        palette = bytes(picture.palette.palette).ljust(768, b"\0") if mode == "P" and picture.palette else None
        classes, sizes = metadata.from_note(picture.info.get("Description"))
        shape = (picture.height, picture.width, *(len(mode),) * (len(mode) > 1))

    def load() -> np.ndarray:
        if "16" in stored:  # Pillow would drop the lower 8 bits of colour
            pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return pixels[..., 0] if grey else pixels[..., : len(mode)]
        with _header(path) as picture:
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))

    array = deferred(shape, np.uint16 if "16" in stored else np.uint8, load)
    if palette:
        colours = np.frombuffer(palette, np.uint8).reshape(-1, 3)
        array = Paletted(array, colours if np.ptp(colours, axis=1).any() else colours[:, 0])
    return Image((array,), "YXS"[: array.ndim], sizes, classes=classes)
