"""Class colours as napari's colormaps, and back."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from ..data.classes import PALETTE, TextureClass


def colormap(classes: Sequence[TextureClass] = ()) -> CyclicLabelColormap:
    """A cycle with a place for each class. Napari's direct colormaps would compile code on first use."""
    ids = [c.id for c in classes]
    length = next(n for n in count(len(PALETTE)) if len({i % n for i in ids}) == len(ids))
    cycle = [PALETTE[index % len(PALETTE)] for index in range(length)]
    for c in classes:
        cycle[(c.id - 1) % length] = c.colour
    return CyclicLabelColormap(colors=["transparent", *cycle])


def of_layer(layer: Labels, ids: Sequence[int]) -> dict[int, str]:
    colours = {
        i: np.ravel(layer.colormap.map(np.array([i], layer.dtype))) for i in ids if i <= np.iinfo(layer.dtype).max
    }
    return {i: "#" + bytes(np.round(255 * rgba[:3]).astype(np.uint8)).hex() for i, rgba in colours.items() if rgba[3]}


def apply(layer: Labels, classes: Sequence[TextureClass]) -> None:
    if of_layer(layer, [c.id for c in classes]) != {c.id: c.colour.lower() for c in classes}:
        layer.colormap = colormap(classes)


def false_colour(components: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Up to three components, each over two standard deviations either way."""
    rgb = np.full((*components.shape[1:], 3), 128, np.uint8)
    rgb[..., : len(components)] = np.clip(128 + np.nan_to_num(np.moveaxis(components, 0, -1) * (64 / spreads)), 0, 255)
    return rgb
