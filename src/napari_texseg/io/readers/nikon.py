"""Reading ND2."""

import weakref
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from ...data.image import Image
from ...data.lazy import by_planes
from .. import metadata
from .data_set import DataSet


def read(path: Path) -> DataSet:
    file = nd2.ND2File(path)
    leading = sum(axis not in "CYXS" for axis in file.sizes)
    counts, frame = file.shape[:leading], file.shape[leading:]
    blue_first = "S" in file.sizes and not file.is_legacy

    def read_frame(at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        pixels = file.read_frame(int(np.ravel_multi_index(at, counts)) if at else 0).reshape(frame)
        return (pixels[..., ::-1] if blue_first else pixels)[within]

    array = by_planes(file.shape, file.dtype, leading, read_frame)
    weakref.finalize(array, file.close)
    axes = metadata.known_axes(list(file.sizes), file.shape)
    channels = [] if file.is_legacy else file.metadata.channels or []
    calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = {axis: size for axis, size, known in zip("XYZ", file.voxel_size(), calibrated, strict=True) if known}
    loops: dict[str, Any] = {loop.type: loop.parameters for loop in file.experiment}
    points = loops["XYPosLoop"].points if "P" in axes and "XYPosLoop" in loops else ()
    places = [metadata.place(dict(zip("XYZ", p.stagePositionUm, strict=True)), p.name or "") for p in points]
    image = Image(
        (array,),
        axes,
        metadata.calibration(axes, sizes),
        tuple(c.channel.name for c in channels),
        frame_interval=_interval(loops),
        places=tuple(places) or (metadata.place({}),),
    )
    return DataSet.of(image)


def _interval(loops: dict[str, Any]) -> float | None:
    """None where phases of the experiment ran at different rates."""
    phases = [loops["TimeLoop"]] if "TimeLoop" in loops else getattr(loops.get("NETimeLoop"), "periods", [])
    if len({phase.periodMs for phase in phases}) != 1:
        return None
    return metadata.seconds(phases[0].periodDiff.avg or phases[0].periodMs, "ms")
