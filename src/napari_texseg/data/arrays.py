"""Turning the arrays that users pass into images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError, check_range
from .image import GRID, ArrayLike, Image, check_pixel_size
from .lazy import LazyArray

PixelSize = Mapping[str, float] | Sequence[float] | float


def as_image(
    data: ArrayLike,
    axes: str | None = None,
    pixel_size: PixelSize | None = None,
    *,
    channel_names: Sequence[str] | None = None,
    frame_interval: float | None = None,
) -> Image:
    """Name the axes of an array and give its pixel size, or correct what a file says.

    Parameters
    ----------
    data : array or Image, or a list of arrays
        A list is a pyramid, finest level first.
    axes : str, optional
        A letter for each dimension, from P (position), T, Z, Y, X, C (channels) and S (colour samples). By default
        2-D is YX, a last axis of 3 or 4 is colour, and any other 3-D array is a stack of planes.
    pixel_size : mapping of str to float, float or sequence of float, optional
        In µm: ``{"Y": 0.5, "X": 0.5}``, ``0.5``, ``(y, x)`` or ``(z, y, x)``.
    channel_names : sequence of str, optional
        One for each channel. A model finds its channels by name.
    frame_interval : float, optional
        In seconds.

    Returns
    -------
    Image
    """
    check_range("frame_interval", frame_interval, 1e-15, 1e15)
    if not isinstance(axes, str | None):
        raise InputError(f'axes takes a letter for each dimension, such as "CYX", not {axes!r}.')
    given: dict[str, Any] = {
        "axes": axes.upper() if axes else None,
        "pixel_size": None if pixel_size is None else pixel_sizes(pixel_size),
        "channel_names": None if channel_names is None else tuple(map(str, np.atleast_1d(np.array(channel_names)))),
        "frame_interval": frame_interval and float(frame_interval),
    }
    given = {key: value for key, value in given.items() if value is not None}
    if not isinstance(data, Image):
        arrays = _pyramid(data)
        image = Image(arrays, given.pop("axes", None) or default_axes(arrays[0].shape), **given)
    else:
        image = replace(data, **given, reopen=data.reopen and partial(as_image, data, **given)) if given else data
    if channel_names is not None and len(image.channel_names) != image.channels:
        raise InputError(f"There are {len(image.channel_names)} channel name(s) for {image.channels} channel(s).")
    return image


def _pyramid(data: ArrayLike) -> tuple[ArrayLike, ...]:
    arrays = tuple(data) if isinstance(data, Sequence) else (data,)
    if not arrays or not all(hasattr(array, "shape") and hasattr(array, "dtype") for array in arrays):
        raise InputError(f"Expected an array, not {type(data).__name__}. Open files with open_image(path).")
    if any(np.prod(b.shape) >= np.prod(a.shape) for a, b in pairwise(arrays)):
        raise InputError("A list of arrays is taken as a pyramid, whose levels must shrink. Pass one image at a time.")
    return arrays


def pixel_sizes(given: Any) -> dict[str, float]:
    try:
        if not isinstance(given, Mapping):
            sizes = [given] * 2 if np.ndim(given) == 0 else given
            given = dict(zip("ZYX"[len(sizes) < 3 :], sizes, strict=True))
        sizes = {axis.upper(): float(size) for axis, size in given.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"pixel_size takes one size in µm, (y, x) or (z, y, x), not {given!r}.") from None
    check_pixel_size(sizes)
    return sizes


def numbered_names(count: int) -> list[str]:
    """By these, a model that takes only some of an image's unnamed channels finds them in the next."""
    return [f"channel {index} of {count}" for index in range(count)]


def with_channels(image: Image, kept: Sequence[int]) -> Image:
    if "C" not in image.axes or list(kept) == list(range(image.channels)):
        return image
    if not kept or not 0 <= min(kept) <= max(kept) < image.channels:
        raise InputError(f"Choose at least one of the image's {image.channels} channels, not {list(kept)}.")
    axis, numbered = image.axes.index("C"), numbered_names(image.channels)
    own = image.channel_names if len(set(image.channel_names)) == image.channels else [""] * image.channels

    def some(array: ArrayLike) -> ArrayLike:
        def read(at: tuple[slice, ...]) -> np.ndarray:
            return np.concatenate([array[*at[:axis], c : c + 1, *at[axis + 1 :]] for c in kept[at[axis]]], axis)

        shape = [len(kept) if n == axis else size for n, size in enumerate(array.shape)]
        return array.take(kept, axis) if type(array) is np.ndarray else LazyArray(shape, array.dtype, read)

    return replace(
        image,
        arrays=tuple(map(some, image.arrays)),
        channel_names=tuple(own[c] or numbered[c] for c in kept),
        reopen=image.reopen and partial(with_channels, image, kept),
    )


def position_of(image: Image, position: int) -> Image:
    """One stage position, at full resolution."""
    if image.grid()[0] == 1:
        return image
    axis, array = image.axes.index("P"), image.arrays[0]

    def read(at: tuple[slice, ...]) -> np.ndarray:
        return np.asarray(array[*at[:axis], position : position + 1, *at[axis + 1 :]])

    shape = [1 if n == axis else length for n, length in enumerate(image.shape)]
    return replace(image, arrays=(LazyArray(shape, image.dtype, read),), stated_factors=(), reopen=None)


def default_axes(shape: Sequence[int]) -> str:
    colour = len(shape) > 2 and shape[-1] in (1, 3, 4)
    if not 2 <= len(shape) - colour <= 3:
        raise InputError(f"Cannot tell what the axes of shape {tuple(shape)} are. Name them, as in axes='TCYX'.")
    return "ZYX"[colour - len(shape) :] + "S" * colour


def aligned(data: ArrayLike, image: Image, what: str, any_plane: bool = False) -> Image:
    """Labels or a mask, with the axes of the image that they belong to. Axes of length 1 need not match."""
    array = data.arrays[0] if isinstance(data, Image) else data
    if not hasattr(array, "shape"):
        raise InputError(f"The {what} must be an array, not {type(data).__name__}.")
    shape, roles = tuple(array.shape), [role for role in image.roles if role in GRID]
    if isinstance(data, Image) and data.channels == 1 and data.grid() == image.grid() and shape != image.label_shape:
        return data
    axes = "".join(roles)
    if shape != image.label_shape:
        wanted = [(r, n) for r, n in zip(roles, image.label_shape, strict=True) if n > 1]
        if any_plane and tuple(n for n in shape if n > 1) == image.grid()[-2:]:
            wanted = list(zip("YX", image.grid()[-2:], strict=True))
        if [n for n in shape if n > 1] != [n for _, n in wanted] or not {"Y", "X"} <= dict(wanted).keys():
            raise InputError(
                f"The shape of the {what}, {shape}, does not match the image's {image.label_shape} "
                f"({image.label_axes}, without channels). Check that they belong together, or name the image's axes."
            )
        letters = (role for role, _ in wanted)
        axes = "".join(next(letters) if n > 1 else "_" for n in shape)
    return as_image(data if isinstance(data, Image) else array, axes, {})
