"""Polygons on an image: regions to measure in, parts to leave out, or classified areas to learn from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from hashlib import sha256
from math import ceil, floor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import InputError
from .boxes import common, relative, shape_of
from .classes import TextureClass, named_classes
from .image import GRID, Box, Image
from .lazy import LazyArray

WHOLE, ALL_REGIONS = "whole image", "all regions"
_EXCLUDING = re.compile(r"(ignore|exclu[ds]).*", re.IGNORECASE)
_BLOCKS = (128, 8)  # pixels; only the smallest blocks on an outline are tested pixel by pixel


class Region(NamedTuple):
    """`shape` is a valid shapely geometry, in which the pixel (y, x) spans x..x+1 and y..y+1."""

    name: str
    shape: Any
    kind: str = ""  # its class
    colour: str | None = None
    excluded: bool = False
    plane: tuple[int, int] | None = None  # time and Z; None is all of them


@dataclass(frozen=True, eq=False)
class Regions:
    """Named polygons, in pixels of the full image. Made by `open_regions`. A pixel is inside if its centre is.

    Attributes
    ----------
    names : list of str
        Of those that are not exclusions.
    """

    items: tuple[Region, ...]
    classes: tuple[TextureClass, ...] = ()  # where the file lists them
    path: Path | None = None

    @classmethod
    def of(cls, regions: Sequence[Region], exclude: Sequence[str] = (), **more: Any) -> Self:
        """Mends self-crossing shapes, tells equal names apart, and marks the exclusions."""
        import shapely

        wanted, seen, items = {name.casefold() for name in exclude}, Counter[str](), []
        for region in regions:
            own = {region.name.casefold(), region.kind.casefold()}
            seen[region.name] += 1
            name = f"{region.name} ({seen[region.name]})" if seen[region.name] > 1 else region.name
            shape = (
                region.shape
                if region.shape.is_valid
                else shapely.make_valid(region.shape, method="structure", keep_collapsed=False)
            )
            if not shape.area > 0:
                raise InputError(f"The region {name!r} has no area. Draw it again, or remove it.")
            excluded = region.excluded or bool(own & wanted) or any(map(_EXCLUDING.fullmatch, own))
            items.append(region._replace(name=name, shape=shape, excluded=excluded))
        for name in wanted - {text.casefold() for region in regions for text in (region.name, region.kind)}:
            raise InputError(f"No region has the name or class {name!r}, so it cannot be excluded.")
        return cls(tuple(items), **more)

    @property
    def names(self) -> list[str]:
        return _names(self.items)

    def united(self) -> "Regions":
        """The same polygons as one region."""
        return Regions(tuple(one if one.excluded else one._replace(name=ALL_REGIONS) for one in self.items))

    def on(self, image: Image) -> "PlacedRegions":
        import shapely

        (height, width), (down, across) = image.grid()[3:], image.shrunk
        items = [r._replace(shape=shapely.transform(r.shape, lambda xy: xy / (across, down))) for r in self.items]
        for region in items:
            beyond = region.plane and not np.all(np.less(region.plane, image.grid()[1:3]))
            if not region.excluded and (beyond or not region.shape.intersects(shapely.box(0, 0, width, height))):
                raise InputError(
                    f"The region {region.name!r} lies outside the image of {width * across:g} x {height * down:g} "
                    "pixels. Regions are in pixels of the full image, not in µm; do they belong to this one?"
                )
        return PlacedRegions(image, items)


class PlacedRegions:
    """Regions on the pixels of one image."""

    def __init__(self, image: Image, items: Sequence[Region]) -> None:
        self.image, self.items = image, items
        self.names = _names(items)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._only_excludes = all(region.excluded for region in items)

    def masks(self, box: Box) -> Iterator[tuple[int, np.ndarray]]:
        """For each region that has pixels in the box, its number among the names, and those pixels less exclusions."""
        kept = np.ones((1,) * len(box), bool)
        parts: dict[int, list[Region]] = {}
        for region in (self.items[index] for index in self._near(box)):
            if region.excluded:
                kept = kept & ~_inside(region, box)
            else:
                parts.setdefault(self._numbers[region.name], []).append(region)
        if self._only_excludes and kept.any():
            yield 0, np.broadcast_to(kept, shape_of(box))
        for number, regions in parts.items():
            mask = reduce(np.logical_or, (_inside(region, box) for region in regions)) & kept
            if mask.any():
                yield number, np.broadcast_to(mask, shape_of(box))

    def as_mask(self) -> Image:
        def read(box: Box) -> np.ndarray:
            union = np.zeros(shape_of(box), bool)
            for _, mask in self.masks(box):
                union |= mask
            return union

        array = LazyArray(self.image.grid(), bool, read)
        array.digest = regions_digest(self.items)
        return Image((array,), GRID)

    def as_labels(self, classes: Sequence[TextureClass]) -> Image:
        """Each classified polygon in its class. The smaller of two that overlap is on top; exclusions are unpainted."""
        ids = {c.name: c.id for c in classes}

        def read(box: Box) -> np.ndarray:
            labels = np.zeros(shape_of(box), np.min_scalar_type(max(ids.values())))
            for region in sorted((self.items[n] for n in self._near(box)), key=lambda r: (r.excluded, -r.shape.area)):
                if region.excluded or region.kind in ids:
                    np.copyto(labels, 0 if region.excluded else ids[region.kind], where=_inside(region, box))
            return labels

        array = LazyArray(self.image.grid(), np.min_scalar_type(max(ids.values())), read)
        return Image((array,), GRID, classes=tuple(classes))

    def _near(self, box: Box) -> list[int]:
        left, top, right, bottom = self._bounds.T
        rows, columns = box[3:]
        return np.flatnonzero(
            (left < columns.stop) & (right > columns.start) & (top < rows.stop) & (bottom > rows.start)
        ).tolist()

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.reshape([region.shape.bounds for region in self.items], (-1, 4))


def _names(regions: Sequence[Region]) -> list[str]:
    """Polygons of one name are one region."""
    return list(dict.fromkeys(region.name for region in regions if not region.excluded)) or [WHOLE]


def regions_digest(regions: Sequence[Region]) -> str:
    facts = [(region.name, region.excluded, region.plane, region.shape.wkb_hex) for region in regions]
    return sha256(repr(facts).encode()).hexdigest()


def _inside(region: Region, box: Box) -> np.ndarray:
    """It broadcasts to the box."""
    left, top, right, bottom = region.shape.bounds
    near = common(box[3:], (slice(floor(top), ceil(bottom)), slice(floor(left), ceil(right))))
    inside = np.zeros(shape_of(box[3:]), bool)
    inside[relative(near, box[3:])] = _centres_inside(region, near)
    if region.plane is None:
        return inside[None, None, None]
    times, planes = (np.arange(span.start, span.stop) == at for span, at in zip(box[1:3], region.plane, strict=True))
    return (times[:, None] & planes)[None, :, :, None, None] & inside


def _centres_inside(region: Region, box: Box) -> np.ndarray:
    """Only the blocks that the outline crosses are looked at more closely."""
    import shapely

    shape = shapely.from_wkb(region.shape.wkb)  # a prepared geometry must not be shared between threads
    shapely.prepare(shape)
    (rows, columns), (height, width) = box, shape_of(box)
    inside, unsure = np.zeros((1, 1), bool), np.ones((1, 1), bool)
    edge = -(-max(height, width) // _BLOCKS[0]) * _BLOCKS[0]
    for finer in (*_BLOCKS, 1):
        part = np.s_[: -(-height // finer), : -(-width // finer)]
        inside, unsure = (a.repeat(edge // finer, 0).repeat(edge // finer, 1)[part] for a in (inside, unsure))
        edge, where = finer, np.nonzero(unsure)
        y, x = where[0] * edge + rows.start, where[1] * edge + columns.start
        if edge == 1:
            inside[where] = shapely.contains_xy(shape, x + 0.5, y + 0.5)
        else:
            blocks = shapely.box(x, y, x + edge, y + edge)
            inside[where] = shapely.contains(shape, blocks)
            unsure[where] = shapely.intersects(shape, blocks) & ~inside[where]
    return inside


def rasterised(labels: Sequence[Any], images: Sequence[Image], known: Sequence[TextureClass] = ()) -> list[Any]:
    """Classified polygons become labels on their images. Other labels stay as they are."""
    polygons = [one for one in labels if isinstance(one, Regions)]
    known = [*known, *(c for one in labels if isinstance(one, Image) for c in one.classes)]
    if polygons and len(polygons) < len(labels) and not any(c.named for c in known):
        raise InputError(
            "Polygons name their classes, and the other labels only number theirs. Use one kind of labels."
        )
    classes = _classes_of(polygons, known) if polygons else ()
    return [
        one.on(image).as_labels(classes) if isinstance(one, Regions) else one
        for one, image in zip(labels, images, strict=True)
    ]


def _classes_of(every: Sequence[Regions], known: Sequence[TextureClass]) -> tuple[TextureClass, ...]:
    """A name is the same class in every file. Those that are new are numbered in the order of the alphabet."""
    listed = {c.name: c for c in (*(c for regions in every for c in regions.classes), *known)}
    kinds = {
        r.kind: r.colour
        for regions in every
        for r in regions.items
        if r.kind and not r.excluded and not r.kind.endswith("*")
    }
    if not kinds:
        raise InputError("None of the polygons has a class. Classify them, as QuPath's Set class does.")
    kept = {listed[name].id: listed[name] for name in kinds if name in listed}
    fresh = sorted(kinds.keys() - {c.name for c in kept.values()})
    names = dict(enumerate(fresh, max((c.id for c in listed.values()), default=0) + 1))
    added = named_classes(names, names, {i: colour for i, name in names.items() if (colour := kinds[name])})
    return tuple(sorted((*kept.values(), *added), key=lambda c: c.id))
