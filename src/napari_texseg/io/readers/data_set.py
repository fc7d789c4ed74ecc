"""A data set: one or more named images, in one or more files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...data.image import Image

_ASSOCIATED = re.compile(r"(label|macro|thumbnail|overview)( image)?|map", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class DataSet:
    """What a reader gives. `read` takes the number of a scene. `linked` are files beyond the one that was opened."""

    read: Callable[[int], Image]
    names: Sequence[str] = ("",)
    linked: Sequence[Path] = ()

    @classmethod
    def of(cls, image: Image) -> "DataSet":
        return cls(lambda _: image)

    @property
    def specimens(self) -> list[int]:
        return specimens_among(self.names)


def specimens_among(names: Sequence[str]) -> list[int]:
    """The scenes, less the pictures that a scanner takes of the whole slide and its label."""
    every = range(len(names))
    return [n for n in every if not is_associated(names[n])] or list(every)


def is_associated(name: str) -> bool:
    return bool(_ASSOCIATED.fullmatch(name))
