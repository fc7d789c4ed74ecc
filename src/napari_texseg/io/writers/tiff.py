"""Writing tiled, pyramidal OME-TIFF."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...data.boxes import tiles
from ...data.image import ArrayLike
from ...engine.parallel import workers
from .. import metadata
from .result_file import ResultFile

_TILE = 512


def write(path: Path, levels: Sequence[ArrayLike], result: ResultFile) -> None:
    fields: dict[str, Any] = {"axes": result.axes, "Description": metadata.note(result.classes, result.pixel_size)}
    fields |= {f"PhysicalSize{axis}": size for axis, size in result.pixel_size.items()}
    if result.output.bands:
        fields["Channel"] = {"Name": [re.sub(r"[\x00-\x1f]", " ", name) for name in result.output.bands]}
    tile = [min(_TILE, -(-n // 16) * 16) for n in result.shape[-2:]]
    options: dict[str, Any] = {"photometric": "minisblack", "tile": tile, "maxworkers": workers()}
    options |= {
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "dtype": result.output.dtype,
        "buffersize": 2**25,
    }
    if result.classes and result.output.dtype == np.uint8:  # or viewers show ids 1, 2, 3 as an empty, black image
        options |= {"photometric": "palette", "colormap": result.palette().T.astype(np.uint16) * 257}
    large = levels[0].nbytes > 2**31
    with tifffile.TiffWriter(path, bigtiff=large, ome=True) as writer:
        for index, level in enumerate(levels):
            role: dict[str, Any] = (
                {"subfiletype": 1, "metadata": None} if index else {"subifds": len(levels) - 1, "metadata": fields}
            )
            if {"Y", "X"} <= result.pixel_size.keys():
                role |= {
                    "resolution": [1e4 / 2**index / result.pixel_size[a] for a in "XY"],
                    "resolutionunit": "CENTIMETER",
                }
            writer.write(_tiles(level, tile), shape=level.shape, **options, **role)


def _tiles(level: ArrayLike, tile: Sequence[int]) -> Iterator[np.ndarray]:
    planes = (1,) * (len(level.shape) - 2)
    for box in tiles(level.shape, (*planes, tile[0], 32 * tile[1])):
        band = np.asarray(level[box])[(0,) * len(planes)]
        yield from (band[:, x : x + tile[1]] for x in range(0, band.shape[1], tile[1]))
