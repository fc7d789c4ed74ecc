"""Opening an image with the reader for its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Integral
from os import PathLike
from pathlib import Path

from ...data.image import GRID, Image
from ...errors import InputError
from ..metadata import check_index
from .data_set import DataSet

Location = str | PathLike[str]

_TIFFS = ".tif .tiff .btf .tf8 .tf2 .ptif .ptiff .svs .ndpi .qptiff .scn .bif .lsm .stk .ome"
# suffix -> module and function, from a path to a DataSet. A module loads only when a file needs it.
READERS = {
    **dict.fromkeys(_TIFFS.split(), ("tiff", "read")),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), ("pictures", "read")),
    **dict.fromkeys((".mrc", ".mrcs", ".map", ".rec", ".st"), ("electron", "read_mrc")),
    **dict.fromkeys((".dm3", ".dm4"), ("electron", "read_gatan")),
    ".zarr": ("ome_zarr", "read"),
    ".nd2": ("nikon", "read"),
    ".czi": ("zeiss", "read"),
    ".lif": ("leica", "read"),
}


def open_image(path: Location, *, scene: int | str = 0, level: int = 0) -> Image:
    """Open a data set lazily, with its axes, pixel size and pyramid.

    Parameters
    ----------
    path : str or path
        TIFF and its relatives, Zarr, PNG, JPEG, BMP, or a folder of numbered planes; with the extra "vendor" also
        ND2, CZI, LIF, MRC, DM3 or DM4.
    scene : int or str
        Which of its images, by number from 0 or by name.
    level : int
        Drop the pyramid levels that are finer than this one.

    Returns
    -------
    Image
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected the path of an image, not {type(path).__name__}.")
    path = Path(path).expanduser().absolute()
    return scene_of(open_data_set(path), path, scene, level)


def open_data_set(path: Path) -> DataSet:
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    if not path.is_dir() and not is_image(path):
        raise InputError(f"Cannot tell what {path} is. These can be opened: {' '.join(READERS)}")
    suffix = ".zarr" if path.is_dir() else path.suffix.lower()
    module, function = READERS[suffix] if is_image(path) else ("folders", "read")
    with _reading(path):
        return getattr(import_module(f".{module}", __package__), function)(path)


def scene_of(data_set: DataSet, path: Path, scene: int | str, level: int) -> Image:
    with _reading(path):
        if not isinstance(scene, Integral) and scene not in data_set.names:
            raise InputError(f"There is no scene {scene!r}. Its scenes are: {', '.join(map(repr, data_set.names))}.")
        scene = data_set.names.index(scene) if isinstance(scene, str) else scene
        check_index("scene", scene, len(data_set.names))
        image = data_set.read(scene)
        check_index("level", level, len(image.arrays))
    factors = dict(zip(GRID, image.factors(level), strict=True))
    sizes = {
        a: image.pixel_size[a] * factors[r]
        for a, r in zip(image.axes, image.roles, strict=True)
        if a in image.pixel_size
    }
    stated = image.stated_factors[level:]
    return replace(
        image,
        arrays=image.arrays[level:],
        pixel_size=dict(sorted(sizes.items(), reverse=True)),
        stated_factors=tuple(tuple(a / b for a, b in zip(own, stated[0], strict=True)) for own in stated),
        shrunk=(image.shrunk[0] * factors["Y"], image.shrunk[1] * factors["X"]),
        path=path,
        files=tuple(dict.fromkeys([path, *data_set.linked])),
        scene=scene,
        scene_names=tuple(data_set.names),
        reopen=partial(open_image, path, scene=scene, level=level),
    )


def is_image(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ("zarr.json", ".zgroup", ".zarray"))
    return path.suffix.lower() in READERS


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'{path.name} needs the reader "{error.name}", from the extra "vendor". '
            'In the project\'s folder, run: pip install ".[vendor]"'
        ) from error
    except InputError as error:
        raise InputError(f"Cannot open {path}: {error}") from error
    except Exception as error:  # every reader has exceptions of its own
        raise InputError(
            f"Cannot open {path}: it is damaged, incomplete or not what its name says ({error})."
        ) from error
