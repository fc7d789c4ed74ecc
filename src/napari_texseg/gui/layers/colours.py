"""Class colours as napari's colormaps, and back."""

from collections.abc import Sequence, Set
from itertools import count

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from ...data.classes import PALETTE, TextureClass


def colormap(classes: Sequence[TextureClass] = (), clear: Set[int] = frozenset()) -> CyclicLabelColormap:
    """A cycle with a place for each class. Napari's direct colormaps would compile code on first use."""
    ids = [c.id for c in classes]
    length = next(n for n in count(len(PALETTE)) if len({i % n for i in ids}) == len(ids))
    cycle = [PALETTE[index % len(PALETTE)] for index in range(length)]
    for c in classes:
        cycle[(c.id - 1) % length] = "transparent" if c.id in clear else c.colour
    return CyclicLabelColormap(colors=["transparent", *cycle])


def of_layer(layer: Labels, ids: Sequence[int]) -> dict[int, str]:
    every = layer.colormap.model_copy(update={"use_selection": False}) if layer.show_selected_label else layer.colormap
    colours = {i: np.ravel(every.map(np.array([i], layer.dtype))) for i in ids if i <= np.iinfo(layer.dtype).max}
    return {i: "#" + bytes(np.round(255 * rgba[:3]).astype(np.uint8)).hex() for i, rgba in colours.items() if rgba[3]}


def apply(layer: Labels, classes: Sequence[TextureClass], clear: Set[int] = frozenset()) -> None:
    fitting = [c for c in classes if c.id <= np.iinfo(layer.dtype).max]
    if of_layer(layer, [c.id for c in fitting]) != {c.id: c.colour.lower() for c in fitting if c.id not in clear}:
        only_selected, layer.colormap = layer.show_selected_label, colormap(classes, clear)
        layer.show_selected_label = only_selected
