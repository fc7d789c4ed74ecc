"""Where an image layer's pixels lie in the world, and so where layers made from it go."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine

from ...data.image import GRID, Image
from ...io.metadata import micrometres, seconds

TRANSFORM = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class Placement(NamedTuple):
    scale: np.ndarray
    translate: np.ndarray
    rotate: np.ndarray
    shear: np.ndarray
    affine: np.ndarray
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer, ndim: int | None = None) -> "Placement":
        """Of its last axes."""
        n = ndim or layer.ndim
        shear = layer.shear if np.ndim(layer.shear) == 2 else _upper_triangle(layer.shear, layer.ndim)
        return cls(
            np.array(layer.scale[-n:]), np.array(layer.translate[-n:]), layer.rotate[-n:, -n:], shear[-n:, -n:],
            layer.affine.affine_matrix[-n - 1 :, -n - 1 :], tuple(layer.units[-n:]), tuple(layer.axis_labels[-n:]),
        )  # fmt: skip

    def lies_like(self, other: "Placement") -> bool:
        pairs = list(zip(self[:5], other[:5], strict=True))
        return self.units == other.units and all(np.allclose(a, b, rtol=1e-9, atol=0) for a, b in pairs)

    def part(self, corner: Sequence[int], factors: Sequence[int]) -> "Placement":
        """For a layer that starts at a corner, and whose pixels each cover several."""
        start = np.add(corner, (np.array(factors) - 1) / 2)
        translate = CompositeAffine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)(start)
        return self._replace(scale=self.scale * factors, translate=translate) if np.any(start) else self

    def with_band(self, name: str) -> "Placement":
        rotate, shear, affine = (np.pad(matrix, (1, 0)) for matrix in (self.rotate, self.shear, self.affine))
        rotate[0, 0] = shear[0, 0] = affine[0, 0] = 1
        scale, translate = np.r_[1, self.scale], np.r_[0, self.translate]
        return Placement(scale, translate, rotate, shear, affine, ("pixel", *self.units), (name, *self.axis_labels))

    def move(self, layer: Layer) -> None:
        now = self.of(layer)._asdict()
        for name, new in self._asdict().items():
            if not np.array_equal(new, now[name]):
                setattr(layer, name, new)


def _upper_triangle(values: np.ndarray, ndim: int) -> np.ndarray:
    matrix = np.eye(ndim)
    matrix[np.triu_indices(ndim, 1)] = values
    return matrix


class Grid(NamedTuple):
    """An image layer, with a letter for each of its axes but colour.

    Napari lines layers up by their last axes. So a layer of labels drops a leading channel axis, but keeps any other
    as one wide pixel.
    """

    layer: Layer
    axes: str

    @property
    def label_axes(self) -> str:
        return self.axes.replace("C", "")

    @property
    def layer_axes(self) -> str:
        """Of a layer of labels."""
        return self.axes.removeprefix("C")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n for axis, n in zip(self.axes, self.layer.data.shape, strict=False) if axis in GRID)

    @property
    def layout(self) -> Image:
        """A blank image with the labels' axes, which turns boxes and results into the layer's."""
        return Image((np.broadcast_to(np.uint8(0), self.shape),), self.label_axes)

    @property
    def world_axes(self) -> list[int]:
        """Those of the labels, counted from the end."""
        return [index - len(self.axes) for index, axis in enumerate(self.axes) if axis in GRID]

    def in_layer(self, values: Sequence[Any], for_channels: Any) -> tuple[Any, ...]:
        """From one value for each label axis to one for each axis of a layer."""
        own = dict(zip(self.label_axes, values, strict=True))
        return tuple(own.get(axis, for_channels) for axis in self.layer_axes)

    def placement(self, corner: Sequence[int] = (), factors: Sequence[int] = ()) -> Placement:
        ones, channels = [1] * len(self.label_axes), self.layer.data.shape[self.axes.find("C")]
        whole = Placement.of(self.layer, len(self.layer_axes))
        return whole.part(self.in_layer(corner or [0] * len(ones), 0), self.in_layer(factors or ones, channels))

    def pixel_size(self) -> dict[str, float]:
        steps = np.linalg.norm(to_world(self.layer)[:-1, :-1], axis=0)
        along = zip(self.axes, steps, self.layer.units, strict=True)
        return {a: float(f"{step:.12g}") for a, step, unit in along if a in "ZYX" and micrometres(1, str(unit))}

    def frame_interval(self) -> float | None:
        at = self.axes.find("T")
        return seconds(self.layer.scale[at], str(self.layer.units[at])) if at >= 0 else None

    def visible(self, viewer: Any) -> tuple[slice, ...] | None:
        """The pixels of the labels that are on screen."""
        dims, camera, layer = viewer.dims, viewer.scene.camera, self.layer
        if dims.ndim < layer.ndim:
            return None
        corners = np.tile(np.array(dims.point, float), (4, 1))
        half = np.array(viewer.canvas.size) / camera.zoom / 2 * [[-1, -1], [-1, 1], [1, -1], [1, 1]]
        corners[:, list(dims.displayed[-2:])] = np.array(camera.center[-2:]) + half
        points = np.round(
            [layer.world_to_data(corner) for corner in corners[:, -layer.ndim :] * unit_ratios(viewer, layer)]
        )
        points = points[:, self.world_axes].astype(int)
        low, high = np.maximum(points.min(axis=0), 0), np.minimum(points.max(axis=0) + 1, self.shape)
        if dims.ndisplay == 3:
            low[self.displayed(viewer)], high[self.displayed(viewer)] = 0, np.array(self.shape)[self.displayed(viewer)]
        return tuple(map(slice, low.tolist(), high.tolist())) if np.all(high > low) else None

    def displayed(self, viewer: Any) -> list[int]:
        """Which of the labels' axes span the canvas."""
        return [n for n, axis in enumerate(self.world_axes) if axis + viewer.dims.ndim in viewer.dims.displayed]


def set_pixel_size(layer: Layer, axes: str, sizes: Mapping[str, float]) -> None:
    """In µm. Axes that are given no size go back to pixels."""
    was_length = {axis for axis, unit in zip(axes, layer.units, strict=True) if micrometres(1, str(unit))}
    units = dict.fromkeys(was_length, "pixel") | dict.fromkeys(sizes, "um")
    layer.units = [units.get(axis, unit) for axis, unit in zip(axes, layer.units, strict=True)]
    steps = np.linalg.norm(to_world(layer)[:-1, :-1], axis=0)
    layer.scale = [
        float(f"{scale * sizes.get(axis, 1) / step:.12g}") if axis in units else scale
        for axis, scale, step in zip(axes, layer.scale, steps, strict=True)
    ]


def look_at(viewer: Any, layer: Layer) -> None:
    """Fit the view to one layer. Napari's own reset would take in the hidden ones too."""
    dims, (low, high) = viewer.dims, layer.extent.world / unit_ratios(viewer, layer)
    shown = [axis - dims.ndim for axis in dims.displayed if axis - dims.ndim >= -layer.ndim]
    for axis in set(range(-layer.ndim, 0)) - set(shown):
        dims.set_point(axis, np.clip(dims.point[axis], low[axis], high[axis]))
    if dims.ndisplay == 2 == len(shown):
        viewer.scene.camera.center = (0, *(low + high)[shown] / 2)
        viewer.scene.camera.zoom = 0.95 * np.min(np.array(viewer.canvas.size) / np.maximum((high - low)[shown], 1e-12))


def look_closely(viewer: Any, grid: Grid, pixel: Sequence[int], width: float | None) -> None:
    """Put a pixel of the labels in the middle of the canvas, which then spans this many, or as many as it did."""
    along, layer = dict(zip(grid.label_axes, pixel, strict=True)), grid.layer
    ratios = unit_ratios(viewer, layer)
    world = np.array(layer.data_to_world([along.get(axis, 0) for axis in grid.axes])) / ratios
    for axis in grid.world_axes:
        viewer.dims.set_point(axis, world[axis])
    viewer.scene.camera.center = (0, *(world[axis - viewer.dims.ndim] for axis in viewer.dims.displayed[-2:]))
    if width:
        viewer.scene.camera.zoom = min(viewer.canvas.size) / (width * abs(layer.scale[-1]) / ratios[-1])


def unit_ratios(viewer: Any, layer: Layer) -> np.ndarray:
    """The layer's units in one of the world's."""
    pairs = zip((viewer.layers.units or layer.units)[-layer.ndim :], layer.units, strict=True)
    return np.array([(micrometres(1, str(world)) or 1) / (micrometres(1, str(own)) or 1) for world, own in pairs])


def to_world(layer: Layer, axes: Sequence[int] | None = None) -> np.ndarray:
    """The homogeneous matrix from some of the layer's axes to the world, in µm along axes that have a length."""
    corners = np.array([layer.data_to_world(point) for point in np.vstack([np.eye(layer.ndim), np.zeros(layer.ndim)])])
    corners *= [micrometres(1, str(unit)) or 1 for unit in layer.units]
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = (corners[:-1] - corners[-1]).T, corners[-1]
    kept = [*(axis % layer.ndim for axis in axes or range(layer.ndim)), layer.ndim]
    return matrix[np.ix_(kept, kept)]


def levels_of(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]
