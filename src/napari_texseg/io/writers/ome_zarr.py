"""Writing OME-Zarr 0.4."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc

from ...data.boxes import pyramid_shapes
from .. import metadata
from .result_file import ResultFile

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def require_levels(path: Path, result: ResultFile, edge: int) -> list[Any]:
    """The arrays of a pyramid, made if they are not there. Without `describe`, no reader takes them for an image."""
    group = zarr.open_group(path, mode="a", zarr_format=2)
    return [
        group.require_array(
            str(level),
            shape=shape,
            dtype=result.output.dtype,
            chunks=(*(1,) * (len(shape) - 2), *(min(edge, n) for n in shape[-2:])),
            compressors=Blosc("zstd" if result.output.dtype.kind == "u" else "lz4", 1),
            fill_value=0,
            config={"write_empty_chunks": True},  # finding out which are empty costs more than writing them
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for level, shape in enumerate(pyramid_shapes(result.shape))
    ]


def describe(path: Path, result: ResultFile) -> None:
    sizes, (title, origin), interval = result.pixel_size, result.place, result.image.frame_interval
    units = dict.fromkeys(sizes, "micrometer") | ({"T": "second"} if interval else {})
    axes = [{"name": a.lower(), "type": _TYPES[a]} | ({"unit": units[a]} if a in units else {}) for a in result.axes]
    steps = [(sizes | {"T": interval or 1.0}).get(a, 1.0) for a in result.axes]
    shift = [origin.get(a, 0.0) if a in sizes else 0.0 for a in result.axes]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [*steps[:-2], *(step * 2**level for step in steps[-2:])]},
                *[{"type": "translation", "translation": shift}] * any(shift),
            ],
        }
        for level in range(len(pyramid_shapes(result.shape)))
    ]
    fields: dict[str, Any] = {
        "multiscales": [{"version": "0.4", "name": title or result.output.name, "axes": axes, "datasets": datasets}]
    }
    fields[metadata.NOTE] = result.note
    if result.classes:
        fields["image-label"] = {
            "version": "0.4",
            "colors": [{"label-value": c.id, "rgba": [*c.rgb, 255]} for c in result.classes],
            "properties": [{"label-value": c.id, "name": c.name} for c in result.classes],
        }
    if result.output.bands:
        coarsest = zarr.open_array(path / datasets[-1]["path"], mode="r")  # type: ignore[operator]
        first: Any = np.nan_to_num(coarsest[tuple(slice(None) if a in "CYX" else 0 for a in result.axes)])
        limits = [
            (0.0, 1.0) if result.output.name == "probabilities" else (float(b.min()), float(b.max())) for b in first
        ]
        fields["omero"] = {
            "channels": [
                {
                    "label": name,
                    "color": "FFFFFF",
                    "active": not index,
                    "window": {"min": a, "max": b, "start": a, "end": b},
                }
                for index, (name, (a, b)) in enumerate(zip(result.output.bands, limits, strict=True))
            ]
        }
    zarr.open_group(path, mode="r+").update_attributes(fields)
