"""Napari's contributions that need no widget: the lazy reader and the sample data."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.notifications import show_info

from .. import samples
from ..data.boxes import spread_tiles
from ..data.image import Image, arranged
from ..errors import InputError
from ..io.readers.images import is_image, open_image
from ..io.readers.labels import open_labels
from ..io.writers.names import stem
from .layers import colours
from .layers.channels import SOURCE, Source

LayerData = tuple[Any, dict[str, Any], str]
_LARGEST_TEXTURE = 8192
_TINTS = {
    "gray": r"mono|bright|\bbf\b|trans|\btd\b|\btl\b|\bdic\b|phase|\bph\b",
    "blue": r"dapi|hoechst|405|bfp|blue",
    "cyan": r"cfp|cyan|445",
    "yellow": r"yfp|yellow|514",
    "magenta": r"cy5|cy7|far.?red|633|64\d|draq",
    "green": r"gfp|fitc|488|green",
    "red": r"tritc|rfp|cy3|cherry|tomato|texas|txr|5[4-9]\d|red",
}


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return read if isinstance(path, str) and (Path(path).is_dir() or is_image(Path(path))) else None


def leave_plain_files_to_napari() -> None:
    """With two readers for a suffix napari has to ask, unless one is preferred. The user's own preference stands."""
    import npe2
    from napari.plugins.utils import get_preferred_reader
    from napari.settings import get_settings

    for suffix, reader in {
        "ome.tif": "napari-texseg",
        "ome.tiff": "napari-texseg",
        "tif": "napari",
        "tiff": "napari",
    }.items():
        able = {one.plugin_name for one in npe2.PluginManager.instance().iter_compatible_readers([f"a.{suffix}"])}
        if able == {"napari", "napari-texseg"} and not get_preferred_reader(f"a.{suffix}"):
            get_settings().plugins.extension2reader[f"*.{suffix}"] = reader


def read(path: str) -> list[LayerData]:
    """A folder that is not one stack gives each of its images."""
    try:
        images = [open_image(path)]
    except InputError:
        files = sorted(filter(is_image, Path(path).glob("[!.]*"))) if not is_image(Path(path)) else []
        if not files:
            raise
        images = [open_image(file) for file in files]
    for image in (image for image in images if image.scenes > 1):
        show_info(
            f"{Path(path).name} has {image.scenes} scenes. This is the first; Add images, in Segment, takes them all."
        )
    return [layer for image in images for layer in _layer_data(image, image, _name(image))]


def layers(path: Path, scene: int | str) -> list[Layer]:
    image = open_image(path, scene=scene)
    return [Layer.create(*data) for data in _layer_data(image, image, _name(image))]


def layers_of(picture: Image, chosen: Image, name: str) -> list[Layer]:
    """The image layers of a study's picture, as it is with the user's choices. `name` serves for an array."""
    chosen = replace(chosen, classes=())  # a label file may be segmented too
    return [Layer.create(*data) for data in _layer_data(picture, chosen, _name(picture) if picture.path else name)]


def _name(image: Image) -> str:
    assert image.path
    name = stem(image.path) or image.path.name
    return f"{name} {image.name or f'scene {image.scene}'}" if image.scenes > 1 else name


def _layer_data(picture: Image, image: Image, name: str) -> list[LayerData]:
    """One layer for each channel, with the file's pyramid and pixel size."""
    image = open_labels(image.path, scene=image.scene) if image.classes and image.path else image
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
    if image.classes:
        return [
            (
                _data([level[0, ..., 0] for level in levels]),
                {"name": name, "colormap": colours.colormap(image.classes), **placement},
                "labels",
            )
        ]
    limits, places = _limits(image), tuple(map(image.roles.index, axes))
    if image.colour:
        whole = (0, 255) if image.dtype == np.uint8 else (min(a for a, _ in limits), max(b for _, b in limits))
        colour = [level[0, ..., :3] for level in levels]
        looks: dict[str, Any] = {
            "name": name,
            "rgb": True,
            "contrast_limits": whole,
            "metadata": {SOURCE: Source(picture, 0, places, colour[0])},
        }
        return [(_data(colour), looks | placement, "image")]
    names = image.channel_names if len(image.channel_names) == image.channels else [""] * image.channels
    found: list[LayerData] = []
    for index, (channel, sample) in enumerate(np.ndindex(len(levels[0]), image.channels // len(levels[0]))):
        planes = [level[channel, ..., sample] for level in levels]
        looks = {
            "name": name,
            "rgb": False,
            "contrast_limits": limits[index],
            "metadata": {SOURCE: Source(picture, index, places, planes[0])},
        }
        if image.channels > 1:
            tints = [tint for tint, dyes in _TINTS.items() if re.search(dyes, names[index], re.IGNORECASE)]
            looks |= {
                "name": f"{name} {names[index] or f'channel {index}'}",
                "colormap": [*tints, ("red", "green", "blue", "magenta", "cyan", "yellow")[index % 6]][0],
                "blending": "additive" if index else "translucent_no_depth",
            }
        found.append((_data(planes), looks | placement, "image"))
    return found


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
