"""Napari's layers as images, and where new layers go."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ..data.arrays import as_image
from ..data.image import Image
from ..data.lazy import LazyArray
from ..errors import InputError
from ..io.metadata import micrometres

KEY = "texseg"  # in the metadata of a layer that we computed
PATH = "texseg path"  # of a file that we opened ourselves, where napari notes no source
GAIN = "texseg gain"  # in an image layer's metadata: the `gain` of Model.predict
Layers: TypeAlias = ImageLayer | Sequence[ImageLayer]  # one image; several layers are its channels


def listed(layers: Layers) -> list[ImageLayer]:
    return [layers] if isinstance(layers, Layer) else list(layers)


def levels_of(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def path_of(layer: Layer) -> str | None:
    return layer.source.path or layer.metadata.get(PATH)


def channels_of(layers: Sequence[Layer], layer: ImageLayer) -> list[ImageLayer]:
    """The layers that napari split one image into: neighbours of one size, all but the first blended additively."""

    def continues(below: Layer, above: Layer) -> bool:
        plain = all(isinstance(one, ImageLayer) and not one.rgb and KEY not in one.metadata for one in (below, above))
        alike = plain and below.data.shape == above.data.shape and path_of(below) == path_of(above)
        return alike and above.blending == "additive" and np.allclose(to_world(below), to_world(above))

    first = last = layers.index(layer)
    while first and continues(layers[first - 1], layers[first]):
        first -= 1
    while last + 1 < len(layers) and continues(layers[last], layers[last + 1]):
        last += 1
    return [layers[index] for index in range(first, last + 1)]


def axes_of(layer: ImageLayer, bands: bool = False) -> str:
    """The last two axes are Y and X. The others go by their names, or else are Z, then T; with `bands`, channels."""
    words = {
        "c": "C",
        "ch": "C",
        "channel": "C",
        "channels": "C",
        "t": "T",
        "time": "T",
        "z": "Z",
        "p": "P",
        "position": "P",
    }
    named = [words.get(str(label).lower(), "") for label in layer.axis_labels[:-2]]
    if bands and named == [""] and not layer.rgb:
        named = ["C"]
    spare = [axis for axis in "ZTP" if axis not in named]
    if named.count("") > len(spare) or "C" in named[1:]:
        raise InputError(f'Split the channels of "{layer.name}" into layers first: right-click it, then Split Stack.')
    return "".join(reversed([axis or spare.pop(0) for axis in reversed(named)])) + "YX" + "S" * layer.rgb


def image_of(layers: Layers, bands: bool = False) -> Image:
    first, *others = layers = listed(layers)
    axes = axes_of(first, bands and not others)
    sizes = {
        axis: micrometres(abs(scale), str(unit))
        for axis, scale, unit in zip(axes, first.scale, first.units, strict=False)
    }
    known = {axis: size for axis, size in sizes.items() if size and axis in "ZYX"}
    if not others:
        return as_image(levels_of(first), axes, known)
    if any(layer.data.shape != first.data.shape for layer in others) or "C" in axes:
        raise InputError("Layers that are channels of one image must have the same shape, and one channel each.")
    arrays = tuple(_stacked(level) for level in zip(*map(levels_of, layers), strict=False))
    return Image(arrays, "C" + axes, known, tuple(layer.name for layer in layers))


def _stacked(channels: Sequence[Any]) -> LazyArray:
    dtype = np.result_type(*(channel.dtype for channel in channels))
    return LazyArray(
        (len(channels), *channels[0].shape),
        dtype,
        lambda index: np.stack([np.asarray(channel[index[1:]], dtype) for channel in channels[index[0]]]),
    )


def to_world(layer: Layer, ndim: int | None = None) -> np.ndarray:
    """The homogeneous matrix from the layer's last `ndim` axes to the world, in µm along axes that have a length."""
    ndim = ndim or layer.ndim
    corners = np.array([layer.data_to_world(point) for point in np.vstack([np.eye(layer.ndim), np.zeros(layer.ndim)])])
    corners = (corners * [micrometres(1, str(unit)) or 1 for unit in layer.units])[-ndim - 1 :, -ndim:]
    matrix = np.eye(ndim + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = (corners[:-1] - corners[-1]).T, corners[-1]
    return matrix


class Placement(NamedTuple):
    """The transform, units and axis names of an image, without its channel axis."""

    scale: tuple[float, ...]
    translate: tuple[float, ...]
    rotate: np.ndarray
    shear: np.ndarray | None
    affine: np.ndarray
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer, ndim: int) -> "Placement":
        return cls(
            tuple(layer.scale[-ndim:]), tuple(layer.translate[-ndim:]), layer.rotate[-ndim:, -ndim:],
            layer.shear if ndim == layer.ndim else None, layer.affine.affine_matrix[-ndim - 1 :, -ndim - 1 :],
            tuple(layer.units[-ndim:]), tuple(layer.axis_labels[-ndim:]),
        )  # fmt: skip

    def arguments(self, band: str | None = None) -> dict[str, Any]:
        """For a layer's constructor; `band` names one more axis in front."""
        if band is None:
            return self._asdict()
        rotate, affine = np.eye(len(self.scale) + 1), np.eye(len(self.scale) + 2)
        rotate[1:, 1:], affine[1:, 1:] = self.rotate, self.affine
        shear = None if self.shear is None else np.r_[np.zeros(len(self.scale)), self.shear]
        return Placement(
            (1, *self.scale),
            (0, *self.translate),
            rotate,
            shear,
            affine,
            ("pixel", *self.units),
            (band, *self.axis_labels),
        )._asdict()


def visible_box(viewer: Any, layer: Layer, shape: Sequence[int]) -> tuple[slice, ...] | None:
    """The full-resolution pixels of the layer that are on screen, or None."""
    dims, camera = viewer.dims, viewer.scene.camera
    corners = np.tile(np.array(dims.point, float), (4, 1))
    half = np.array(viewer.canvas.size) / camera.zoom / 2
    corners[:, list(dims.displayed[-2:])] = np.array(camera.center[-2:]) + half * [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    world_units = viewer.layers.units or ()
    factors = [
        (micrometres(1, str(w)) or 1) / (micrometres(1, str(u)) or 1)
        for w, u in zip(world_units[::-1], layer.units[::-1], strict=False)
    ]
    corners = corners[:, -layer.ndim :] * (factors[::-1] or 1)
    points = np.round([layer.world_to_data(corner) for corner in corners]).astype(int)
    low, high = np.maximum(points.min(axis=0), 0), np.minimum(points.max(axis=0) + 1, shape)
    if dims.ndisplay == 3:
        shown = [axis - dims.ndim + layer.ndim for axis in dims.displayed if axis >= dims.ndim - layer.ndim]
        low[shown], high[shown] = 0, np.array(shape)[shown]
    return tuple(map(slice, low.tolist(), high.tolist())) if np.all(high > low) else None
