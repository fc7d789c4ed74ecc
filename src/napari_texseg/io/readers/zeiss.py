"""Reading CZI."""

import weakref
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from ...data.image import Image
from ...data.lazy import LazyArray, by_planes
from .. import metadata
from .data_set import DataSet

_SEPARATE = "VIRHB"  # each view, illumination, rotation, phase and block is an image of its own


def read(path: Path) -> DataSet:
    file = czi.CziReader(str(path))
    closing = ExitStack()
    weakref.finalize(closing, file.close)  # once no scene is in use
    described = ElementTree.fromstring(file.raw_metadata or "<none/>")
    titles = {s.get("Index"): s.get("Name") for s in described.iterfind(".//Dimensions/S/Scenes/Scene")}
    areas = list(file.scenes_bounding_rectangle_no_pyramid.items()) or [
        (None, file.total_bounding_rectangle_no_pyramid)
    ]
    separate = _loops(file, _SEPARATE)
    scenes: list[Any] = [
        (*area, dict(zip(separate, at, strict=True))) for area in areas for at in product(*separate.values())
    ]
    names = [
        " ".join([titles.get(str(number)) or "", *(f"{axis}{n}" for axis, n in fixed.items())]).strip()
        for number, _, fixed in scenes
    ]
    return DataSet(lambda scene: _image(file, described, closing, *scenes[scene]), names)


def _loops(file: Any, axes: str) -> dict[str, range]:
    spans = {axis: range(*file.total_bounding_box.get(axis, (0, 1))) for axis in axes}
    return {axis: span for axis, span in spans.items() if len(span) > 1}


def _image(file: Any, described: Any, owner: object, number: int | None, area: Any, fixed: dict[str, int]) -> Image:
    left, top, width, height = area
    loops: dict[str, Any] = _loops(file, "TCZ")
    corners = [file.read(roi=(left, top, 1, 1), plane={"C": c}, scene=number) for c in loops.get("C", [0])]
    colour = all(corner.shape[-1] > 1 for corner in corners)
    # Colour is stored as blue, green, red. Beside grey channels, its samples are channels too.
    channels = [(c, s) for c, corner in enumerate(corners) for s in ([0] if colour else range(corner.shape[-1])[::-1])]

    def read_plane(background: float, at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        rows, columns, *samples = within
        roi = (left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start)
        plane = dict(zip(loops, at, strict=True))
        channel, sample = channels[plane.get("C", 0)]
        pixels = file.read(roi, fixed | plane | {"C": channel}, number, background_pixel=(background,) * 3)
        return pixels[..., 2::-1][..., samples[0]] if colour else pixels[..., sample]

    axes = "".join(loops) + "YX" + "S" * colour
    counts = [len(channels) if axis == "C" else len(span) for axis, span in loops.items()]
    shape, dtype, lock = (*counts, height, width, *(3,) * colour), np.result_type(*corners), Lock()
    on_black, on_white = (by_planes(shape, dtype, len(loops), partial(read_plane, level)) for level in (0.0, 1.0))

    def read(at: tuple[slice, ...]) -> np.ndarray:
        """What no tile of a mosaic covers takes the background's colour, and so can be told from black."""
        with lock:
            block = on_black[at]
            unscanned = False if block.all() else block != on_white[at]
        return np.ma.masked_array(block, unscanned) if np.any(unscanned) else block

    array = LazyArray(shape, dtype, read)
    array.owner = owner
    distances = described.iterfind("Metadata/Scaling/Items/Distance")
    sizes = metadata.calibration(axes, {d.get("Id"): metadata.micrometres(d.findtext("Value"), "m") for d in distances})
    names = [channel.get("Name", "") for channel in described.iterfind(".//Image/Dimensions/Channels/Channel")]
    return Image(
        (array,),
        axes,
        sizes,
        tuple(names),
        frame_interval=metadata.seconds(described.findtext(".//Dimensions/T/Positions/Interval/Increment"), "s"),
        places=(metadata.place({axis: at * sizes[axis] for axis, at in (("Y", top), ("X", left)) if axis in sizes}),),
    )
