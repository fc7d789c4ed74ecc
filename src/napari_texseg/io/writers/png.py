"""Writing one plane of labels as PNG."""

from pathlib import Path

import numpy as np
from PIL import PngImagePlugin
from PIL.Image import fromarray

from ...data.image import ArrayLike
from ...errors import InputError
from ..readers.pictures import MAX_PIXELS
from .result_file import ResultFile

_FINEST = 1e6 / 2**31  # µm; PNG counts whole pixels in a metre


def check_fits(result: ResultFile) -> None:
    if np.prod(result.shape[:-2]) > 1 or np.prod(result.shape) > MAX_PIXELS or result.output.dtype not in ("u1", "u2"):
        raise InputError(
            f"PNG holds one plane of up to {MAX_PIXELS} whole numbers below 65536, but the {result.output.name} "
            f"are {result.axes} {result.shape} of {result.output.dtype}. Write .ome.tif or .ome.zarr."
        )


def write(path: Path, values: ArrayLike, result: ResultFile) -> None:
    picture = fromarray(np.asarray(values).reshape(result.shape[-2:]))
    if result.output.dtype == np.uint8:
        picture.putpalette(result.palette().tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", result.note)
    dpi = [25400 / size for axis in "XY" if _FINEST < (size := result.pixel_size.get(axis, 0)) < 1e6]
    picture.save(path, "PNG", pnginfo=text, compress_level=3, dpi=dpi if len(dpi) == 2 else None)
