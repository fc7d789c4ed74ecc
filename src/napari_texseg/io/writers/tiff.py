"""Writing tiled, pyramidal OME-TIFF, or a plain TIFF that ImageJ opens."""

import re
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...data.boxes import tiles
from ...data.image import ArrayLike, arranged
from ...engine.parallel import workers
from .result_file import ResultFile

_TILE, _MOST_PLAIN_BYTES = 512, 256 * 2**20


def suits_imagej(target: Path, result: ResultFile) -> bool:
    small = prod(result.shape) * result.output.dtype.itemsize <= _MOST_PLAIN_BYTES
    return small and result.output.dtype != np.uint32 and not target.stem.lower().endswith(".ome")


def write_plain(path: Path, values: ArrayLike, result: ResultFile) -> None:
    sizes, axes = result.pixel_size, "".join(axis for axis in "TZCYX" if axis in result.axes)
    fields = {"axes": axes, "Info": result.note, "spacing": sizes.get("Z"), "finterval": result.image.frame_interval}
    options = _options(result)
    if {"Y", "X"} <= sizes.keys():
        fields["unit"], options["resolution"] = "um", [1 / sizes[axis] for axis in "XY"]
    fields = {key: value for key, value in fields.items() if value}
    tifffile.imwrite(path, arranged(np.asarray(values), result.axes, axes), imagej=True, metadata=fields, **options)


def write(path: Path, levels: Sequence[ArrayLike], result: ResultFile) -> None:
    tile, sizes = [min(_TILE, -(-n // 16) * 16) for n in result.shape[-2:]], result.pixel_size
    options: dict[str, Any] = _options(result) | {"tile": tile, "dtype": result.output.dtype, "buffersize": 2**25}
    with tifffile.TiffWriter(path, bigtiff=levels[0].nbytes > 2**31, ome=True) as writer:
        for index, level in enumerate(levels):
            role: dict[str, Any] = (
                {"subfiletype": 1, "metadata": None}
                if index
                else {"subifds": len(levels) - 1, "metadata": _ome(result)}
            )
            per_centimetre = [1e4 / 2**index / sizes[axis] for axis in "XY" if axis in sizes]
            if len(per_centimetre) == 2 and max(per_centimetre) < 2**32:  # the most that the tag holds
                role |= {"resolution": per_centimetre, "resolutionunit": "CENTIMETER"}
            writer.write(_tiles(level, tile), shape=level.shape, **options, **role)


def _options(result: ResultFile) -> dict[str, Any]:
    options = {
        "photometric": "minisblack",
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "maxworkers": workers(),
    }
    if result.classes and result.output.dtype == np.uint8:  # or viewers show ids 1, 2, 3 as an empty, black image
        options |= {"photometric": "palette", "colormap": result.palette().T.astype(np.uint16) * 257}
    return options


def _ome(result: ResultFile) -> dict[str, Any]:
    fields: dict[str, Any] = {"axes": result.axes, "Description": result.note}
    fields |= {f"PhysicalSize{axis}": size for axis, size in result.pixel_size.items()}
    (name, origin), planes = result.place, prod(result.shape[:-2])
    if name:
        fields["Name"] = _xml_text(name)
    if origin:
        fields["Plane"] = {f"Position{axis}": [at] * planes for axis, at in origin.items()}
        fields["Plane"] |= {f"Position{axis}Unit": ["µm"] * planes for axis in origin}
    if result.image.frame_interval:
        fields["TimeIncrement"] = result.image.frame_interval
    if result.output.bands:
        fields["Channel"] = {"Name": list(map(_xml_text, result.output.bands))}
    return fields


def _xml_text(text: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", text)


def _tiles(level: ArrayLike, tile: Sequence[int]) -> Iterator[np.ndarray]:
    planes = (1,) * (len(level.shape) - 2)
    for box in tiles(level.shape, (*planes, tile[0], 32 * tile[1])):
        band = np.asarray(level[box])[(0,) * len(planes)]
        yield from (band[:, x : x + tile[1]] for x in range(0, band.shape[1], tile[1]))
