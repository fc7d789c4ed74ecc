"""Paths in a study's file, which moves with its images to another folder or computer."""

import os
from pathlib import Path, PureWindowsPath

from .member import StudyImage, is_there


def stored(image: StudyImage, folder: Path) -> tuple[str | None, str | None]:
    """The image's path relative to the file's folder, and in full. A missing image keeps both that it had."""
    if image.path is None:
        return None, None
    full = image.other_paths[0] if image.other_paths and image.is_missing else image.path
    try:
        return Path(os.path.relpath(image.path, folder)).as_posix(), str(full)
    except ValueError:  # on Windows, another drive
        return None, str(full)


def located(relative: str | None, full: str | None, folder: Path) -> tuple[Path | None, tuple[Path, ...]]:
    """Where the image should be, and where else it may be. Its fingerprint decides when it is opened."""
    if full is None:
        return None, ()
    stated = [Path(full)] if relative is None else [Path(os.path.normpath(folder / relative)), Path(full)]
    stated = list(dict.fromkeys(stated))
    present = [path for path in stated if is_there(path)]
    if relative is None or not present:
        present += _near(full, folder)
    first, *others = dict.fromkeys(present + stated)
    return first, tuple(others)


def _near(full: str, folder: Path) -> list[Path]:
    """The files in or beside a folder whose paths end as this one does, longest ending first."""
    parts = PureWindowsPath(full).parts  # which takes either kind of slash
    guesses = (base.joinpath(*parts[start:]) for start in range(1, len(parts)) for base in (folder, folder.parent))
    return list(filter(is_there, guesses))
