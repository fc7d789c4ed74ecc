"""Napari's Shapes layers as regions, and back."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import shapely
from napari.layers import Shapes

from ...data.regions import Region, Regions
from ...errors import InputError
from ...io.metadata import micrometres
from .geometry import Grid, Placement, to_world

_CIRCLE = np.array([[np.cos(angle), np.sin(angle)] for angle in np.linspace(0, 2 * np.pi, 256, endpoint=False)])
_ON_PLANES = "texseg planes"  # in the metadata of our layers: whether a shape holds only for its own plane


def regions_of(grid: Grid, layer: Shapes | None, excluded: Shapes | None = None) -> Regions | None:
    if layer is not None and not len(layer.data):
        raise InputError(f'Draw a region in "{layer.name}", or choose the whole image.')
    regions = drawn(grid, layer) if layer is not None else []
    regions += [region._replace(excluded=True) for region in drawn(grid, excluded)] if excluded is not None else []
    return Regions.of(regions) if regions else None


def drawn(grid: Grid, layer: Shapes) -> list[Region]:
    """Shapes of one `name` in a layer's features are one region. All on one plane, a user's hold for every plane."""
    _check_units(grid, layer)
    axes = [axis for axis in grid.world_axes if -axis <= layer.ndim]
    to_image = np.linalg.solve(to_world(grid.layer, axes), to_world(layer, axes))
    names = layer.features["name"].fillna("") if "name" in layer.features else [""] * len(layer.data)
    parts: dict[tuple[str, tuple[int, int]], list] = {}
    for number, vertices, kind, name in zip(count(1), layer.data, layer.shape_type, names):
        pixels = np.round(to_image[:-1, :-1] @ vertices[:, axes].T + to_image[:-1, -1:], 6)
        at = dict(zip(grid.label_axes[-len(axes) :], pixels, strict=True))
        corners = np.column_stack([at["X"], at["Y"]]) + 0.5  # napari puts whole numbers at the pixels' centres
        if kind == "ellipse":
            corners = corners.mean(axis=0) + _CIRCLE @ (corners[[1, 3]] - corners[0]) / 2
        if kind != "line" and len(corners) > 2:
            plane = (round(at.get("T", [0])[0]), round(at.get("Z", [0])[0]))
            shape = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
            if shape.area > 0:
                parts.setdefault((str(name) or f"region {number}", plane), []).append(shape)
    on_planes = layer.metadata.get(_ON_PLANES, len({plane for _, plane in parts}) > 1)
    return [
        Region(name, shapely.union_all(polygons), plane=plane if on_planes else None)
        for (name, plane), polygons in parts.items()
    ]


def layer_of(grid: Grid, regions: Sequence[Region], on_planes: bool, name: str, colour: str) -> Shapes:
    """A hole follows its polygon's outline in the same list of vertices, as napari has it."""
    data, names, axes = [], [], _axes(grid, on_planes)
    for region in regions:
        for polygon in shapely.get_parts(shapely.orient_polygons(region.shape)):
            outline, *holes = (np.array(ring.coords) for ring in shapely.get_rings(polygon))
            x, y = (np.vstack([outline, *(part for hole in holes for part in (hole, outline[:1]))]) - 0.5).T
            time, depth = region.plane or (0, 0)
            along = {"X": x, "Y": y, "T": time, "Z": depth}
            data.append(np.column_stack([np.broadcast_to(along.get(axis, 0), x.shape) for axis in axes]))
            names.append(region.name)
    width = max(grid.shape) / 300
    layer = Shapes(
        data or None,
        ndim=len(axes),
        shape_type="polygon",
        features={"name": np.array(names, object)},
        name=name,
        metadata={_ON_PLANES: on_planes},
        edge_color=colour,
        face_color="transparent",
        edge_width=width,
        opacity=1.0,
        text={"string": "name", "color": colour, "size": 12},
        **placement(grid, on_planes)._asdict(),
    )
    layer.feature_defaults, layer.current_edge_width = {"name": [""]}, width
    layer.current_edge_color, layer.current_face_color = colour, "transparent"
    return layer


def rename(layer: Shapes, names: Sequence[str]) -> None:
    layer.features = {"name": np.array(names, object)}
    layer.feature_defaults = {"name": [""]}


def placement(grid: Grid, on_planes: bool) -> Placement:
    return Placement.of(grid.layer, len(_axes(grid, on_planes)))


def _axes(grid: Grid, on_planes: bool) -> str:
    """Napari shows a layer on every plane of the axes that it lacks."""
    axes = grid.layer_axes
    return axes if on_planes else axes[min(axes.index("Y"), axes.index("X")) :]


def _check_units(grid: Grid, layer: Shapes) -> None:
    """Napari's files of shapes keep no scale, so their numbers may be pixels or µm."""
    has_length = micrometres(1, str(layer.units[-1]))
    is_scaled = not np.allclose(to_world(grid.layer, [-2, -1]), to_world(layer, [-2, -1]))
    if layer.source.path and grid.pixel_size() and is_scaled and not has_length:
        raise InputError(
            f'"{layer.name}" was read from a file that does not keep its scale. Give the layer the scale and units '
            "that it was drawn with. Regions that are drawn in Measure are saved with the study."
        )
