"""Areas, volumes and fractions of a segmentation, and its scores against a reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import nan, prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arrays import PixelSize, aligned, as_image
from ..data.boxes import tiles
from ..data.classes import TextureClass, checked_ids, checked_names, named_classes
from ..data.colour_coding import check_order, for_scoring
from ..data.image import ArrayLike, Box, Image
from ..data.regions import PlacedRegions, Regions, rasterised
from ..engine.parallel import parallel
from ..errors import InputError
from ..features.channels import channel_names
from . import plots
from .labels import as_labels, frame_columns, ignored_ids, size_column
from .tables import Row, write_csv

_MOST_LABELS = 1024
# (reference, segmentation) -> the pixels; then each channel's sum; then how many of its values are finite
Tally = dict[tuple[int, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Measurement:
    """Areas and fractions and, given a reference, scores. Made by `measure`.

    Attributes
    ----------
    rows : list of dict
        One for each position, time point, region and class. Pixels labelled 0 are not counted, except in a binary
        mask file. Where no pixel is counted, the fraction is NaN.
    ids : tuple of int
    confusion : ndarray or None
        At [i, j], the pixels of ids[i] in the reference that the segmentation gives ids[j].
    """

    rows: list[Row]
    ids: tuple[int, ...]
    confusion: np.ndarray | None
    classes: tuple[TextureClass, ...] = ()

    @property
    def error(self) -> float | None:
        """The share of pixels, labelled in both, on which segmentation and reference disagree."""
        return None if self.confusion is None else _scores(self.confusion)[0]

    @property
    def iou(self) -> dict[int, float] | None:
        """Intersection over union for each class id."""
        return None if self.confusion is None else dict(zip(self.ids, _scores(self.confusion)[1].tolist(), strict=True))

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the rows as a table that spreadsheets open."""
        write_csv(Path(path), self.rows)

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw each class's area over time, or as bars if there is one time point, to a .png, .svg or .pdf file."""
        plots.save(plots.areas(self.rows, self.classes), Path(path))


def measure(
    segmentation: ArrayLike,
    reference: ArrayLike = None,
    *,
    axes: str | None = None,
    pixel_size: PixelSize | None = None,
    class_names: Mapping[int, str] | None = None,
    regions: Regions | None = None,
    ignore: Sequence[int | str] = (),
    intensity: ArrayLike = None,
) -> Measurement:
    """Count a segmentation's classes, tile by tile.

    Parameters
    ----------
    segmentation : array or Image
        An opened file brings its own axes, pixel size, frame interval and class names.
    reference : array, Image or Regions, optional
        True labels to score it against; 0 is unknown.
    axes : str, optional
        The axes of an array, such as "TYX". Three are ZYX by default.
    pixel_size : mapping of str to float, optional
        In µm, such as ``{"Y": 0.5, "X": 0.5}``.
    class_names : mapping of int to str, optional
    regions : Regions, optional
        Count within each of these, and read nothing else.
    ignore : sequence of int or str
        The ids or names of classes to leave out of the rows and the fractions, besides those marked as ignored.
    intensity : array or Image, optional
        The image, for the mean of each of its channels in each class.

    Returns
    -------
    Measurement
    """
    image, names = as_labels(segmentation, axes, pixel_size), checked_names(class_names)
    if isinstance(reference, Regions):
        (reference,) = rasterised([reference], [image], as_labels(image, None, None, names).classes)
    elif reference is not None:
        image, reference = for_scoring(image, reference)
    truth = None if reference is None else aligned(reference, image, "reference")
    light = None if intensity is None else _lit(intensity, image)
    tallies = _tallies(
        image,
        truth,
        light,
        checked_regions(regions).on(image) if regions else None,
        len(regions.names) if regions else 1,
    )
    named = as_labels(image, None, None, names)
    pairs = {pair for tally in tallies.values() for pair in tally}
    ids = (0, *sorted({*(i for pair in pairs for i in pair), *(c.id for c in named.classes)} - {0}))
    _check_count(ids)
    first, left_out = _first_counted(image, reference, truth, pairs), ignored_ids(named, ignore)
    known = {c.id: c for c in (*named_classes(ids[1:]), *named.classes)}
    rows, total = [], np.zeros((len(ids), len(ids)), np.int64)
    for (position, time, region), tally in tallies.items():
        table = np.zeros((len(ids), len(ids), 1 + 2 * (light.channels if light else 0)))
        for pair, sums in tally.items():
            table[tuple(np.searchsorted(ids, pair))] = sums
        total += table[..., 0].astype(np.int64)
        where = frame_columns(image, (slice(position, None), slice(time, None)))
        where |= {"region": regions.names[region]} if regions else {}
        counted = [(n, i) for n, i in enumerate(ids) if n >= first and i not in left_out]
        rows += [where | row for row in _class_rows(image, table, counted, known, light, first if truth else None, ids)]
    return Measurement(rows, ids[first:], None if truth is None else total[first:, first:], tuple(known.values()))


def checked_regions(regions: object) -> Regions:
    if not isinstance(regions, Regions):
        raise InputError(f"regions takes what open_regions gives, not {type(regions).__name__}.")
    return regions


def _lit(intensity: ArrayLike, labels: Image) -> Image:
    """An array has the labels' axes, and perhaps channels first or last."""
    image, shape = intensity, tuple(getattr(intensity, "shape", ()))
    if not isinstance(intensity, Image):
        own, axes = labels.label_shape, labels.label_axes
        colour = "S" if shape[-1:] == (3,) else "C"
        image = as_image(intensity, axes if shape == own else "C" + axes if shape[1:] == own else axes + colour)
    if image.grid() != labels.grid():
        raise InputError(f"The intensity image's shape, {shape}, does not match the labels' {labels.label_shape}.")
    return image


def _tallies(
    image: Image, truth: Image | None, light: Image | None, regions: PlacedRegions | None, count: int
) -> dict[tuple[int, int, int], Tally]:
    """For each position, time point and region."""
    grid = image.grid()
    boxes = tiles(grid, (1, 1, max(2048**2 // prod(grid[3:]), 1), 2048, 2048))
    tallies: dict[tuple[int, int, int], Tally] = {(p, t, r): {} for p, t, r in np.ndindex(*grid[:2], count)}
    for box, found in zip(boxes, parallel(partial(_tally_box, image, truth, light, regions), boxes), strict=True):
        for region, tally in found:
            own = tallies[box[0].start, box[1].start, region]
            own |= {pair: sums + own.get(pair, 0) for pair, sums in tally.items()}
    return tallies


def _tally_box(
    image: Image, truth: Image | None, light: Image | None, regions: PlacedRegions | None, box: Box
) -> list[tuple[int, Tally]]:
    tallies = []
    blocks: list[Any] = []
    for number, mask in regions.masks(box) if regions else [(0, None)]:
        blocks = blocks or [one and one.read(box) for one in (image, truth, light)]
        everything = mask is None or mask.all()
        parts: list[Any] = [
            b if b is None else b.reshape(len(b), -1) if everything else np.stack([c[mask] for c in b]) for b in blocks
        ]
        tallies.append((number, _tally(*parts)))
    return tallies


def _tally(labels: np.ndarray, truth: np.ndarray | None, light: np.ndarray | None) -> Tally:
    """Counting runs, not pixels, is what makes this quick."""
    found = checked_ids(labels[0])
    expected = np.broadcast_to(np.uint8(0), found.shape) if truth is None else checked_ids(truth[0])
    changes = found[1:] != found[:-1]
    if truth is not None:
        changes |= expected[1:] != expected[:-1]
    starts = np.r_[0, np.flatnonzero(changes) + 1]
    codes = expected[starts].astype(np.uint64) << np.uint64(32) | found[starts]
    present, lengths = np.unique(codes), np.diff(starts, append=len(found))
    _check_count(np.unique(present % 2**32))
    sums, finite = [], []
    for channel in () if light is None else light:
        known = np.isfinite(channel) if channel.dtype.kind == "f" else None
        sums.append(np.add.reduceat(channel if known is None else np.where(known, channel, 0), starts, dtype=float))
        finite.append(lengths if known is None else np.add.reduceat(known, starts, dtype=float))
    owners = np.searchsorted(present, codes)
    totals = np.column_stack([np.bincount(owners, column) for column in (lengths, *sums, *finite)])
    return {divmod(code, 2**32): total for code, total in zip(present.tolist(), totals, strict=True)}


def _first_counted(image: Image, reference: ArrayLike, truth: Image | None, pairs: set[tuple[int, int]]) -> int:
    """0 if that is a class, or else 1."""
    expected, found = ({pair[side] for pair in pairs} for side in (0, 1))
    check_order(reference, image, found - {0})
    first = 0 if _is_binary_mask(image, found) else 1
    if truth and (first or found != expected):
        check_zero_is_explained(truth, expected)
    return first


def check_zero_is_explained(truth: Image, expected: set[int]) -> None:
    """Refuse a reference in which 0 may be a class or unknown."""
    if len(expected) == 2 and _is_binary_mask(truth, expected):
        raise InputError(
            f"The reference {truth.path} holds only 0 and {max(expected)}. Say whether 0 is a class (--unpainted none, "
            'or open_labels(path, unpainted="none")) or unknown (--unpainted black).'
        )


def _is_binary_mask(image: Image, ids: set[int]) -> bool:
    """In another program's file of 0 and at most one other value, 0 is a phase."""
    foreign = image.coding and not image.coding.unpainted_given and (image.coding.colours or not image.classes)
    return bool(foreign and len(ids) <= 2 and 0 in ids)


def _check_count(ids: Sequence[int] | np.ndarray) -> None:
    if len(ids) > _MOST_LABELS:
        raise InputError(f"There are more than {_MOST_LABELS} different values. Is this a segmentation, or an image?")


def _class_rows(
    image: Image,
    table: np.ndarray,
    counted: Sequence[tuple[int, int]],
    known: Mapping[int, TextureClass],
    light: Image | None,
    first_scored: int | None,
    ids: Sequence[int],
) -> Iterator[Row]:
    sums, size = table.sum(axis=0), size_column(image)
    total, channels = sum(sums[n, 0] for n, _ in counted), _channel_titles(light) if light else []
    for n, i in counted:
        pixels = int(sums[n, 0])
        row: Row = {
            "class": i,
            "name": known[i].name if i else "class 0",
            "pixels": pixels,
            "fraction": pixels / float(total) if total else nan,
        }
        row |= {size[0]: pixels * size[1]} if size else {}
        with np.errstate(invalid="ignore"):
            row |= dict(zip(channels, np.divide(*np.split(sums[n, 1:], 2)).tolist(), strict=True))
        if (first := first_scored) is not None:
            error, ious = _scores(table[first:, first:, 0])
            row |= {"error": error, "iou": float(ious[n - first])}
            row |= {f"reference_{other}": int(k) for other, k in zip(ids[first:], table[first:, n, 0], strict=True)}
        yield row


def _channel_titles(image: Image) -> list[str]:
    return [f"mean_{name or 'intensity'}" for name in channel_names(image)]


def _scores(confusion: np.ndarray) -> tuple[float, np.ndarray]:
    hits = np.diag(confusion)
    with np.errstate(invalid="ignore"):
        return float(1 - hits.sum() / confusion.sum()), hits / (confusion.sum(axis=0) + confusion.sum(axis=1) - hits)
