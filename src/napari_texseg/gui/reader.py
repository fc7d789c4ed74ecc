"""Napari's contributions that need no widget: the lazy reader and the sample data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import samples
from ..data.boxes import spread_tiles
from ..data.image import Image, arranged
from ..io.readers.images import is_image, open_image
from . import colours

LayerData = tuple[Any, dict[str, Any], str]
_LARGEST_TEXTURE = 8192


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return read if isinstance(path, str) and is_image(Path(path)) else None


def read(path: str) -> list[LayerData]:
    """One layer for each channel, with the file's pyramid and pixel size."""
    image = open_image(path)
    lengths = dict(zip(image.roles, image.shape, strict=True))
    axes = "".join(axis for axis in "PTZYX" if axis in "YX" or lengths.get(axis, 1) > 1)
    sizes = dict(zip("ZYX", image.spacing, strict=True))
    placement = {
        "scale": [sizes.get(axis) or 1 for axis in axes],
        "units": ["um" if sizes.get(axis) else "pixel" for axis in axes],
        "axis_labels": list(axes.lower()),
    }
    levels = [arranged(level, image.roles, "C" + axes + "S") for level in image.levels]
    while max(levels[-1].shape[-3:-1]) > _LARGEST_TEXTURE:
        levels.append(levels[-1][..., ::4, ::4, :])
    name = Path(path).name.split(".")[0] or Path(path).name
    if image.classes:
        return [
            (
                _data([level[0, ..., 0] for level in levels]),
                {"name": name, "colormap": colours.colormap(image.classes), **placement},
                "labels",
            )
        ]
    limits = _limits(image)
    if image.colour:
        whole = (0, 255) if image.dtype == np.uint8 else (min(a for a, _ in limits), max(b for _, b in limits))
        return [
            (
                _data([level[0, ..., :3] for level in levels]),
                {"name": name, "rgb": True, "contrast_limits": whole, **placement},
                "image",
            )
        ]
    layers: list[LayerData] = []
    for index, (channel, sample) in enumerate(np.ndindex(len(levels[0]), image.channels // len(levels[0]))):
        looks: dict[str, Any] = {"name": name, "rgb": False, "contrast_limits": limits[index]}
        if image.channels > 1:
            own = image.channel_names[index] if len(image.channel_names) == image.channels else f"channel {index}"
            tint = ("red", "green", "blue", "magenta", "cyan", "yellow")[index % 6]
            looks |= {
                "name": f"{name} {own}",
                "colormap": tint,
                "blending": "additive" if index else "translucent_no_depth",
            }
        layers.append((_data([level[channel, ..., sample] for level in levels]), looks | placement, "image"))
    return layers


def _data(levels: list[Any]) -> Any:
    return levels if len(levels) > 1 else levels[0]


def _limits(image: Image) -> list[tuple[float, float]]:
    level = len(image.arrays) - 1
    blocks = [image.read(box, level) for box in spread_tiles(image.grid(level), (1, 1, 1, 256, 256), 8)]
    pixels = np.concatenate([block.reshape(len(block), -1) for block in blocks], axis=1).astype(float)
    ranges = np.percentile(np.nan_to_num(pixels, posinf=0, neginf=0), [0.1, 99.9], axis=1).T.tolist()
    return [(low, high if high > low else low + 1) for low, high in ranges]


def textures() -> list[LayerData]:
    return _sample_layers(samples.textures())


def tissue() -> list[LayerData]:
    return _sample_layers(samples.tissue())


def _sample_layers(sample: samples.Sample) -> list[LayerData]:
    strokes = {"name": f"{sample.name} strokes", "colormap": colours.colormap(), "opacity": 1.0}
    strokes["metadata"] = {"class names": dict(sample.class_names)}
    return [(sample.image, {"name": sample.name}, "image"), (sample.strokes, strokes, "labels")]
