"""Reading OME-Zarr 0.4 and 0.5, the bioformats2raw layout and plain Zarr."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ...data.arrays import default_axes
from ...data.classes import MAX_CLASSES, TextureClass, named_classes
from ...data.image import Image
from ...errors import InputError
from .. import metadata
from .data_set import DataSet


def read(path: Path) -> DataSet:
    node = zarr.open(path, mode="r")
    members = [node] if isinstance(node, zarr.Array) or "multiscales" in _ome(node) else _images_in(node)
    names = [_name(member) for member in members]
    if len(set(names)) < len(names) or (not isinstance(node, zarr.Array) and "plate" in _ome(node)):
        names = [member.path for member in members]
    return DataSet(lambda scene: _image(members[scene]), names)


def _name(member: Any) -> str:
    return (not isinstance(member, zarr.Array) and _ome(member)["multiscales"][0].get("name")) or member.path


def _image(member: Any) -> Image:
    if isinstance(member, zarr.Array):
        names: Any = member.attrs.get("_ARRAY_DIMENSIONS") or getattr(member.metadata, "dimension_names", None)
        axes = _axes(names, member.shape) if names and {"x", "X"} & set(names) else _plain_axes(member.shape)
        return Image((member,), axes)
    fields = _ome(member)
    pyramid = fields["multiscales"][0]
    arrays: tuple[Any, ...] = tuple(member[dataset["path"]] for dataset in pyramid["datasets"])
    described: list[Any] = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    axes = _axes([{"time": "t", "channel": "c"}.get(a.get("type"), a["name"]) for a in described], arrays[0].shape)
    scales = [_transform(dataset, "scale", np.ones(len(axes))) for dataset in pyramid["datasets"]]
    outer, none = _transform(pyramid, "scale", np.ones(len(axes))), np.zeros(len(axes))
    shift = _transform(pyramid["datasets"][0], "translation", none) * outer + _transform(pyramid, "translation", none)
    units = [axis.get("unit") for axis in described]
    steps = dict(zip(axes, zip(scales[0] * outer, units, strict=True), strict=True))
    origin = {
        axis: metadata.position(at, unit) for axis, at, unit in zip(axes, shift, units, strict=True) if shift.any()
    }
    noted: dict[str, Any] = {"classes": _classes(fields.get("image-label", {}))}
    noted |= metadata.only_in_note(member.attrs.get(metadata.NOTE))
    return Image(
        arrays,
        axes,
        metadata.calibration(axes, {axis: metadata.micrometres(*step) for axis, step in steps.items()}),
        tuple(channel.get("label", "") for channel in fields.get("omero", {}).get("channels", ())),
        frame_interval=metadata.seconds(*steps["T"]) if "T" in steps else None,
        places=(metadata.place(origin),),
        stated_factors=tuple(tuple((scale / scales[0]).tolist()) for scale in scales) if np.all(scales) else (),
        **noted,
    )


def _classes(label: Any) -> tuple[TextureClass, ...]:
    colours = {int(c["label-value"]): "#" + bytes(c["rgba"][:3]).hex() for c in label.get("colors", ()) if "rgba" in c}
    names = {
        int(p["label-value"]): str(p.get("name") or p.get("class") or p.get("label") or "")
        for p in label.get("properties", ())
    }
    ids = sorted((colours.keys() | names.keys()) - {0})
    return named_classes(ids, names, colours) if len(ids) <= MAX_CLASSES else ()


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


def _transform(owner: Any, kind: str, default: np.ndarray) -> np.ndarray:
    return np.array(next((t[kind] for t in owner.get("coordinateTransformations", ()) if kind in t), default), float)
