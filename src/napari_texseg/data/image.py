"""An image with named axes, a pixel size and pyramid levels, read box by box in one canonical layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .classes import TextureClass

if TYPE_CHECKING:
    import dask.array as da

GRID = "PTZYX"  # position, time and space: the axes that labels have
Box = tuple[slice, ...]  # along GRID
ArrayLike = Any  # numpy, dask, zarr, or anything else with a shape, a dtype and slicing
MAX_CHANNELS = 512


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Pixels and what is known about them. Make one with `as_image` or `open_image`.

    Attributes
    ----------
    axes : str
        A letter for each dimension, from P (position), T, Z, Y, X, C (channels) and S (colour samples, of which
        alpha is ignored). "_" is a dimension of length 1 that means nothing.
    pixel_size : mapping of str to float
        In µm, for those of Z, Y and X that are calibrated.
    channel_names : tuple of str
    scenes : int
        How many series its file holds.
    data : dask array
        The finest level.
    """

    arrays: tuple[ArrayLike, ...]  # finest level first
    axes: str
    pixel_size: Mapping[str, float] = field(default_factory=dict)
    channel_names: tuple[str, ...] = ()
    classes: tuple[TextureClass, ...] = ()  # of a label image
    path: Path | None = None
    scene: int = 0
    scenes: int = 1
    reopen: Callable[[], "Image"] | None = None

    def __post_init__(self) -> None:
        named = self.axes.replace("_", "")
        if len(self.axes) != len(self.shape) or len(set(named)) != len(named) or set(named) - set(GRID + "CS"):
            raise InputError(
                f"axes={self.axes!r} does not describe an array of shape {self.shape}. "
                "Give one letter for each dimension, from P, T, Z, Y, X, C (channels) and S (colour)."
            )
        if "X" not in named or not {"Y", "Z"} & set(named):
            raise InputError(f"An image needs a Y and an X axis, but this one has {self.axes!r}.")
        if self.dtype.kind not in "buif":
            raise InputError(f"Pixels must be real numbers, not {self.dtype}.")
        if not all(n > 0 for n in self.shape):
            raise InputError(f"The image is empty or of unknown size: its shape is {self.shape}.")
        if self.channels > MAX_CHANNELS:
            raise InputError(f"{self.channels} channels is past the limit of {MAX_CHANNELS}. Is {self.axes!r} right?")
        if not all(axis in "ZYX" and 0 < size < np.inf for axis, size in self.pixel_size.items()):
            raise InputError(f"pixel_size takes positive sizes in µm for Z, Y and X, not {dict(self.pixel_size)}.")

    def __repr__(self) -> str:
        return f"Image({self.axes} {self.shape}, {self.dtype}, pixel size {dict(self.pixel_size)} µm)"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Open files cannot travel to a worker, but the way to open them can."""
        return (self.reopen, ()) if self.reopen else super().__reduce_ex__(protocol)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.arrays[0][...], dtype, copy=copy or None)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.arrays[0].shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.arrays[0].dtype).newbyteorder("=")

    @property
    def levels(self) -> list["da.Array"]:
        """The pyramid as dask arrays, finest first."""
        return [self.chunked(level) for level in range(len(self.arrays))]

    @property
    def data(self) -> "da.Array":
        return self.chunked(0)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.arrays[0], np.ndarray) and self.path is None

    @property
    def label_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in GRID)

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(n for axis, n in zip(self.axes, self.shape, strict=True) if axis in GRID)

    @property
    def roles(self) -> str:
        """The axes as the pipeline sees them: the rows of an XZ scan act as Y."""
        return self.axes if "Y" in self.axes else self.axes.replace("Z", "Y")

    @property
    def spacing(self) -> tuple[float | None, ...]:
        """The pixel size along the axes that act as Z, Y and X."""
        sizes = {role: self.pixel_size.get(axis) for axis, role in zip(self.axes, self.roles, strict=True)}
        return (sizes.get("Z"), sizes["Y"], sizes["X"])

    @property
    def channels(self) -> int:
        return self._length("C") * self._samples

    @property
    def colour(self) -> bool:
        return self._samples == self.channels == 3

    def grid(self, level: int = 0) -> tuple[int, ...]:
        return tuple(self._length(axis, level) for axis in GRID)

    def index(self, box: Box) -> tuple[slice, ...]:
        """A box as an index into the arrays."""
        return tuple(box[GRID.index(role)] if role in GRID else slice(None) for role in self.roles)

    def read(self, box: Box, level: int = 0) -> np.ndarray:
        """The pixels of a box, with axes C + GRID."""
        try:
            block = self.arrays[level][self.index(box)]
            block = block.compute(scheduler="synchronous") if hasattr(block, "dask") else block
        except Exception as error:  # every decoder has exceptions of its own
            if self.path is None:
                raise
            raise InputError(f"{self.path} is damaged or incomplete: {error}") from error
        return self.canonical(block)

    def canonical(self, block: np.ndarray) -> np.ndarray:
        """From the image's own axes to C + GRID."""
        if np.ma.isMaskedArray(block):
            block = np.ma.filled(block.astype(float), np.nan)
        block = arranged(np.asarray(block), self.roles, "CS" + GRID)[:, : self._samples]
        return block.reshape(-1, *block.shape[2:])

    def native(self, result: ArrayLike) -> ArrayLike:
        """From GRID, after any leading axis of bands, to the image's own axes less the channels."""
        bands = "B" * (result.ndim - len(GRID))
        return arranged(result, bands + GRID, bands + "".join(role for role in self.roles if role in GRID))

    def chunked(self, level: int, chunks: Any = None) -> "da.Array":
        import dask.array as da

        array = self.arrays[level]
        if isinstance(array, da.Array):
            return array if chunks is None else array.rechunk(chunks)
        sizes = {"Y": 1024, "X": 1024, "S": -1}
        chunks = chunks or tuple(sizes.get(role, 1) for role in self.roles)
        meta = np.empty((0,) * len(self.axes), self.dtype)
        return da.from_array(_Level(self, level), chunks, name=False, fancy=False, meta=meta)

    def _length(self, role: str, level: int = 0) -> int:
        return int(self.arrays[level].shape[self.roles.index(role)]) if role in self.roles else 1

    @property
    def _samples(self) -> int:
        return {2: 1, 4: 3}.get(self._length("S"), self._length("S"))


class _Level:
    """What dask slices. It pickles through the image, and hides the array from dask's copying and hashing."""

    def __init__(self, image: Image, level: int) -> None:
        self.image, self.level = image, level
        self.shape, self.dtype, self.ndim = tuple(image.arrays[level].shape), image.dtype, len(image.axes)

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.asanyarray(self.image.arrays[self.level][index], self.dtype)


def arranged(array: ArrayLike, axes: str, wanted: str) -> ArrayLike:
    """Reorder axes by name, adding missing ones and dropping unwanted ones, which must have length 1."""
    array = array[tuple(slice(None) if axis in wanted else 0 for axis in axes)]
    kept = [axis for axis in axes if axis in wanted]
    array = array.transpose([kept.index(axis) for axis in wanted if axis in kept])
    return array[tuple(slice(None) if axis in kept else None for axis in wanted)]


def as_image(data: ArrayLike, axes: str | None = None, pixel_size: Mapping[str, float] | None = None) -> Image:
    """Name the axes of an array, and give its pixel size.

    Parameters
    ----------
    data : array or Image, or a list of arrays
        A list is a pyramid, finest level first.
    axes : str, optional
        A letter for each dimension, from P (position), T, Z, Y, X, C (channels) and S (colour samples). By default
        2-D is YX, a last axis of 3 or 4 is colour, and any other 3-D array is a stack of planes.
    pixel_size : mapping of str to float, optional
        In µm, such as ``{"Y": 0.5, "X": 0.5}``.

    Returns
    -------
    Image
    """
    if isinstance(data, Image):
        if axes is None and pixel_size is None:
            return data
        sizes = data.pixel_size if pixel_size is None else dict(pixel_size)
        reopen = partial(as_image, data, axes, sizes) if data.reopen else None
        return replace(data, axes=(axes or data.axes).upper(), pixel_size=sizes, reopen=reopen)
    arrays = tuple(data) if isinstance(data, Sequence) else (data,)
    if not arrays or not all(hasattr(array, "shape") and hasattr(array, "dtype") for array in arrays):
        raise InputError(f"Expected an array, not {type(data).__name__}. Open files with open_image(path).")
    if any(np.prod(b.shape) >= np.prod(a.shape) for a, b in pairwise(arrays)):
        raise InputError("A list of arrays is taken as a pyramid, whose levels must shrink. Pass one image at a time.")
    return Image(arrays, (axes or default_axes(arrays[0].shape)).upper(), dict(pixel_size or {}))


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
    path = data.path if isinstance(data, Image) else None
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
    reopen = partial(as_image, data, axes, {}) if isinstance(data, Image) and data.reopen else None
    return Image((array,), axes, path=path, scene=getattr(data, "scene", 0), reopen=reopen)
