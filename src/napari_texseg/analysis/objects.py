"""Connected objects of each class, joined across tiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import PixelSize
from ..data.boxes import grown, relative, tiles
from ..data.classes import TextureClass, checked_ids, chosen_ids, named_classes
from ..data.image import ArrayLike, Box, Image
from ..data.regions import PlacedRegions, Regions
from ..engine.parallel import parallel, workers
from . import plots
from .areas import checked_regions
from .labels import as_labels, frame_columns, ignored_ids, size_column
from .tables import Row, write_csv

_PRODUCTS = list(combinations_with_replacement(range(3), 2))


@dataclass(frozen=True, eq=False)
class Objects:
    """The connected objects of a segmentation. Made by `measure_objects`.

    Attributes
    ----------
    rows : list of dict
        One for each object.
    columns : dict of str to ndarray
        The same, in less memory.
    counts : dict of int to int
        How many objects each class has.
    """

    columns: dict[str, np.ndarray]
    classes: tuple[TextureClass, ...]

    @cached_property
    def rows(self) -> list[Row]:
        return list(self.each_row())

    @property
    def counts(self) -> dict[int, int]:
        return dict(zip(*(part.tolist() for part in np.unique(self.columns["class"], return_counts=True)), strict=True))

    def each_row(self) -> Iterator[Row]:
        for start in range(0, len(self.columns["class"]), 10_000):
            parts = (column[start : start + 10_000].tolist() for column in self.columns.values())
            yield from (dict(zip(self.columns, values, strict=True)) for values in zip(*parts, strict=True))

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the rows as a table that spreadsheets open."""
        write_csv(Path(path), self.each_row(), list(self.columns))

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw a histogram of each class's diameters to a .png, .svg or .pdf file."""
        plots.save(plots.sizes(self.columns, self.classes), Path(path))


class _Parts(NamedTuple):
    """The parts of objects that one region has in one tile."""

    region: int
    ids: np.ndarray
    sums: np.ndarray  # pixels, pixels at an edge, first moments and second moments
    faces: dict[tuple[int, bool], np.ndarray]  # by axis and whether it is the far one: the parts' numbers, from 1


def measure_objects(
    segmentation: ArrayLike,
    *,
    classes: Sequence[int | str] = (),
    axes: str | None = None,
    pixel_size: PixelSize | None = None,
    class_names: Mapping[int, str] | None = None,
    regions: Regions | None = None,
    ignore: Sequence[int | str] = (),
) -> Objects:
    """Find the objects of each class, tile by tile. Pixels that touch, even at a corner, belong together.

    Parameters
    ----------
    segmentation : array or Image
        An opened file brings its own axes, pixel size and class names.
    classes : sequence of int or str
        The ids or names of the classes to take; by default all.
    axes : str, optional
        The axes of an array, such as "TYX". Three are ZYX by default.
    pixel_size : mapping of str to float, optional
        In µm, such as ``{"Y": 0.5, "X": 0.5}``.
    class_names : mapping of int to str, optional
    regions : Regions, optional
        Objects are cut at a region's outline, which counts as an edge.
    ignore : sequence of int or str
        Classes to leave out, besides those marked as ignored.

    Returns
    -------
    Objects
    """
    image = as_labels(segmentation, axes, pixel_size, class_names)
    wanted, grid = chosen_ids(classes, image.classes), image.grid()
    placed = checked_regions(regions).on(image) if regions else None
    find = partial(_parts, image, placed, wanted, sorted(ignored_ids(image, ignore) - set(wanted)))
    edge = 2048 if grid[2] == 1 else 256
    boxes = tiles(grid, (1, 1, max(2**22 // prod(min(n, edge) for n in grid[3:]), 1), edge, edge))
    keys, sums = _joined(boxes, find)
    known = {c.id: c for c in (*named_classes(np.unique(keys[:, 3])), *image.classes)}
    return Objects(_columns(image, keys, sums, known, regions), tuple(known.values()))


def _parts(
    image: Image, regions: PlacedRegions | None, wanted: Sequence[int], unwanted: Sequence[int], box: Box
) -> list[_Parts]:
    """A tile also labels the pixels just before it, which its neighbours have last."""
    from skimage.measure import label

    wide = grown(box, (0, 0, 1, 1, 1), image.grid())
    reach = tuple(slice(w.start, b.stop) for w, b in zip(wide, box, strict=True))
    found, block = [], None
    for number, mask in regions.masks(wide) if regions else [(0, None)]:
        if block is None:
            block = checked_ids(image.read(reach))[0, 0, 0]
            block = block * np.isin(block, wanted or unwanted, invert=not wanted) if wanted or unwanted else block
        inside = None if mask is None or mask.all() else mask[0, 0]
        own = block if inside is None else block * inside[relative(reach, wide)[2:]]
        objects, count = label(own[0] if len(own) == 1 else own, return_num=True)
        objects, core = objects.reshape(own.shape), relative(box, reach)[2:]
        ids, sums = _moments(objects[core], count, own[core], box)
        faces = {
            (a, far): objects.take(-far, a).astype(np.int32)
            for a in range(3)
            for far in (False, True)
            if _has_neighbour(box, image.grid(), a, far)
        }
        for (axis, far), face in faces.items():  # a part may lie wholly in the pixels before the tile
            ids[face] = own.take(-far, axis)
        sums[_at_edges(objects[core], inside, relative(box, wide)[2:], box, image.grid()), 1] = 1
        found.append(_Parts(number, ids[1:], sums[1:], faces))
    return found


def _has_neighbour(box: Box, grid: Sequence[int], axis: int, far: bool) -> bool:
    return box[2 + axis].stop < grid[2 + axis] if far else box[2 + axis].start > 0


def _moments(objects: np.ndarray, count: int, labels: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Summed over runs along X."""
    begins = np.ones(objects.shape, bool)
    np.not_equal(objects[..., 1:], objects[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    where, lengths = np.unravel_index(starts, objects.shape), np.diff(starts, append=objects.size).astype(float)
    owners, ids = objects[where], np.zeros(count + 1, np.uint32)
    ids[owners] = labels[where]
    centres = [at + float(span.start) for at, span in zip(where, box[2:], strict=True)]
    centres[2] += (lengths - 1) / 2
    terms = [1, 0, *centres, *(centres[a] * centres[b] + (a == b == 2) * (lengths**2 - 1) / 12 for a, b in _PRODUCTS)]
    return ids, np.column_stack([np.bincount(owners, lengths * term, count + 1) for term in terms])


def _at_edges(objects: np.ndarray, inside: np.ndarray | None, core: Box, box: Box, grid: Sequence[int]) -> np.ndarray:
    """The objects at the image's faces, or next to a pixel outside the region."""
    from scipy.ndimage import minimum_filter

    sides = [
        (a, far)
        for a in range(3)
        for far in (False, True)
        if (a or grid[2] > 1) and not _has_neighbour(box, grid, a, far)
    ]
    found = [np.zeros(0, int), *(objects.take(-far, axis).ravel() for axis, far in sides)]
    if inside is not None:
        found.append(objects[~minimum_filter(inside, 3)[core]])
    return np.concatenate(found)


def _joined(boxes: Sequence[Box], find: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each object's position, time, region and class; and its sums. Only faces that still lack a neighbour are kept."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, sums, links = [np.zeros((0, 4), np.uint32)], [np.zeros((0, 5 + len(_PRODUCTS)))], [np.zeros((2, 0), int)]
    waiting: dict[tuple[int, ...], tuple[np.ndarray, int]] = {}
    count, batch = 0, 4 * workers()
    for some in (boxes[start : start + batch] for start in range(0, len(boxes), batch)):
        for box, parts in ((box, one) for box, found in zip(some, parallel(find, some), strict=True) for one in found):
            corner = [span.start for span in box]
            for (axis, far), face in parts.faces.items():
                seam = (
                    parts.region,
                    axis,
                    *corner[: 2 + axis],
                    box[2 + axis].stop if far else corner[2 + axis],
                    *corner[3 + axis :],
                )
                if far:
                    waiting[seam] = face, count
                elif seam in waiting:
                    other, offset = waiting.pop(seam)
                    pairs = np.unique(other[face > 0].astype(np.int64) << 32 | face[face > 0])
                    links.append(np.array([(pairs >> 32) + offset, pairs % 2**32 + count]) - 1)
            keys.append(
                np.column_stack(
                    [np.tile(np.array([*corner[:2], parts.region], np.uint32), (len(parts.ids), 1)), parts.ids]
                )
            )
            sums.append(parts.sums)
            count += len(parts.ids)
    first, second = np.hstack(links)
    total, owners = connected_components(
        coo_array((np.ones(len(first), bool), (first, second)), (count, count)), directed=False
    )
    joined_keys = np.zeros((total, 4), np.uint32)
    joined_keys[owners] = np.concatenate(keys)
    columns = (np.concatenate([part[:, n] for part in sums]) for n in range(sums[0].shape[1]))
    joined = np.column_stack([np.bincount(owners, column, total) for column in columns])
    order = np.lexsort(joined_keys.T[::-1])
    order = order[joined[order, 0] > 0]
    return joined_keys[order], joined[order]


def _columns(
    image: Image, keys: np.ndarray, sums: np.ndarray, known: Mapping[int, TextureClass], regions: Regions | None
) -> dict[str, np.ndarray]:
    pixels, ndim, (positions, times, numbers, ids) = sums[:, 0], 2 + (image.grid()[2] > 1), keys.T
    calibrated = all(image.spacing[-ndim:])
    steps, centroids = np.array(image.spacing[-ndim:] if calibrated else [1.0] * ndim), sums[:, 2:5] / pixels[:, None]
    where = frame_columns(image, (slice(0, 1), slice(1, 2)))
    columns: dict[str, Any] = {"image": np.full(len(ids), where["image"], object), "position": positions, "time": times}
    columns |= {"time_s": times * where["time_s"]} if "time_s" in where else {}
    columns |= {"region": np.array(regions.names, object)[numbers]} if regions else {}
    names = np.array([known[i].name for i in sorted(known)], object)
    columns |= {"object": np.arange(1, len(ids) + 1), "class": ids, "name": names[np.searchsorted(sorted(known), ids)]}
    columns |= {"pixels": pixels.astype(np.int64)} | (
        {size[0]: pixels * size[1]} if (size := size_column(image)) else {}
    )
    columns["diameter_px"] = (2 * ndim * pixels / np.pi) ** (1 / ndim)  # of the disc or ball of the same size
    columns |= {"diameter_um": columns["diameter_px"] * steps.prod() ** (1 / ndim)} if calibrated else {}
    columns |= {f"centroid_{axis}": centroids[:, n] for n, axis in enumerate("zyx") if n >= 3 - ndim}
    spread = np.zeros((len(ids), ndim, ndim))
    for column, (a, b) in enumerate(_PRODUCTS, 5):
        if a >= 3 - ndim:
            covariance = sums[:, column] / pixels - centroids[:, a] * centroids[:, b]
            spread[:, b - 3, a - 3] = covariance * steps[a - 3] * steps[b - 3]
    variances = np.maximum(np.linalg.eigvalsh(spread), steps.min() ** 2 / 12)  # a line is one pixel wide
    return columns | {"elongation": np.sqrt(variances[:, -1] / variances[:, 0]), "touches_edge": sums[:, 1] > 0}
