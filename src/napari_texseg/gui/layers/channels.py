"""Which layers are one image, what their axes are, and what is known of their file."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from napari.layers import Image as ImageLayer

from ...data.image import Image
from ...errors import InputError
from ...io.readers.images import open_image
from .geometry import to_world

SOURCE = "texseg source"  # in the metadata of a layer from our reader
_AXES = {"C": "c ch channel channels", "T": "t time", "Z": "z", "P": "p position", "Y": "y", "X": "x"}
_LETTERS = {word: letter for letter, words in _AXES.items() for word in words.split()}


class Source(NamedTuple):
    image: Image
    channel: int

    def __deepcopy__(self, memo: object) -> "Source":
        return self


def fellows(layers: Sequence[ImageLayer], layer: ImageLayer) -> list[ImageLayer]:
    """Of some layers, those that show channels of the same image as this one."""
    if source := layer.metadata.get(SOURCE):
        same = [one for one in layers if SOURCE in one.metadata and one.metadata[SOURCE].image is source.image]
        by_channel = {one.metadata[SOURCE].channel: one for one in (*reversed(same), layer)}
        return [by_channel[channel] for channel in sorted(by_channel)]

    def continues(below: ImageLayer, above: ImageLayer) -> bool:
        """As napari splits an image: neighbours of one size, all but the first blended additively."""
        alike = below.data.shape == above.data.shape and below.source.path == above.source.path
        plain = not (below.rgb or above.rgb or SOURCE in below.metadata or SOURCE in above.metadata)
        return alike and plain and above.blending == "additive" and np.allclose(to_world(below), to_world(above))

    first = last = layers.index(layer)
    while first and continues(layers[first - 1], layers[first]):
        first -= 1
    while last + 1 < len(layers) and continues(layers[last], layers[last + 1]):
        last += 1
    return list(layers[first : last + 1])


def file_of(layer: ImageLayer) -> Image | None:
    """The image that the layer was read from, whichever reader did it."""
    if source := layer.metadata.get(SOURCE):
        return source.image
    with suppress(InputError):
        image = open_image(Path(layer.source.path)) if layer.source.path else None
        if image and set(image.grid()) <= {1, *layer.data.shape}:
            return image
    return None


def channel_names(layers: Sequence[ImageLayer], file: Image | None, count: int) -> tuple[str, ...]:
    """The file's, or else the layers' own, less what they share and the numbers that napari adds."""
    names = file.channel_names if file and len(file.channel_names) == file.channels else ()
    if SOURCE in layers[0].metadata:
        return tuple(
            names[layer.metadata[SOURCE].channel] if names and count == len(layers) else "" for layer in layers
        )
    if len(names) == count or len(layers) == 1:
        return names if len(names) == count else ("",) * count
    own = [re.sub(r" \[\d+\]$", "", layer.name) for layer in layers]
    shared = re.sub(r"[^\W_]*$", "", os.path.commonprefix(own))  # noqa: RUF071  # these are no paths
    return tuple(name.removeprefix(shared) for name in own) if len(set(own)) == count else ("",) * count


def axes_of(layer: ImageLayer, file: Image | None) -> str:
    """By their names, or else by the file's. The rest are X, Y, Z, T and P from the end."""
    named = [_LETTERS.get(str(label).lower(), "") for label in layer.axis_labels]
    if file and not any(named) and file.shape == layer.data.shape and "_" not in file.axes:
        return file.roles[: layer.ndim].replace("S", "C")
    spare = [axis for axis in "XYZTP" if axis not in named]
    if named.count("") > len(spare) or len(set(filter(None, named))) < len(list(filter(None, named))):
        raise InputError(f'Cannot tell the axes of "{layer.name}". Name them, with one each of t, c, z, y and x.')
    axes = "".join(reversed([axis or spare.pop(0) for axis in reversed(named)]))
    if not {"Y", "X"} <= set(axes):  # a side view, whose rows act as Y
        axes = axes.replace("Z", "X" if "Y" in axes else "Y")
    return axes
