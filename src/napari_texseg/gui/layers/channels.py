"""Which layers are one image, and what their axes are."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image as ImageLayer

from ...data.image import Image
from ...errors import InputError
from .geometry import to_world

SOURCE = "texseg source"  # in the metadata of a layer from our reader
_AXES = {"C": "c ch channel channels", "T": "t time", "Z": "z", "P": "p position", "Y": "y", "X": "x"}
_LETTERS = {word: letter for letter, words in _AXES.items() for word in words.split()}


class Source(NamedTuple):
    """What a layer from our reader shows."""

    picture: Image
    channel: int
    places: tuple[int, ...]  # for each axis of the layer, which of the picture's it is
    data: Any  # the layer's finest array, by which replaced pixels are noticed

    def __deepcopy__(self, memo: object) -> "Source":
        return self


def fellows(layers: Sequence[ImageLayer], layer: ImageLayer) -> list[ImageLayer]:
    """Of some layers, those that show channels of the same image as this one."""
    if source := layer.metadata.get(SOURCE):
        same = [one for one in layers if SOURCE in one.metadata and one.metadata[SOURCE].picture is source.picture]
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


def channel_names(layers: Sequence[ImageLayer]) -> tuple[str, ...]:
    """The layers' names, less what they share and the numbers that napari adds."""
    names = [re.sub(r" \[\d+\]$", "", layer.name) for layer in layers]
    shared = re.sub(r"[^\W_]*$", "", os.path.commonprefix(names))  # noqa: RUF071  # these are no paths
    return tuple(name.removeprefix(shared) for name in names) if len(set(names)) == len(layers) > 1 else ()


def axes_of(layer: ImageLayer, if_unnamed: str = "") -> str:
    """By their names. Those that have none are X, Y, Z, T and P from the end."""
    named = [_LETTERS.get(str(label).lower(), "") for label in layer.axis_labels]
    if if_unnamed and not any(named):
        return if_unnamed
    spare = [axis for axis in "XYZTP" if axis not in named]
    if named.count("") > len(spare) or len(set(filter(None, named))) < len(list(filter(None, named))):
        raise InputError(f'Cannot tell the axes of "{layer.name}". Name them, with one each of t, c, z, y and x.')
    axes = "".join(reversed([axis or spare.pop(0) for axis in reversed(named)]))
    if not {"Y", "X"} <= set(axes):  # a side view, whose rows act as Y
        axes = axes.replace("Z", "X" if "Y" in axes else "Y")
    return axes
