"""ND2, CZI, LIF and MRC, through their own readers."""

import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...data.image import Image
from .. import metadata
from .lazy import LazyArray, by_planes


def read_nd2(path: Path, scene: int) -> Image:
    import nd2

    file = nd2.ND2File(path)
    leading = sum(axis not in "CYXS" for axis in file.sizes)
    loops, frame = file.shape[:leading], file.shape[leading:]

    def read(at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        return file.read_frame(int(np.ravel_multi_index(at, loops)) if at else 0).reshape(frame)[within]

    array, axes = by_planes(file.shape, file.dtype, leading, read), metadata.known_axes(list(file.sizes), file.shape)
    weakref.finalize(array, file.close)
    channels = [] if file.is_legacy else file.metadata.channels or []
    calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = {axis: size for axis, size, known in zip("XYZ", file.voxel_size(), calibrated, strict=True) if known}
    return Image((array,), axes, metadata.calibration(axes, sizes), tuple(c.channel.name for c in channels))


def read_czi(path: Path, scene: int) -> Image:
    from pylibCZIrw import czi

    closing = ExitStack()
    file = closing.enter_context(czi.open_czi(str(path)))
    scenes = list(file.scenes_bounding_rectangle.items()) or [(None, file.total_bounding_rectangle)]
    metadata.check_index("scene", scene, len(scenes))
    number, (left, top, width, height) = scenes[scene]
    loops = {
        axis: range(*file.total_bounding_box[axis]) for axis in "TCZ" if len(range(*file.total_bounding_box[axis])) > 1
    }
    corner = file.read(roi=(left, top, 1, 1), scene=number)
    colour = corner.shape[-1] > 1

    def read(at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        rows, columns, *samples = within
        roi = (left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start)
        plane = file.read(
            roi=roi, plane={axis: loops[axis][i] for axis, i in zip(loops, at, strict=True)}, scene=number
        )
        return plane[..., 2::-1][..., samples[0]] if colour else plane[..., 0]  # stored as blue, green, red

    axes = "".join(loops) + "YX" + "S" * colour
    array = by_planes((*map(len, loops.values()), height, width, *(3,) * colour), corner.dtype, len(loops), read)
    weakref.finalize(array, closing.close)
    distances = ElementTree.fromstring(file.raw_metadata).iterfind("Metadata/Scaling/Items/Distance")
    sizes = {d.get("Id", ""): metadata.micrometres(d.findtext("Value"), "m") for d in distances}
    return Image((array,), axes, metadata.calibration(axes, sizes), scenes=len(scenes))


def read_lif(path: Path, scene: int) -> Image:
    import liffile

    file = liffile.LifFile(path)
    metadata.check_index("scene", scene, len(file.images))
    series: Any = file.images[scene]
    axes = metadata.known_axes(series.dims, series.shape)
    leading = len(axes) - 2 - axes.endswith("S")

    def read(at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        return series.frame(**dict(zip(series.dims, at, strict=False)))[within]

    array = by_planes(series.shape, series.dtype, leading, read)
    weakref.finalize(array, file.close)
    steps = {a: abs(c[1] - c[0]) for a, c in series.coords.items() if a in ("Z", "Y", "X") and len(c) > 1}
    sizes = {axis: metadata.micrometres(step, "m") for axis, step in steps.items()}
    return Image((array,), axes, metadata.calibration(axes, sizes), scenes=len(file.images))


def read_mrc(path: Path, scene: int) -> Image:
    import mrcfile

    def read(index: tuple[slice, ...]) -> np.ndarray:
        with mrcfile.mmap(path, permissive=True) as file:
            return np.array(file.data[index])

    with mrcfile.mmap(path, permissive=True) as file:
        shape, dtype, header, voxel = file.data.shape, file.data.dtype, file.header, file.voxel_size
        # Columns, rows and sections may run along any of the cell's axes.
        along = (
            "xyz"[int(n) - 1] if 1 <= n <= 3 else own
            for n, own in zip((header.mapc, header.mapr, header.maps), "xyz", strict=True)
        )
        sizes = {axis: metadata.micrometres(voxel[name], "Å") for axis, name in zip("XYZ", along, strict=True)}
        if file.is_image_stack():
            del sizes["Z"]
    axes = "TZYX"[-len(shape) :]
    return Image((LazyArray(shape, dtype, read),), axes, metadata.calibration(axes, sizes))
