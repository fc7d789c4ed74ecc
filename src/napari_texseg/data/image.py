"""An image with named axes, a pixel size and pyramid levels, read box by box in one canonical layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import InputError
from .classes import Coding, TextureClass

if TYPE_CHECKING:
    import dask.array as da

GRID = "PTZYX"  # position, time and space: the axes that labels have
Box = tuple[slice, ...]  # along GRID
ArrayLike = Any  # numpy, dask, zarr, or anything else with a shape, a dtype and slicing
MAX_CHANNELS = 512


class Place(NamedTuple):
    """Which scene, well or stage position of a data set some pixels show."""

    name: str = ""
    origin: Mapping[str, float] = {}  # of the first pixel, in µm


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
    frame_interval : float or None
        In seconds.
    name : str
        That of its scene, well or position, if the data set gives one.
    origin : mapping of str to float
        Where its first pixel lies, in µm.
    scenes : int
        How many images its data set holds.
    scene_names : tuple of str
    data : dask array
        The finest level.
    """

    arrays: tuple[ArrayLike, ...]  # finest level first
    axes: str
    pixel_size: Mapping[str, float] = field(default_factory=dict)
    channel_names: tuple[str, ...] = ()
    classes: tuple[TextureClass, ...] = ()  # of a label image
    coding: Coding | None = None  # of a label file that does not list its classes
    frame_interval: float | None = None
    places: tuple[Place, ...] = (Place(),)  # one for each position, where they are known
    stated_factors: tuple[tuple[float, ...], ...] = ()  # for each level and axis, the finest pixels in one of its own
    shrunk: tuple[float, float] = (1.0, 1.0)  # along Y and X, the full image's pixels in one of these
    made_by: Mapping[str, str] = field(default_factory=dict)  # of a result: the version and the model's digest
    path: Path | None = None
    files: tuple[Path, ...] = ()  # all that its data set spans
    scene: int = 0
    scene_names: tuple[str, ...] = ("",)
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
        check_pixel_size(self.pixel_size)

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
    def name(self) -> str:
        return self.scene_names[self.scene] or self.places[0].name * (len(self.places) == 1)

    @property
    def origin(self) -> Mapping[str, float]:
        return self.places[0].origin

    @property
    def scenes(self) -> int:
        return len(self.scene_names)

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
    def label_roles(self) -> str:
        return "".join(role for role in self.roles if role in GRID)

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

    def factors(self, level: int) -> tuple[float, ...]:
        """Along GRID, how many of the finest pixels one of this level spans."""
        stated = dict(zip(self.roles, self.stated_factors[level], strict=True)) if self.stated_factors else {}
        along = zip(GRID, self.grid(), self.grid(level), strict=True)
        return tuple(_level_factor(full, size, stated.get(axis)) for axis, full, size in along)

    def index(self, box: Box) -> tuple[slice, ...]:
        """A box as an index into the arrays."""
        return tuple(box[GRID.index(role)] if role in GRID else slice(None) for role in self.roles)

    def label_index(self, box: Box) -> tuple[slice, ...]:
        """A box as an index into the labels."""
        return tuple(box[GRID.index(role)] for role in self.label_roles)

    def label_box(self, index: Sequence[slice]) -> Box:
        spans = dict(zip(self.label_roles, index, strict=True))
        return tuple(spans.get(axis, slice(0, 1)) for axis in GRID)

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
        return arranged(result, bands + GRID, bands + self.label_roles)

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


def check_pixel_size(sizes: Mapping[str, float]) -> None:
    if not all(axis in "ZYX" and 0 < size < np.inf for axis, size in sizes.items()):
        raise InputError(f"pixel_size takes positive sizes in µm for Z, Y and X, not {dict(sizes)}.")


def _level_factor(full: int, size: int, stated: float | None) -> float:
    """Writers round a level's size up or down. Its pixels are what they state, or a whole number of the image's."""
    candidates = (stated, 2 ** round(np.log2(full / size)), round(full / size))
    return next((float(f) for f in candidates if f and abs(full / f - size) < 1), full / size)


def arranged(array: ArrayLike, axes: str, wanted: str) -> ArrayLike:
    """Reorder axes by name, adding missing ones and dropping unwanted ones, which must have length 1."""
    array = array[tuple(slice(None) if axis in wanted else 0 for axis in axes)]
    kept = [axis for axis in axes if axis in wanted]
    array = array.transpose([kept.index(axis) for axis in wanted if axis in kept])
    return array[tuple(slice(None) if axis in kept else None for axis in wanted)]
