"""The graph's sources: images, and the paint on them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from ...data.arrays import with_channels
from ...data.image import ArrayLike, Image, Place
from ...data.lazy import LazyArray
from ...data.sparse_labels import SparseLabels
from ...data.touch_ups import ERASED
from ...engine.guard import Gain
from ...errors import InputError
from ..layers import channels, pairing
from ..layers.geometry import Grid, levels_of, to_world
from ..layers.stroke_window import StrokeWindow
from .node import Node

_MOST_COPIED_BYTES = 2**27  # pixels in memory are stacked, and watched for changes in place, up to here
_STATES: WeakKeyDictionary[Image, Any] = WeakKeyDictionary()  # what each was made from


class TouchUps:
    """They belong to the image, and so outlive any one model."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.paint, self.version = SparseLabels(shape), 0
        self.ids: set[int] = set()

    def replace(self, paint: SparseLabels) -> None:
        """The paint is never changed in place, so work in the background can share it."""
        self.paint, self.ids = paint, set(paint.ids) - {ERASED}
        self.version += 1


class ImageNode(Node[Image]):
    """Its layers, and so its channels' order and names, are fixed when it joins the graph."""

    def __init__(self, layers: Sequence[ImageLayer]) -> None:
        super().__init__()
        self.layers, self.file = tuple(layers), channels.file_of(layers[0])
        self.gain: Gain = None
        self.strokes: StrokesNode | None = None
        self.unused: frozenset[int] = frozenset()  # channels
        self.renamed: dict[int, str] = {}
        self._names = channels.channel_names(self.layers, self.file, self.channel_count)
        self._replaced = 0
        self._touch_ups: dict[Any, TouchUps] = {}
        for layer in layers:
            layer.events.data.connect(self._on_data)
            layer.events.set_data.connect(self.touch)  # which refresh() sends, after a change in place

    @property
    def grid(self) -> Grid:
        return Grid(self.layers[0], channels.axes_of(self.layers[0], self.file))

    @property
    def path(self) -> Path | None:
        path = self.file.path if self.file else self.layers[0].source.path
        return Path(path) if path else None

    @property
    def name(self) -> str:
        own, names = self.layers[0].name, (self.channel_names[0], "channel 0")
        return own if len(self.layers) == 1 else own.removesuffix(f" {names[0] or names[1]}")

    @property
    def channel_count(self) -> int:
        axes = self.grid.axes
        return self.layers[0].data.shape[axes.index("C")] if "C" in axes else len(self.layers)

    @property
    def channel_names(self) -> tuple[str, ...]:
        names = self._names if len(self._names) == self.channel_count else ("",) * self.channel_count
        return tuple(self.renamed.get(index, name) for index, name in enumerate(names))

    @property
    def pixel_size(self) -> dict[str, float]:
        """The layer's or, where a reader dropped it, the file's."""
        grid, file = self.grid, self.file
        if (
            file
            and not grid.pixel_size()
            and channels.SOURCE not in grid.layer.metadata
            and np.all(grid.layer.scale == 1)
        ):
            return {axis: size for axis, size in zip("ZYX", file.spacing, strict=True) if size and axis in grid.axes}
        return grid.pixel_size()

    @property
    def parameters(self) -> Any:
        return self.unused, dict(self.renamed)

    def request(self) -> Callable[[], Image]:
        first, grid, file = self.layers[0], self.grid, self.file
        if len(self.layers) > 1 and (
            "C" in grid.axes or any(one.data.shape != first.data.shape for one in self.layers)
        ):
            raise InputError("Layers that are channels of one image must have the same shape, and one channel each.")
        pyramids = [levels_of(layer) for layer in self.layers]
        facts: dict[str, Any] = {
            "axes": "C" * (len(pyramids) > 1) + grid.axes + "S" * first.rgb,
            "pixel_size": self.pixel_size,
            "channel_names": self.channel_names,
            "frame_interval": grid.frame_interval() or (file and file.frame_interval),
            "places": file.places if file else (Place(),),
            "scene_names": (file.name if file else "",),
            "files": file.files if file else tuple(filter(None, [self.path])),
        }
        used = [index for index in range(self.channel_count) if index not in self.unused]
        replaced, earlier = self._replaced, self.value if self.has_value else None

        def image() -> Image:
            state = replaced, facts, used, [_checksum(levels[0]) for levels in pyramids]
            if earlier and _STATES[earlier] == state:
                return earlier
            arrays = tuple(map(_stacked, zip(*pyramids, strict=False))) if len(pyramids) > 1 else tuple(pyramids[0])
            whole = Image(arrays, **facts)
            _STATES[made := with_channels(whole, used)] = state
            return made

        return image

    def touch_ups(self, shape: tuple[int, ...] = (), owner: Node | None = None) -> TouchUps:
        key = shape or self.grid.shape, owner
        return self._touch_ups.get(key) or self._touch_ups.setdefault(key, TouchUps(key[0]))

    def _on_data(self, event: Any) -> None:
        self._replaced += 1
        self.touch()


def _checksum(array: ArrayLike) -> int | None:
    small = isinstance(array, np.ndarray) and array.nbytes <= _MOST_COPIED_BYTES
    return crc32(np.ascontiguousarray(array).data) if small else None


def _stacked(planes: Sequence[ArrayLike]) -> ArrayLike:
    if all(isinstance(one, np.ndarray) for one in planes) and planes[0].nbytes * len(planes) <= _MOST_COPIED_BYTES:
        return np.stack(planes)
    dtype = np.result_type(*(one.dtype for one in planes))

    def read(index: tuple[slice, ...]) -> np.ndarray:
        parts = (one[index[1:]] for one in planes[index[0]])
        return np.stack([p.compute(scheduler="synchronous") if hasattr(p, "dask") else p for p in parts], dtype=dtype)

    return LazyArray((len(planes), *planes[0].shape), dtype, read)


class StrokesNode(Node[SparseLabels]):
    """The paint of a Labels layer, on its image's own pixels."""

    def __init__(self, image: ImageNode, layer: Labels, window: StrokeWindow | None = None) -> None:
        super().__init__()
        self.image, self.layer, self.window = image, layer, window
        # Undo and redo announce themselves only through set_data.
        for name in ("paint", "set_data", "data", "scale", "translate", "rotate", "shear", "affine", "units"):
            getattr(layer.events, name).connect(self.touch)

    @property
    def upstream(self) -> Sequence[Node]:
        return (self.image,)

    def request(self) -> Callable[[], SparseLabels]:
        earlier, take = self.value if self.has_value else None, self._taking()

        def strokes() -> SparseLabels:
            found = take()
            return earlier if earlier and earlier.shape == found.shape and earlier.same_as(found) else found

        return strokes

    def relabel(self, old: int, new: int) -> None:
        if self.window:
            self.window.take_paint()
            self.window.load(self.window.strokes.relabelled(old, new))
        elif not isinstance(self.layer.data, np.ndarray):
            raise InputError(f'"{self.layer.name}" is read from a file, so its classes cannot be changed here.')
        elif (where := np.nonzero(self.layer.data == old))[0].size:
            self.layer.data_setitem(where, new)  # which can be undone
        self.touch()

    def _taking(self) -> Callable[[], SparseLabels]:
        grid, layer = self.image.grid, self.layer
        shape = grid.shape
        if self.window:
            self.window.take_paint()
            if self.window.strokes.ndim != len(shape):
                raise InputError(f'"{self.image.name}" has other axes than it had. Paint on a new strokes layer.')
            strokes = self.window.strokes.copy()
            return lambda: pairing.resampled(strokes, np.eye(strokes.ndim + 1), shape)
        data, axes = levels_of(layer)[0], [axis for axis in grid.world_axes if -axis <= layer.ndim]
        if data.shape == shape and len(grid.layer_axes) > layer.ndim:  # the image's shape less its inner channels
            return lambda: SparseLabels.of(data)
        if np.prod(shape[: len(shape) - len(axes)]) > 1:
            raise InputError(
                f'"{layer.name}" has {layer.ndim} axes and "{self.image.name}" has {len(shape)}, so its strokes lie on '
                "no particular plane. Paint on a new strokes layer."
            )
        to_labels = np.linalg.solve(to_world(layer, axes), to_world(grid.layer, axes))
        others = tuple(axis for axis in range(-layer.ndim, 0) if axis not in axes)  # channels, or a feature slider
        return lambda: pairing.resampled(SparseLabels.of(np.max(data, others) if others else data), to_labels, shape)
