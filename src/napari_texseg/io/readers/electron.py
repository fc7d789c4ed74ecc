"""Reading the electron microscopists' MRC, DM3 and DM4."""

from pathlib import Path
from typing import Any

import numpy as np

from ...data.image import Image
from ...data.lazy import LazyArray
from ...errors import InputError
from .. import metadata
from .data_set import DataSet

_IMOD_STAMP, _SIGNED_BYTES = 1146047817, 1


def read_mrc(path: Path) -> DataSet:
    import mrcfile

    def read(index: tuple[slice, ...]) -> np.ndarray:
        with mrcfile.mmap(path, permissive=True) as file:
            return np.array(file.data[index]).view(dtype)

    with mrcfile.mmap(path, permissive=True) as file:
        shape, dtype, header, voxel = file.data.shape, file.data.dtype, file.header, file.voxel_size
        stamp, flags = np.frombuffer(header.tobytes(), header.nx.dtype, 2, offset=152)
        if dtype == np.int8 and stamp == _IMOD_STAMP and not flags & _SIGNED_BYTES:
            dtype = np.dtype(np.uint8)
        # Columns, rows and sections may run along any of the cell's axes.
        along = (
            "xyz"[int(n) - 1] if 1 <= n <= 3 else own
            for n, own in zip((header.mapc, header.mapr, header.maps), "xyz", strict=True)
        )
        sizes = {axis: metadata.micrometres(voxel[name], "Å") for axis, name in zip("XYZ", along, strict=True)}
        if file.is_image_stack():
            del sizes["Z"]
    axes = "TZYX"[-len(shape) :]
    return DataSet.of(Image((LazyArray(shape, dtype, read),), axes, metadata.calibration(axes, sizes)))


def read_gatan(path: Path) -> DataSet:
    from rsciio.digitalmicrograph import file_reader

    signals = file_reader(str(path), lazy=True)
    names = [signal["metadata"]["General"].get("title", "") for signal in signals]
    return DataSet(lambda scene: _gatan_image(signals[scene]), names if len(names) > 1 else [""])


def _gatan_image(signal: Any) -> Image:
    data, along = signal["data"], signal["axes"]
    if data.ndim < 2 or data.dtype.names:
        raise InputError("it holds a spectrum or a colour picture, not a micrograph. Export it as TIFF.")
    spectral = [str(axis.get("units")).endswith("eV") for axis in along]
    spatial = iter("TZYX"[sum(spectral) - data.ndim :])
    axes = "".join("C" if energies else next(spatial) for energies in spectral)
    sizes = {
        letter: metadata.micrometres(axis.get("scale"), axis.get("units"))
        for letter, axis in zip(axes, along, strict=True)
    }
    return Image((data,), axes, metadata.calibration(axes, sizes))
