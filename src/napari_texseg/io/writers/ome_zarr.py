"""Writing OME-Zarr 0.4."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc

from .. import metadata
from .result_file import Layout

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def require_levels(path: Path, layout: Layout, edge: int) -> list[Any]:
    """The arrays of a pyramid, made if they are not there. Without `describe`, no reader takes them for an image."""
    group = zarr.open_group(path, mode="a", zarr_format=2)
    return [
        group.require_array(
            str(level),
            shape=shape,
            dtype=layout.output.dtype,
            chunks=(*(1,) * (len(shape) - 2), *(min(edge, n) for n in shape[-2:])),
            compressors=Blosc("zstd" if layout.output.dtype.kind == "u" else "lz4", 1),
            fill_value=0,
            config={"write_empty_chunks": True},  # finding out which are empty costs more than writing them
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for level, shape in enumerate(layout.level_shapes())
    ]


def describe(path: Path, layout: Layout) -> None:
    sizes = layout.pixel_size
    axes = [
        {"name": a.lower(), "type": _TYPES[a]} | ({"unit": "micrometer"} if a in sizes else {}) for a in layout.axes
    ]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [sizes.get(a, 1.0) * (2**level if a in "YX" else 1) for a in layout.axes]}
            ],
        }
        for level in range(len(layout.level_shapes()))
    ]
    fields: dict[str, Any] = {
        "multiscales": [{"version": "0.4", "name": layout.output.name, "axes": axes, "datasets": datasets}]
    }
    if layout.classes:
        fields[metadata.NOTE] = metadata.note(layout.classes, sizes)
        fields["image-label"] = {
            "version": "0.4",
            "colors": [{"label-value": c.id, "rgba": [*c.rgb, 255]} for c in layout.classes],
            "properties": [{"label-value": c.id, "name": c.name} for c in layout.classes],
        }
    if layout.output.bands:
        coarsest = zarr.open_array(path / datasets[-1]["path"], mode="r")  # type: ignore[operator]
        first: Any = np.nan_to_num(coarsest[tuple(slice(None) if a in "CYX" else 0 for a in layout.axes)])
        limits = [
            (0.0, 1.0) if layout.output.name == "probabilities" else (float(b.min()), float(b.max())) for b in first
        ]
        fields["omero"] = {
            "channels": [
                {
                    "label": name,
                    "color": "FFFFFF",
                    "active": not index,
                    "window": {"min": a, "max": b, "start": a, "end": b},
                }
                for index, (name, (a, b)) in enumerate(zip(layout.output.bands, limits, strict=True))
            ]
        }
    zarr.open_group(path, mode="r+").update_attributes(fields)
