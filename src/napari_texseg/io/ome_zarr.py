"""OME-Zarr 0.4 and 0.5, the bioformats2raw layout and plain Zarr in; OME-Zarr 0.4 out."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc

from ..errors import InputError
from ..image import Image, default_axes
from . import metadata
from .layout import Layout

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def read(path: Path, scene: int) -> Image:
    node = zarr.open(path, mode="r")
    members = [node] if isinstance(node, zarr.Array) or "multiscales" in _ome(node) else _images_in(node)
    metadata.check_index("scene", scene, len(members))
    member: Any = members[scene]
    if isinstance(member, zarr.Array):
        names: Any = member.attrs.get("_ARRAY_DIMENSIONS") or getattr(member.metadata, "dimension_names", None)
        axes = _axes(names, member.shape) if names and {"x", "X"} & set(names) else _plain_axes(member.shape)
        return Image((member,), axes, scenes=len(members))
    fields = _ome(member)
    pyramid = fields["multiscales"][0]
    arrays: tuple[Any, ...] = tuple(member[dataset["path"]] for dataset in pyramid["datasets"])
    described: list[Any] = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    axes = _axes([{"time": "t", "channel": "c"}.get(a.get("type"), a["name"]) for a in described], arrays[0].shape)
    scale = _scale(pyramid["datasets"][0], len(axes)) * _scale(pyramid, len(axes))
    sizes = {axis: metadata.micrometres(s, a.get("unit")) for axis, s, a in zip(axes, scale, described, strict=True)}
    labels = tuple(channel.get("label", "") for channel in fields.get("omero", {}).get("channels", ()))
    classes, _ = metadata.from_note(member.attrs.get(metadata.NOTE))
    return Image(
        arrays, axes, metadata.calibration(axes, sizes), labels if all(labels) else (), classes, scenes=len(members)
    )


def _ome(group: Any) -> Any:
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images_in(group: Any) -> list[Any]:
    """The series of a bioformats2raw layout, the fields of a plate, or the arrays of a plain group."""
    found = []
    with warnings.catch_warnings(action="ignore"):  # about the XML file that bioformats2raw leaves
        members = sorted(group.members(), key=lambda pair: (len(pair[0]), pair[0]))
    for _, member in members:
        found += [member] if isinstance(member, zarr.Array) or "multiscales" in _ome(member) else _images_in(member)
    if not found and not group.path:
        raise InputError("this Zarr group holds no image.")
    return found


def _axes(names: Sequence[Any], shape: Sequence[int]) -> str:
    letters = {"time": "T", "channel": "C"}
    return metadata.known_axes([letters.get(name, str(name).upper()) for name in names], shape)


def _plain_axes(shape: Sequence[int]) -> str:
    """With no names, many axes are in OME's order; --axes corrects that."""
    return "TCZYX"[-len(shape) :] if len(shape) == 5 or (len(shape) == 4 and shape[-1] > 4) else default_axes(shape)


def _scale(owner: Any, ndim: int) -> np.ndarray:
    scales = [t["scale"] for t in owner.get("coordinateTransformations", ()) if t["type"] == "scale"]
    return np.array(scales[0] if scales else [1.0] * ndim)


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
