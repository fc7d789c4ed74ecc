"""Napari's Shapes layers as regions, and back."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import shapely
from napari.layers import Shapes

from ...data.regions import Region, Regions
from ...errors import InputError
from .geometry import Grid, to_world

_CIRCLE = np.array([[np.cos(angle), np.sin(angle)] for angle in np.linspace(0, 2 * np.pi, 256, endpoint=False)])


def regions_of(grid: Grid, drawn: Shapes | None, excluded: Shapes | None = None) -> Regions | None:
    """Shapes of one `name` in a layer's features are one region. All on one plane, they hold for every plane."""
    regions = [
        region._replace(excluded=layer is excluded)
        for layer in (drawn, excluded)
        if layer is not None
        for region in _drawn(grid, layer)
    ]
    if drawn is not None and not len(drawn.data):
        raise InputError(f'Draw a region in "{drawn.name}", or choose the whole image.')
    return Regions.of(regions) if regions else None


def _drawn(grid: Grid, layer: Shapes) -> list[Region]:
    axes = [axis for axis in grid.world_axes if -axis <= layer.ndim]
    to_image, letters = (
        np.linalg.solve(to_world(grid.layer, axes), to_world(layer, axes)),
        grid.label_axes[-len(axes) :],
    )
    names = layer.features["name"].fillna("") if "name" in layer.features else [""] * len(layer.data)
    parts: dict[tuple[str, tuple[int, int]], list] = {}
    for number, vertices, kind, name in zip(count(1), layer.data, layer.shape_type, names):
        at = dict(zip(letters, to_image[:-1, :-1] @ vertices[:, axes].T + to_image[:-1, -1:], strict=True))
        corners = np.column_stack([at["X"], at["Y"]]) + 0.5  # napari puts whole numbers at the pixels' centres
        if kind == "ellipse":
            corners = corners.mean(axis=0) + _CIRCLE @ (corners[[1, 3]] - corners[0]) / 2
        if kind != "line" and len(corners) > 2:
            plane = (round(at.get("T", [0])[0]), round(at.get("Z", [0])[0]))
            shape = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
            parts.setdefault((str(name) or f"region {number}", plane), []).append(shape)
    on_planes = len({plane for _, plane in parts}) > 1
    return [
        Region(name, shapely.union_all(own), plane=plane if on_planes else None) for (name, plane), own in parts.items()
    ]


def layer_of(grid: Grid, regions: Sequence[Region], name: str, colour: str) -> Shapes:
    """A hole follows its polygon's outline in the same list of vertices, as napari has it."""
    data, names = [], []
    for region in regions:
        for polygon in shapely.get_parts(shapely.orient_polygons(region.shape)):
            outline, *holes = (np.array(ring.coords) for ring in shapely.get_rings(polygon))
            x, y = (np.vstack([outline, *(part for hole in holes for part in (hole, outline[:1]))]) - 0.5).T
            time, depth = region.plane or (0, 0)
            data.append(
                np.column_stack([{"X": x, "Y": y, "T": time, "Z": depth}.get(a, 0) + 0 * x for a in grid.layer_axes])
            )
            names.append(region.name)
    looks = {
        "edge_color": colour,
        "face_color": "transparent",
        "edge_width": max(grid.shape) / 400,
        "text": {"string": "name", "color": colour},
    }
    features = {"name": np.array(names, object)}
    layer = Shapes(
        data or None,
        ndim=len(grid.layer_axes),
        shape_type="polygon",
        features=features,
        name=name,
        **looks,
        **grid.placement()._asdict(),
    )
    layer.feature_defaults, layer.current_edge_color, layer.current_face_color = {"name": [""]}, colour, "transparent"
    return layer
