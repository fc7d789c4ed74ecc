"""Reading OME-Zarr 0.4 and 0.5, the bioformats2raw layout and plain Zarr."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ...data.image import Image, default_axes
from ...errors import InputError
from .. import metadata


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
