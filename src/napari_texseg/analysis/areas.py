"""Areas, volumes and fractions of a segmentation, and its scores against a reference."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arrays import PixelSize, aligned, as_image
from ..data.boxes import tiles
from ..data.classes import checked_ids, checked_names
from ..data.colour_coding import check_order, for_scoring
from ..data.image import ArrayLike, Box, Image
from ..engine.parallel import parallel
from ..errors import InputError
from ..io.atomic import replacing

Row = dict[str, Any]
_MOST_LABELS = 1024


@dataclass(frozen=True, eq=False)
class Measurement:
    """Areas and fractions and, given a reference, scores. Made by `measure`.

    Attributes
    ----------
    rows : list of dict
        One for each position, time point and class. Pixels labelled 0 are not counted, except in a binary mask file.
    ids : tuple of int
    confusion : ndarray or None
        At [i, j], the pixels of ids[i] in the reference that the segmentation gives ids[j].
    """

    rows: list[Row]
    ids: tuple[int, ...]
    confusion: np.ndarray | None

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


def measure(
    segmentation: ArrayLike,
    reference: ArrayLike = None,
    *,
    axes: str | None = None,
    pixel_size: PixelSize | None = None,
    class_names: Mapping[int, str] | None = None,
    ignore: Sequence[int | str] = (),
) -> Measurement:
    """Count a segmentation's classes, tile by tile.

    Parameters
    ----------
    segmentation : array or Image
        An opened file brings its own axes, pixel size and class names.
    reference : array or Image, optional
        True labels to score it against; 0 is unknown.
    axes : str, optional
        The axes of an array, such as "TYX". Three are ZYX by default.
    pixel_size : mapping of str to float, optional
        In µm, such as ``{"Y": 0.5, "X": 0.5}``.
    class_names : mapping of int to str, optional
    ignore : sequence of int or str
        The ids or names of classes to leave out of the rows and the fractions, besides those marked as ignored.

    Returns
    -------
    Measurement
    """
    if axes is None and not isinstance(segmentation, Image) and len(getattr(segmentation, "shape", ())) == 3:
        axes = "ZYX"
    image = as_image(segmentation, axes, pixel_size)
    if image.channels > 1:
        raise InputError(
            f"A segmentation has one value a pixel, but this has {image.channels} channels ({image.axes})."
        )
    image, reference = (image, None) if reference is None else for_scoring(image, reference)
    truth = None if reference is None else aligned(reference, image, "reference")
    names = {c.id: c.name for c in image.classes} | checked_names(class_names)
    depth = max(2048**2 // prod(image.grid()[3:]), 1)
    boxes = tiles(image.grid(), (1, 1, depth, 2048, 2048))
    frames: dict[tuple[int, int], Counter] = {}
    for box, pairs in zip(boxes, parallel(partial(_count_pairs, image, truth), boxes), strict=True):
        frames.setdefault((box[0].start, box[1].start), Counter()).update(pairs)
    ids = (0, *sorted(({i for pairs in frames.values() for pair in pairs for i in pair} | names.keys()) - {0}))
    _check_count(ids)
    tables = {frame: _table(pairs, ids) for frame, pairs in frames.items()}
    total = np.sum(list(tables.values()), axis=0)
    found, expected = ({i for i, n in zip(ids, total.sum(axis), strict=True) if n} for axis in (0, 1))
    check_order(reference, image, found - {0})
    first = 0 if _is_binary_mask(image, found) else 1
    if truth and _is_binary_mask(truth, expected) and (first or found != expected):
        raise InputError(
            f"The reference {truth.path} holds only 0 and {max(expected)}. Say whether 0 is a class (--unpainted none, "
            'or open_labels(path, unpainted="none")) or unknown (--unpainted black).'
        )
    rows, left_out = [], _ignored(image, names, ids, ignore)
    for (position, time), table in tables.items():
        where = {"image": image.path.name if image.path else "", "position": position, "time": time}
        rows += [
            where | row
            for row in _class_rows(
                image, table[first:, first:], table.sum(axis=0)[first:], ids[first:], names, left_out, truth is not None
            )
        ]
    return Measurement(rows, ids[first:], None if truth is None else total[first:, first:])


def _ignored(image: Image, names: Mapping[int, str], ids: Sequence[int], ignore: Sequence[int | str]) -> set[int]:
    by_name = {name: i for i, name in names.items()}
    for unknown in (one for one in ignore if isinstance(one, str) and one not in by_name):
        raise InputError(f"There is no class {unknown!r} to ignore. The classes are: {', '.join(by_name) or ids[1:]}.")
    return {by_name[one] if isinstance(one, str) else one for one in ignore} | {
        c.id for c in image.classes if c.ignored
    }


def _table(pairs: Counter, ids: Sequence[int]) -> np.ndarray:
    table = np.zeros((len(ids), len(ids)), np.int64)
    table[tuple(np.searchsorted(ids, list(pairs)).T)] = list(pairs.values())
    return table


def _is_binary_mask(image: Image, ids: set[int]) -> bool:
    """In another program's file of 0 and one value, 0 is the other phase."""
    foreign = image.coding and not image.coding.unpainted_given and (image.coding.colours or not image.classes)
    return bool(foreign and len(ids) == 2 and 0 in ids)


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    # With a byte order mark, spreadsheets read accents in names as UTF-8.
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _count_pairs(image: Image, truth: Image | None, box: Box) -> dict[tuple[int, int], int]:
    """Pixels for each (reference, segmentation) pair. Counting runs, not pixels, is what makes this quick."""
    found = checked_ids(image.read(box)).ravel()
    expected = checked_ids(truth.read(box)).ravel() if truth else np.broadcast_to(np.uint8(0), found.shape)
    changes = found[1:] != found[:-1]
    if truth:
        changes |= expected[1:] != expected[:-1]
    starts = np.r_[0, np.flatnonzero(changes) + 1]
    codes = expected[starts].astype(np.uint64) << np.uint64(32) | found[starts]
    present = np.unique(codes)
    _check_count(np.unique(present % 2**32))
    counts = np.bincount(np.searchsorted(present, codes), np.diff(starts, append=len(found)))
    return {divmod(code, 2**32): int(count) for code, count in zip(present.tolist(), counts, strict=True)}


def _check_count(ids: Sequence[int] | np.ndarray) -> None:
    if len(ids) > _MOST_LABELS:
        raise InputError(f"There are more than {_MOST_LABELS} different values. Is this a segmentation, or an image?")


def _class_rows(
    image: Image,
    table: np.ndarray,
    counts: np.ndarray,
    ids: Sequence[int],
    names: Mapping[int, str],
    left_out: set[int],
    scored: bool,
) -> Iterable[Row]:
    pixels, (z, y, x) = counts.tolist(), image.spacing
    error, ious = _scores(table)
    total = sum(count for i, count in zip(ids, pixels, strict=True) if i not in left_out)
    for index, (i, count) in enumerate(zip(ids, pixels, strict=True)):
        if i in left_out:
            continue
        row: Row = {
            "class": i,
            "name": names.get(i, f"class {i}"),
            "pixels": count,
            "fraction": count / (total or 1),
        }
        if y and x:
            row |= {"volume_um3": count * z * y * x} if z and image.grid()[2] > 1 else {"area_um2": count * y * x}
        if scored:
            row |= {"error": error, "iou": float(ious[index])}
            row |= {f"reference_{other}": int(n) for other, n in zip(ids, table[:, index], strict=True)}
        yield row


def _scores(confusion: np.ndarray) -> tuple[float, np.ndarray]:
    hits = np.diag(confusion)
    with np.errstate(invalid="ignore"):
        return float(1 - hits.sum() / confusion.sum()), hits / (confusion.sum(axis=0) + confusion.sum(axis=1) - hits)
