"""Which images a list of files and folders stands for."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..data.image import Image
from ..errors import InputError
from .readers.data_set import specimens_among
from .readers.images import is_image, open_data_set
from .writers.names import KINDS, stem

_RESULT = re.compile(f"(.+)-({'|'.join(KINDS)})")


class Source(NamedTuple):
    """A data set, without its open files."""

    path: Path
    files: Sequence[Path]
    names: Sequence[str] = ("",)
    specimens: Sequence[int] = (0,)

    @classmethod
    def of(cls, image: Image) -> "Source":
        """The data set that an image was opened from."""
        assert image.path
        return cls(image.path, image.files, image.scene_names, specimens_among(image.scene_names))


def sources(inputs: Sequence[Path], notify: Callable[[str], None], deep: bool = False) -> list[Source]:
    """Each data set once, however many of its files are named.

    A folder stands for the images in it and, with `deep`, for those in its folders.
    """
    paths = [one for path in inputs for one in (_images_in(path, notify, deep) if _is_folder(path) else [path])]
    if not paths:
        raise InputError(f"There are no images in {', '.join(map(str, inputs))}.")
    found: list[Source] = []
    covered: dict[Path, Path] = {}
    for path in sorted(
        dict.fromkeys(paths), key=lambda path: path.suffix.lower() != ".ome"
    ):  # a companion names its set
        if first := covered.get(path.absolute()):
            notify(f"Skipped {path}: it is part of {first.name}.")
        else:
            found.append(source_at(path))
            covered |= dict.fromkeys(found[-1].files, path)
    return found


def source_at(path: Path) -> Source:
    try:
        data_set = open_data_set(path.absolute())
    except InputError:
        return Source(path, [path.absolute()])  # it is reported in its turn
    return Source(path, [path.absolute(), *data_set.linked], data_set.names, data_set.specimens)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_image(path)


def _images_in(folder: Path, notify: Callable[[str], None], deep: bool) -> list[Path]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    stems = {name for path in entries if is_image(path) for name in (stem(path), path.name.replace(".", "_"))}
    if deep:  # a study's folder may hold a folder of its results
        stems |= {name.removesuffix("-labels") for name in stems if name.endswith("-labels")}
    images = []
    for path in entries:
        if deep and _is_folder(path) and not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back
            images += _images_in(path, notify, deep)
        elif not is_image(path):
            notify(
                f"Skipped {path}: " + ("it is a folder." if path.is_dir() else "this kind of file cannot be opened.")
            )
        elif _is_result(stem(path), stems):
            notify(f"Skipped {path}: by its name, it is the result for another file.")
        else:
            images.append(path)
    return images


def _is_result(name: str, stems: set[str]) -> bool:
    words = found[1].split("-") if (found := _RESULT.fullmatch(name)) else []
    shortened = bool(words) and bool(re.search("~[0-9a-f]{8}$", words[-1]))
    return shortened or any("-".join(words[: n + 1]) in stems for n in range(len(words)))
