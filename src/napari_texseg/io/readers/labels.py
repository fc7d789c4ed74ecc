"""Label files as people save them: ids, palettes, or one colour for each class."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...data.boxes import tiles
from ...data.classes import MAX_CLASSES, Coding, checked_ids, named_classes
from ...data.colour_coding import in_common, ranked
from ...data.image import Image
from ...data.lazy import LazyArray, Recoded
from ...errors import InputError, check_choice
from . import geojson
from .images import Location, open_image

UNPAINTED = ("auto", "black", "white", "none")
_MOST_COLOURS = 64
_CANVAS, _PERHAPS_CANVAS = 0.9, 0.5  # strokes leave this share of a picture as it was
_DARK = 0.25  # greys below this share of white are ids, not paint
_CLEAR, _BLACK, _GREY = -1, 0, 1 << 32 | 1 << 16 | 1  # colours are packed into one number


def open_labels(
    path: Location | Sequence[Location], *, scene: int | str = 0, level: int = 0, unpainted: str = "auto"
) -> Any:
    """Open a label image lazily. It may hold ids, a palette, one colour for each class, or classified polygons.

    Parameters
    ----------
    path : str or path, or a list of them
    scene : int or str
        Which of its images, by number from 0 or by name.
    level : int
        Drop the pyramid levels that are finer than this one.
    unpainted : {"auto", "black", "white", "none"}
        What is not painted, besides transparent pixels. By default 0 or black, or white where that is plainly the
        canvas. With "none", as for a full mask, 0 is a class too, and each id is the file's value plus 1.

    Returns
    -------
    Image, or a list of them
        Within a list, a colour has the same id throughout.
    """
    check_choice("unpainted", unpainted, UNPAINTED)
    if isinstance(path, str | PathLike):
        if Path(path).suffix.lower() in geojson.SUFFIXES:
            return geojson.open_regions(path)
        return _as_labels(open_image(path, scene=scene, level=level), unpainted)
    return in_common([open_labels(one, scene=scene, level=level, unpainted=unpainted) for one in path])


def _as_labels(image: Image, unpainted: str) -> Image:
    array, suffix = image.arrays[0], image.path.suffix.lower() if image.path else ""
    if suffix in (".jpg", ".jpeg"):
        raise InputError(f"{image.path} is a JPEG, whose compression changes label values. Save labels as PNG or TIFF.")
    recoded = isinstance(array, Recoded)
    stored = replace(image, arrays=(array.stored,), axes=image.axes[: len(array.stored.shape)]) if recoded else image
    if image.classes:
        labels = stored
    elif recoded and array.palette is not None:
        labels = _of_palette(stored, array.palette, unpainted)
    elif "S" in stored.axes or (suffix in (".png", ".bmp") and not recoded) or unpainted == "white":
        shape = [n for axis, n in zip(stored.axes, stored.shape, strict=True) if axis != "S"]
        labels = _of_colours(stored, LazyArray(shape, np.int64, partial(_packed, stored)), unpainted)
    else:
        labels = _of_ids(stored, unpainted)
    coding = (labels.coding or Coding())._replace(unpainted_given=unpainted != "auto")
    return replace(labels, coding=coding, reopen=partial(_as_labels, image, unpainted))


def _of_ids(image: Image, unpainted: str) -> Image:
    if unpainted != "none":
        return image
    return _with_pixels(image, np.uint32, lambda at: checked_ids(np.asarray(image.arrays[0][at])).astype(np.uint32) + 1)


def _of_palette(indices: Image, palette: np.ndarray, unpainted: str) -> Image:
    """Indices are ids where 0 is the background. Editors that shrink a file shuffle them, and then colour counts."""
    red, green, blue, alpha = palette.T.astype(np.int64)
    colours = np.where(alpha > 127, red << 32 | green << 16 | blue, _CLEAR)
    counts = _census(indices.arrays[0], 256)
    used, total = sorted(counts), counts.total()
    blank = [i for i in used if colours[i] == _CLEAR or (colours[i] == _BLACK and counts[i] == max(counts.values()))]
    blank = blank or [i for i in used if min(palette[i, :3]) == 255 and counts[i] >= _CANVAS * total]
    plain_zero = np.ptp(palette[0, :3]) == 0 or not counts[0] or counts[0] >= _CANVAS * total
    greys = [red[i] for i in used if np.ptp(palette[i, :3]) == 0]
    shuffled_ids = (
        len(greys) == len(used) and (max(greys) < _DARK * 255 or greys != sorted(greys)) and not red[used].all()
    )
    if unpainted == "none" and _CLEAR not in colours[used]:
        shown = {i + 1: _hex(colours[i], 255) for i in used}
        return replace(_of_ids(indices, unpainted), classes=named_classes(shown, None, shown), coding=Coding(shown))
    if unpainted != "auto" or shuffled_ids or not (blank == [0] or (not blank and plain_zero)):
        return _of_colours(indices, Recoded(indices.arrays[0], colours), unpainted)
    shown = {i: _hex(colours[i], 255) for i in used if i}
    if len(set(shown.values())) < len(shown):  # a palette that repeats itself says nothing
        return indices
    return replace(indices, classes=named_classes(shown, None, shown), coding=Coding(shown))


def _of_colours(image: Image, packed: LazyArray, unpainted: str) -> Image:
    full = 255 if image.dtype.itemsize == 1 or isinstance(packed, Recoded) else 65535
    counts = _census(packed, MAX_CLASSES + 1)
    grey = all(colour == (colour & 0xFFFF) * _GREY for colour in counts if colour != _CLEAR)
    blank = (
        _blank(image, counts, full * _GREY, grey)
        if unpainted == "auto"
        else {"black": _BLACK, "white": full * _GREY}.get(unpainted)
    )
    shown = {colour: _hex(colour, full) for colour in sorted(counts.keys() - {_CLEAR, blank})}
    if grey and (blank != full * _GREY or _BLACK not in counts):  # ids, perhaps saved as colours

        def read_ids(at: tuple[slice, ...]) -> np.ndarray:
            block = packed[at]
            return np.where((block == _CLEAR) | (block == blank), 0, (block & 0xFFFF) + (blank is None))

        as_stored = "S" not in image.axes and blank == _BLACK and not isinstance(packed, Recoded)
        ids = image if as_stored else _with_pixels(image, np.min_scalar_type(full + (blank is None)), read_ids)
        visible = len(shown) <= _MOST_COLOURS and max(shown, default=0) >= _DARK * full * _GREY
        colours = {(colour & 0xFFFF) + (blank is None): text for colour, text in shown.items()}
        return replace(ids, coding=Coding(colours if visible else {}))
    if len(shown) > _MOST_COLOURS:
        raise InputError(
            f"{image.path} has more than {_MOST_COLOURS} colours, so they cannot be classes. "
            "Paint with a hard brush, and save the strokes without the picture, as PNG or TIFF."
        )
    order = np.array(sorted(counts))
    numbers = np.where(np.isin(order, list(shown)), np.searchsorted(list(shown), order) + 1, 0).astype(np.uint8)
    return ranked(
        _with_pixels(image, np.uint8, lambda at: numbers[np.searchsorted(order, packed[at])]), list(shown.values())
    )


def _blank(image: Image, counts: Counter, white: int, grey: bool) -> int:
    """The colour of what is not painted."""
    share, others = counts[white] / counts.total(), len(counts.keys() - {white})
    if _CLEAR in counts:
        return _BLACK
    if share >= _CANVAS and not grey and others > (_BLACK in counts):
        return white
    if others > 1 and share >= (_CANVAS if grey or _BLACK in counts else _PERHAPS_CANVAS):
        raise InputError(
            f"{image.path} is {share:.0%} white, which may be a class or the canvas. Say what is not painted, with "
            '--unpainted or open_labels(path, unpainted=...): "white", "black" or "none".'
        )
    return _BLACK


def _census(values: Any, most: int) -> Counter:
    """How often each value occurs. It stops once there are more than `most`."""
    counts: Counter = Counter()
    for box in tiles(values.shape, (*(1,) * (len(values.shape) - 2), 2048, 2048)):
        flat = np.asarray(values[box]).ravel()
        starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
        found, which = np.unique(flat[starts], return_inverse=True)
        lengths = np.bincount(which, np.diff(starts, append=len(flat))).astype(int)
        counts.update(dict(zip(found.tolist(), lengths.tolist(), strict=True)))
        if len(counts) > most:
            break
    return counts


def _with_pixels(image: Image, dtype: Any, read: Callable[[tuple[slice, ...]], np.ndarray]) -> Image:
    shape = [n for axis, n in zip(image.axes, image.shape, strict=True) if axis != "S"]
    array = LazyArray(shape, dtype, lambda at: read(at).astype(dtype, copy=False))
    return replace(image, arrays=(array,), axes=image.axes.replace("S", ""), stated_factors=())


def _hex(colour: int, full: int) -> str:
    return "#" + bytes((int(colour) >> shift & 0xFFFF) >> 8 * (full > 255) for shift in (32, 16, 0)).hex()


def _packed(image: Image, index: tuple[slice, ...]) -> np.ndarray:
    """Each pixel's colour as one number."""
    if "S" not in image.axes:
        return np.asarray(image.arrays[0][index]).astype(np.int64) * _GREY
    at = image.axes.index("S")
    samples = np.moveaxis(np.asarray(image.arrays[0][(*index[:at], slice(None), *index[at:])]), at, 0).astype(np.int64)
    red, green, blue = samples[:3] if len(samples) > 2 else (samples[0],) * 3
    packed = red << 32 | green << 16 | blue
    return np.where(samples[-1] > 0, packed, _CLEAR) if len(samples) in (2, 4) else packed
