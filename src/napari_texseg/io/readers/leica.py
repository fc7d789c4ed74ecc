"""Reading LIF."""

from pathlib import Path
from typing import Any

import liffile
import numpy as np

from ...data.image import Image
from ...data.lazy import LazyArray
from ...errors import InputError
from .. import metadata
from .data_set import DataSet

_AXES = {1: "X", 2: "Y", 3: "Z", 4: "T", 5: "λ", 9: "Λ", 10: "M"}
_RED_GREEN_BLUE = ["1", "2", "3"]  # their tags


def read(path: Path) -> DataSet:
    with liffile.LifFile(path) as file:
        images = [(image.xml_element, image.memory_block.offset, image.is_flim) for image in file.images]
        names = [image.path for image in file.images]
    return DataSet(lambda scene: _image(path, *images[scene]), names)


def _image(path: Path, element: Any, offset: int, is_flim: bool) -> Image:
    """Straight from the strides that the file states: rows may be padded, and channels may alternate line by line."""
    if is_flim:
        raise InputError("this scene holds photon counts, not an image. Choose another scene.")
    described = element.find("Data/Image/ImageDescription")
    every = described.findall("Dimensions/DimensionDescription")
    dims = [d for d in every if int(d.get("NumberOfElements")) > 1]
    dims.sort(key=lambda d: -int(d.get("BytesInc")))
    channels = sorted(
        described.findall("Channels/ChannelDescription"), key=lambda c: (c.get("ChannelTag"), int(c.get("BytesInc")))
    )
    colour = [c.get("ChannelTag") for c in channels] == _RED_GREEN_BLUE
    shape, strides = ([int(d.get(key)) for d in dims] for key in ("NumberOfElements", "BytesInc"))
    types, starts = [_type(c) for c in channels], [offset + int(c.get("BytesInc")) for c in channels]
    at = len(dims) if colour else min(sum(step > max(starts) - min(starts) for step in strides), len(dims) - 2)
    several, dtype = len(channels) > 1, np.result_type(*types)

    def read_box(index: tuple[slice, ...]) -> np.ndarray:
        mapped, own = np.memmap(path, np.uint8, "r"), index[at] if several else slice(1)
        within = index[:at] + index[at + 1 :] if several else index
        parts = [np.ndarray(shape, t, mapped, s, strides)[within] for t, s in zip(types[own], starts[own], strict=True)]
        return np.stack(parts, at, dtype=dtype) if several else np.array(parts[0])

    letters = [_AXES.get(int(d.get("DimID")), "?") for d in dims]
    steps = {
        letter: (abs(float(d.get("Length"))) / (n - 1), d.get("Unit"))
        for letter, d, n in zip(letters, dims, shape, strict=True)
    }
    origin = {
        letter: metadata.position(d.get("Origin"), d.get("Unit")) for letter, d in zip(letters, dims, strict=True)
    }
    full = [*shape[:at], *[len(channels)] * several, *shape[at:]]
    axes = metadata.known_axes([*letters[:at], *("S" if colour else "C") * several, *letters[at:]], full)
    array = LazyArray(full, dtype, read_box)
    array[(0,) * len(full)]  # fails now if the file is cut short
    sizes = metadata.calibration(axes, {letter: metadata.micrometres(*step) for letter, step in steps.items()})
    tiles = element.findall('Data/Image/Attachment[@Name="TileScanInfo"]/Tile') if "M" in letters else []
    origins = [{a: metadata.position(tile.get(f"Pos{a}"), "m") for a in "ZYX"} for tile in tiles] or [origin]
    return Image(
        (array,),
        axes,
        sizes,
        tuple(c.findtext('ChannelProperty[Key="DyeName"]/Value', "") for c in channels),
        frame_interval=metadata.seconds(*steps["T"]) if "T" in steps else None,
        places=tuple(map(metadata.place, origins)),
    )


def _type(channel: Any) -> np.dtype:
    size = next(size for size in (1, 2, 4, 8) if int(channel.get("Resolution")) <= 8 * size)
    return np.dtype(f"<{'uf'[int(channel.get('DataType'))]}{size}")
