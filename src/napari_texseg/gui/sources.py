"""What the viewer's layers are to the library: images, feature stacks and strokes.

Layers are read at once. Where the rest is slow it comes back as a function, which may run on any thread.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from ..components import Components, as_stack, reduce_features
from ..data.image import Image
from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from ..settings import Settings
from ..stack import Bands, FeatureStack
from ..training import Training
from ..training.cache import FeatureCache
from . import colours, pairing
from .layers import GAIN, KEY, Layers, Placement, axes_of, image_of, levels_of, listed, to_world
from .stroke_window import StrokeWindow

Pair = tuple[Layers, Labels]
_DENSE_PLANE, _DENSE_PIXELS = 4096**2, 2**26  # past these, strokes go on a StrokeWindow


class Sources:
    def __init__(self, viewer: Any, on_error: Callable[[Exception], None]) -> None:
        self.viewer, self._on_error = viewer, on_error
        self.stroke_windows: dict[Layer, StrokeWindow] = {}
        self._images: dict[tuple[Layer, ...], tuple[Any, Image]] = {}

    def originals(self, layer: Layers) -> list[ImageLayer]:
        """The image behind a layer of ours, or else the layer itself."""
        result = listed(layer)[0].metadata.get(KEY)
        return result.layers if result else listed(layer)

    def gain(self, layer: Layers) -> float | None:
        return self.originals(layer)[0].metadata.get(GAIN)

    def bands(self, layer: Layers) -> FeatureStack | Components | None:
        result = listed(layer)[0].metadata.get(KEY)
        return result.source if result and isinstance(result.source, Bands) else None  # type: ignore[return-value]

    def image(self, layer: Layers) -> Image:
        """The same Image for as long as the layers stay the same, since cached features go by it."""
        if (bands := self.bands(layer)) is not None:
            return bands.image
        layers = tuple(self.originals(layer))
        state = [id(levels_of(one)[0]) for one in layers], list(layers[0].scale), layers[0].units, axes_of(layers[0])
        if self._images.get(layers, (None,))[0] != state:
            self._images[layers] = state, image_of(layers)
        return self._images[layers][1]

    def strokes(self, image_layer: Layers, labels: Labels, shape: Sequence[int] = ()) -> Callable[[], SparseLabels]:
        """The strokes on the image's own pixels."""
        first, shape = self.originals(image_layer)[0], shape or self.image(image_layer).label_shape
        if labels.ndim < len(shape) and np.prod(shape[: -labels.ndim]) > 1:
            raise InputError(
                f'"{labels.name}" has {labels.ndim} axes and "{first.name}" has {len(shape)}, so its strokes lie on '
                "no particular plane. Paint on a new strokes layer."
            )
        stroke_window, ndim = self.stroke_windows.get(labels), min(labels.ndim, len(shape))
        data, grid = (stroke_window.strokes(), stroke_window.image) if stroke_window else (levels_of(labels)[0], labels)
        to_labels = np.linalg.solve(to_world(grid, ndim), to_world(first, ndim))
        return lambda: pairing.resampled(SparseLabels.of(data), to_labels, shape)

    def training(self, pairs: Sequence[Pair], settings: Settings, cache: FeatureCache) -> Callable[[], Training]:
        images, strokes = [self.image(image) for image, _ in pairs], [self.strokes(*pair) for pair in pairs]
        source = self.bands(pairs[-1][0])
        return lambda: Training(images, [take() for take in strokes], settings, (), source, cache)

    def reduction(self, layer: Layers, method: str, labels: Labels | None, **options: Any) -> Callable[[], Components]:
        stack = self.bands(layer)
        if isinstance(stack, Components):
            raise InputError("These are components already. Choose the layer that they come from.")
        if stack is None:
            stack = as_stack(image_of(self.originals(layer), bands=True), None)
            if stack.image.channels == 1:
                raise InputError(
                    "This image has one channel, so there is nothing to reduce. Add its texture features first."
                )
        take = None if labels is None else self.strokes(layer, labels, stack.image.label_shape)
        return lambda: reduce_features(stack, method, labels=take() if take else None, **options)

    def strokes_layer(self, image_layer: Layers, strokes: SparseLabels | None) -> Labels:
        first, shape = self.originals(image_layer)[0], self.image(image_layer).label_shape
        looks = {"name": f"{first.name} strokes", "colormap": colours.colormap(), "opacity": 1.0}
        if strokes is not None:
            strokes = pairing.resampled(strokes, np.eye(min(strokes.ndim, len(shape)) + 1), shape)
        if np.prod(shape, dtype=float) > _DENSE_PIXELS or np.prod(shape[-2:]) > _DENSE_PLANE:
            stroke_window = StrokeWindow(self.viewer, first, strokes or SparseLabels(shape), self._on_error, **looks)
            self.stroke_windows[stroke_window.layer] = stroke_window
            return stroke_window.layer
        data = np.zeros(shape, np.uint16) if strokes is None else np.array(strokes)
        return Labels(data, **Placement.of(first, len(shape)).arguments(), **looks)

    def forget(self, layer: Layer) -> None:
        self.stroke_windows.pop(layer, None)
        self._images = {layers: entry for layers, entry in self._images.items() if layer not in layers}
