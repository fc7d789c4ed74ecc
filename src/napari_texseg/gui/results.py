"""The layers that show results. One that exists is updated in place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from ..components import Components
from ..data.image import Image
from ..engine import overlap
from ..model import Model
from ..stack import Bands
from . import colours
from .display import Display
from .layers import GAIN, KEY, Placement
from .tile_cache import TileCache

_WHOLE_PIXELS = 4096**2  # up to here, the labels of an image in memory are a plain array that napari can edit
_LOOKS: dict[str, dict[str, Any]] = {
    "probabilities": {"colormap": "viridis", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "uncertainty": {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False},
    "features": {"contrast_limits": (0, 1), "rgb": False},
    "components": {"contrast_limits": (-3, 3), "rgb": False},
    "false colour": {"contrast_limits": (0, 255), "rgb": True},
    "labels": {"opacity": 0.4},
}


class Result(NamedTuple):
    """What a layer of ours shows, and the image layers that it comes from. It lies in the layer's metadata."""

    source: Model | Bands
    layers: list[ImageLayer]
    kind: str

    def __deepcopy__(self, memo: Any) -> "Result":
        return self  # a duplicate of the layer has the same origin


def model_data(model: Model, image: Image, layers: list[ImageLayer], kind: str) -> np.ndarray | TileCache:
    """This may take a moment, and may run on any thread."""
    job = model.job(image, [kind], gain=layers[0].metadata.get(GAIN))
    small = np.prod(image.grid(), dtype=float) <= _WHOLE_PIXELS and all(
        isinstance(one.data, np.ndarray) for one in layers
    )
    return image.native(overlap.computed(job)[0]) if small and kind == "labels" else TileCache(job)


class Results:
    def __init__(self, viewer: Any, on_error: Callable[[Exception], None]) -> None:
        self.viewer, self._on_error = viewer, on_error
        self.displays: dict[Layer, Display] = {}
        self._shown: set[Layer] = set()

    def show_bands(self, bands: Bands, layers: list[ImageLayer]) -> Layer:
        """Always a new layer, since others may be built on the earlier one."""
        return self._add(Result(bands, layers, bands.result), TileCache(bands.job()))

    def show_false_colour(self, components: Components, layers: list[ImageLayer]) -> Layer:
        first = replace(components, projection=components.projection.first(3))
        colour = partial(colours.false_colour, spreads=np.sqrt(components.variances[: len(first)]))
        return self._add(Result(components, layers, "false colour"), TileCache(first.job(), colour))

    def show(self, result: Result, data: np.ndarray | TileCache) -> Layer:
        layer = self.find(result.layers, result.kind)
        if (
            layer is None
            or (layer in self.displays) != isinstance(data, TileCache)
            or layer.data.shape[-2:] != data.shape[-2:]
        ):
            return self._add(result, data)
        layer.metadata[KEY] = result
        layers = self.viewer.layers
        opaque = [
            i for i, one in enumerate(layers) if KEY in one.metadata and isinstance(one.metadata[KEY].source, Bands)
        ]
        if opaque and opaque[-1] > layers.index(layer):
            self._keeping_brush(partial(layers.move, layers.index(layer), opaque[-1] + 1))
        if isinstance(result.source, Model) and isinstance(layer, Labels):
            colours.apply(layer, result.source.classes)
        if isinstance(data, TileCache):
            self.displays[layer].show(data)
        else:
            layer.editable = False  # drops the undo history, which belongs to the earlier data
            layer.data = data
        return layer

    def find(self, layers: list[ImageLayer], kind: str) -> Layer | None:
        ours = (layer for layer in reversed(self.viewer.layers) if KEY in layer.metadata)
        return next(
            (layer for layer in ours if layer.metadata[KEY][1:] == (layers, kind) and layer in self._shown), None
        )

    def forget(self, layer: Layer) -> list[Thread]:
        """Returns the threads that are still ending."""
        self._shown.discard(layer)
        return self.displays.pop(layer).stop() if layer in self.displays else []

    def _add(self, result: Result, data: np.ndarray | TileCache) -> Layer:
        first, banded = result.layers[0], isinstance(data, TileCache) and data.banded
        name = f"{first.name} {'segmentation' if result.kind == 'labels' else result.kind}"
        placement = Placement.of(first, len(data.shape) - banded).arguments(result.kind if banded else None)
        arguments = {"name": name, "metadata": {KEY: result}, **placement, **_LOOKS[result.kind]}
        kind = Labels if result.kind == "labels" else ImageLayer
        if isinstance(data, TileCache):
            display = Display(self.viewer, kind, data, self._on_error, isinstance(result.source, Bands), **arguments)
            layer, self.displays[display.layer] = display.layer, display
        else:
            layer = Labels(data, **arguments)
            layer.events.paint.connect(partial(self._release, layer))
        if isinstance(result.source, Model) and isinstance(layer, Labels):
            colours.apply(layer, result.source.classes)
        self._shown.add(layer)
        self._keeping_brush(partial(self.viewer.layers.append, layer))
        if banded:
            self.viewer.dims.set_point(-layer.ndim, 0)
        return layer

    def _release(self, layer: Layer, event: Any) -> None:
        """A segmentation that the user has corrected is theirs; the next one gets a layer of its own."""
        self._shown.discard(layer)
        layer.metadata.pop(KEY, None)

    def _keeping_brush(self, rearrange: Callable[[], Any]) -> None:
        """The layer being painted stays selected, and on top."""
        layers, active = self.viewer.layers, self.viewer.layers.selection.active
        painting = isinstance(active, Labels) and KEY not in active.metadata
        mode = active.mode if painting else None
        rearrange()
        if painting:
            layers.move(layers.index(active), len(layers))
            layers.selection.active, active.mode = active, mode
