"""Opening an image file with the reader for its suffix."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path

from ...data.image import Image
from ...data.resampling import level_factor
from ...errors import InputError
from ..metadata import check_index

Location = str | PathLike[str]

# suffix -> module and function (path, scene) -> Image. A module loads only when a file needs it.
READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8", ".svs"), ("tiff", "read")),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), ("pictures", "read")),
    **dict.fromkeys((".mrc", ".mrcs", ".map", ".rec", ".st"), ("vendors", "read_mrc")),
    ".zarr": ("ome_zarr", "read"),
    ".nd2": ("vendors", "read_nd2"),
    ".czi": ("vendors", "read_czi"),
    ".lif": ("vendors", "read_lif"),
}


def open_image(path: Location, *, scene: int = 0, level: int = 0) -> Image:
    """Open a file lazily, with its axes, pixel size and pyramid.

    Parameters
    ----------
    path : str or path
        TIFF, OME-TIFF, SVS, Zarr, PNG or JPEG; with the extra "vendor" also ND2, CZI, LIF or MRC.
    scene : int
        Which series of the file, from 0.
    level : int
        Drop the pyramid levels that are finer than this one.

    Returns
    -------
    Image
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    if not is_image(path):
        raise InputError(f"Cannot tell what {path} is. These can be opened: {' '.join(READERS)}")
    module, function = READERS[".zarr" if path.is_dir() else path.suffix.lower()]
    try:
        image: Image = getattr(import_module(f".{module}", __package__), function)(path, scene)
        check_index("scene", scene, image.scenes)
        check_index("level", level, len(image.arrays))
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
    shrunk = dict(zip(image.axes, zip(image.shape, image.arrays[level].shape, strict=True), strict=True))
    sizes = {axis: size * level_factor(*shrunk[axis]) for axis, size in image.pixel_size.items()}
    reopen = partial(open_image, path, scene=scene, level=level)
    return replace(image, arrays=image.arrays[level:], pixel_size=sizes, path=path, scene=scene, reopen=reopen)


def is_image(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ("zarr.json", ".zgroup", ".zarray"))
    return path.suffix.lower() in READERS
