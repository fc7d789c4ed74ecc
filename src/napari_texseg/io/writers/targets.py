"""Which paths may be written."""

from collections.abc import Sequence
from pathlib import Path

from ...data.image import Image
from ...data.regions import Regions
from ...errors import InputError
from ..atomic import unwritable
from ..readers.images import is_image


def check_targets(targets: Sequence[Path], inputs: Sequence[Image | Regions | Path | None], overwrite: bool) -> None:
    sources = [p.resolve() for i in inputs if i for p in _files_of(i)]
    resolved = [target.resolve() for target in targets]
    if len(set(resolved)) < len(resolved):
        raise InputError("Two results would go to the same path. Give each its own name.")
    for target, real in zip(targets, resolved, strict=True):
        try:
            exists = target.exists()
        except OSError as error:
            raise unwritable(target, error) from error
        if any(
            real.is_relative_to(s) or s.is_relative_to(real) or (exists and s.exists() and real.samefile(s))
            for s in sources
        ):
            raise InputError(f"Writing {target} would overwrite an input. Choose another name.")
        if exists and not overwrite:
            raise InputError(f"{target} exists. Choose another name, or ask to overwrite it (--overwrite).")
        if target.is_dir() and not is_image(target):
            raise InputError(f"{target} is a folder that holds no image, so it is not replaced. Choose another name.")
        if not real.parent.is_dir():
            raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")


def _files_of(image: Image | Regions | Path) -> Sequence[Path]:
    """A bare Zarr array or memory map is a file too. A folder of planes is only those, so results may join them."""
    if not isinstance(image, Image):
        return [image] if isinstance(image, Path) else [image.path] if image.path else []
    array = image.arrays[0]
    path = getattr(getattr(array, "store", None), "root", None) or getattr(array, "filename", None)
    return [p for p in image.files if is_image(p) or not p.is_dir()] or ([Path(path)] if path else [])
