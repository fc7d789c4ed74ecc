"""Reading polygons from GeoJSON, as QuPath and others write it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from warnings import warn

from ...data.classes import TextureClass
from ...data.regions import Region, Regions
from ...errors import InputError
from ..metadata import NOTE
from .images import Location

SUFFIXES = (".geojson", ".json")
_LONGEST_NOTE = 2**20


def open_regions(path: Location, *, exclude: Sequence[str] = ()) -> Regions:
    """Open named polygons, in pixel coordinates of the full image.

    Parameters
    ----------
    path : str or path
        A GeoJSON file, as QuPath writes it.
    exclude : sequence of str
        Names or classes of polygons, such as "fold", that are cut out of the rest. Those that start with "ignore" or
        "exclude" always are.

    Returns
    -------
    Regions
        For `measure` and `measure_objects`; as a `mask`; or, if they are classified, as labels for `train`.
    """
    path = Path(path).expanduser().absolute()
    try:
        document = json.loads(path.read_bytes())
        features = document if isinstance(document, list) else document.get("features", [document])
        on_planes = any("plane" in (feature.get("geometry") or {}) for feature in features)  # QuPath omits the first
        regions = [_region(feature, number, on_planes) for number, feature in enumerate(features, 1)]
        listed = document.get(NOTE, {}).get("classes", ()) if isinstance(document, dict) else ()
        classes = tuple(TextureClass(**fields) for fields in listed)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as GeoJSON: {error}") from error
    if flat := [region.name for region in regions if region.shape is None]:
        warn(
            f"{path.name}: left out {', '.join(map(repr, flat[:9]))}, since points and lines have no area.",
            stacklevel=2,
        )
    if len(flat) == len(regions):
        raise InputError(f"{path} holds no polygons.")
    kept = [region for region in regions if region.shape is not None]
    return Regions.of(kept, [exclude] if isinstance(exclude, str) else exclude, classes=classes, path=path)


def made_by(path: Path) -> dict[str, str]:
    """What outlines of ours record of their making, in their first line."""
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        return dict(json.loads(file.readline(_LONGEST_NOTE) + b"]}")[NOTE]["made_by"])
    return {}


def _region(feature: dict[str, Any], number: int, on_planes: bool) -> Region:
    import shapely

    properties, geometry = feature.get("properties") or {}, feature.get("geometry", feature) or {}
    kind = properties.get("classification") or properties.get("class") or {}
    kind = kind if isinstance(kind, dict) else {"name": kind}
    kind_name = str(kind.get("name") or ": ".join(kind.get("names", ())))
    name = str(properties.get("name") or properties.get("Name") or kind_name or f"region {number}")
    colour = (
        bytes(kind["color"][:3])
        if "color" in kind
        else (kind["colorRGB"] % 2**24).to_bytes(3)
        if "colorRGB" in kind
        else None
    )
    try:
        shape = shapely.force_2d(shapely.geometry.shape(geometry)) if geometry else shapely.Polygon()
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise ValueError(f"the region {name!r} is not a shape ({error})") from error
    parts = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.geom_type == "Polygon"]
    area = shape if shape.is_empty else parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts) if parts else None
    plane = geometry.get("plane", {})
    return Region(
        name,
        area,
        kind_name,
        f"#{colour.hex()}" if colour else None,
        False,
        (plane.get("t", 0), plane.get("z", 0)) if on_planes else None,
    )
