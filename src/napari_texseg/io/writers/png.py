"""Writing one plane of labels as PNG."""

from pathlib import Path

import numpy as np
from PIL import PngImagePlugin
from PIL.Image import fromarray

from ...data.image import ArrayLike
from ...errors import InputError
from .. import metadata
from ..readers.pictures import MAX_PIXELS
from .result_file import Layout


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
