"""Reading PNG, JPEG and BMP."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, ExifTags, JpegImagePlugin, PngImagePlugin
from PIL.Image import frombytes
from PIL.ImageFile import ImageFile

from ...data.image import Image
from ...data.lazy import Recoded, deferred, oriented
from ...errors import InputError
from .. import metadata
from . import palettes
from .data_set import DataSet

MAX_PIXELS = 2**30  # these formats cannot be read or written in parts
_KINDS = {b"\x89P": PngImagePlugin.PngImageFile, b"BM": BmpImagePlugin.BmpImageFile}
_STRETCHED = {"L;2": 85, "L;4": 17}  # Pillow stretches these greys to 8 bits


def _header(path: Path) -> ImageFile:
    """Pillow's lazy view of the file, under our limit on size and not its own."""
    with path.open("rb") as file:
        picture = _KINDS.get(file.read(2), JpegImagePlugin.JpegImageFile)(path)
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise InputError(f"it is past the limit of {MAX_PIXELS} pixels for this format. Convert it to a tiled TIFF.")
    return picture


def read(path: Path) -> DataSet:
    with _header(path) as picture:
        stored = str(picture.tile[0].args) if picture.format == "PNG" else ""
        grey = picture.mode in ("1", "L", "LA", "I", "I;16") or "LA" in stored
        keyed = picture.mode == "RGB" and "transparency" in picture.info and "16" not in stored
        mode = "L" if grey else "RGBA" if keyed else picture.mode if picture.mode in ("P", "RGBA") else "RGB"
        palette = _palette(picture) if mode == "P" else None
        turn = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        dots = zip("YX" if turn > 4 else "XY", picture.info.get("dpi", ()), strict=False)
        sizes = {axis: metadata.unless_printed(25400 / float(dpi)) for axis, dpi in dots if dpi}
        fields = metadata.from_note(picture.info.get("Description"))
        fields.setdefault("pixel_size", metadata.calibration("YX", sizes))
        shape = (picture.height, picture.width, *(len(mode),) * (len(mode) > 1))

    def load() -> np.ndarray:
        if "16" in stored:  # Pillow would drop the lower 8 bits of colour
            pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return pixels[..., 0] if grey else pixels[..., : len(mode)]
        with _header(path) as picture:
            pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
        return pixels // _STRETCHED[stored] if stored in _STRETCHED else pixels

    array: Any = oriented(deferred(shape, np.uint16 if "16" in stored else np.uint8, load), 0, turn)
    if palette is not None:
        array = palettes.shown(array, palette)
    elif stored in _STRETCHED:
        array = Recoded(array, np.arange(0, 256, _STRETCHED[stored], dtype=np.uint8))
    return DataSet.of(Image((array,), "YXS"[: array.ndim], **fields))


def _palette(picture: Any) -> np.ndarray:
    """RGBA, from a swatch of every entry, so that the picture itself is not decoded."""
    swatch = frombytes("P", (256, 1), bytes(range(256)))
    swatch.putpalette(picture.palette.palette, picture.palette.rawmode or picture.palette.mode)
    swatch.info = picture.info
    return np.asarray(swatch.convert("RGBA"))[0]
