"""A segmentation, as the measurements take it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..data.arrays import PixelSize, as_image
from ..data.boxes import grown, relative
from ..data.classes import checked_ids, chosen_ids, renamed
from ..data.cleanup import Cleanup
from ..data.image import ArrayLike, Box, Image
from ..data.lazy import LazyArray
from ..errors import InputError
from .tables import Row


def as_labels(
    segmentation: ArrayLike, axes: str | None, pixel_size: PixelSize | None, names: Mapping[int, str] | None = None
) -> Image:
    if axes is None and not isinstance(segmentation, Image) and len(getattr(segmentation, "shape", ())) == 3:
        axes = "ZYX"
    image = as_image(segmentation, axes, pixel_size)
    if image.channels > 1:
        raise InputError(
            f"A segmentation has one value a pixel, but this has {image.channels} channels ({image.axes})."
        )
    return image if names is None else replace(image, classes=renamed(image.classes, names))


def clean(
    segmentation: ArrayLike,
    min_size: int = 0,
    max_hole: int = 0,
    classes: Sequence[int | str] = (),
    *,
    axes: str | None = None,
) -> Image:
    """Remove small objects and holes from labels, lazily. `Model.cleaned` does the same for a model's.

    Parameters
    ----------
    segmentation : array or Image
    min_size : int
        Objects of fewer pixels take the class that surrounds them.
    max_hole : int
        Holes of up to this many pixels are filled.
    classes : sequence of int or str
        The ids or names of the classes whose objects and holes these are; by default all.
    axes : str, optional
        The axes of an array, such as "TYX". Three are ZYX by default.

    Returns
    -------
    Image
    """
    image = as_labels(segmentation, axes, None)
    cleanup, ndim = Cleanup(min_size, max_hole, chosen_ids(classes, image.classes)), 2 + (image.grid()[2] > 1)
    margins = cleanup.margins(ndim)

    def read(index: tuple[slice, ...]) -> np.ndarray:
        box = image.label_box(index)
        wide = grown(box, margins, image.grid())
        return image.native(cleanup(checked_ids(image.read(wide))[0], ndim)[relative(box, wide)]).astype(image.dtype)

    array = LazyArray(image.label_shape, image.dtype, read)
    return replace(image, arrays=(array,), axes=image.label_axes, stated_factors=(), reopen=None) if cleanup else image


def ignored_ids(image: Image, ignore: Sequence[int | str]) -> set[int]:
    return {*chosen_ids(ignore, image.classes), *(c.id for c in image.classes if c.ignored)}


def frame_columns(image: Image, box: Box) -> Row:
    where = {"image": image.path.name if image.path else "", "position": box[0].start, "time": box[1].start}
    return where | (
        {"time_s": box[1].start * image.frame_interval} if image.frame_interval and image.grid()[1] > 1 else {}
    )


def size_column(image: Image) -> tuple[str, float] | None:
    """The name of a calibrated size, and that of one pixel."""
    z, y, x = image.spacing
    if not (y and x):
        return None
    return ("volume_um3", z * y * x) if z and image.grid()[2] > 1 else ("area_um2", y * x)
