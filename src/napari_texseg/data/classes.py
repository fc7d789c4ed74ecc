"""The classes of a segmentation: painted id, name and colour."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError, check_range

MAX_CLASSES = 255
MAX_ID = 2**32 - 1
PALETTE = (
    "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#8c6bd6",
    "#a6d854", "#e7298a", "#8c564b", "#17e0cf", "#ffb3a7", "#556b2f", "#b3b3ff", "#7f0000",
)  # fmt: skip


@dataclass(frozen=True)
class TextureClass:
    id: int
    name: str
    colour: str  # "#rrggbb"
    ignored: bool = False  # left out of tables and percentages

    def __post_init__(self) -> None:
        check_range("A class id", self.id, 1, MAX_ID)
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise InputError(f"A colour is written like #e69f00, not {self.colour!r}.")

    @property
    def named(self) -> bool:
        return self.name != f"class {self.id}"

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))


class Coding(NamedTuple):
    """How a label file's pixels became ids."""

    colours: Mapping[int, str] = {}  # of each id, if the file shows its classes as colours
    ranked: bool = False  # the ids only count the colours, so another file may number them otherwise
    unpainted_given: bool = False  # the user said whether 0 is a class


def named_classes(
    ids: Iterable[int], names: Mapping[int, str] | None = None, colours: Mapping[int, str] | None = None
) -> tuple[TextureClass, ...]:
    return tuple(
        TextureClass(i, (names or {}).get(i) or f"class {i}", (colours or {}).get(i) or PALETTE[(i - 1) % len(PALETTE)])
        for i in map(int, ids)
    )


def merged_classes(classes: Iterable[TextureClass]) -> tuple[TextureClass, ...]:
    """One class for each id. A class that was never named yields to one that was."""
    merged: dict[int, TextureClass] = {}
    for c in sorted(classes, key=lambda c: not c.named):
        first = merged.setdefault(c.id, c)
        if c.named and c.name != first.name:
            raise InputError(
                f"The label files give one id to different classes: {c.id} is both {first.name!r} and {c.name!r}. "
                "Number and name the classes alike in all."
            )
    return tuple(merged.values())


def renamed(classes: Iterable[TextureClass], names: Mapping[int, str] | None) -> tuple[TextureClass, ...]:
    """The classes under these names, and a class for each name that has none yet."""
    names, known = checked_names(names), {c.id: c for c in classes}
    named = named_classes(names, names)
    known |= {c.id: replace(known.get(c.id, c), name=c.name) for c in named}
    return tuple(known[i] for i in sorted(known))


def checked_names(names: Mapping[int, str] | None) -> dict[int, str]:
    if not isinstance(names, Mapping | None):
        raise InputError(f'class_names maps painted ids to names, such as {{1: "matrix", 2: "pore"}}; not {names!r}.')
    for key in names or {}:
        check_range("A class id", key, 1, MAX_ID)
    return {int(key): str(name) for key, name in (names or {}).items()}


def chosen_ids(chosen: Iterable[int | str] | int | str, classes: Sequence[TextureClass]) -> tuple[int, ...]:
    """Classes by id or by name. Text that is no name may be an id."""
    by_name = {c.name: c.id for c in classes}
    ids = [
        by_name.get(str(one), one) if isinstance(one, str) else one for one in np.atleast_1d(np.array(chosen, object))
    ]
    for one in ids:
        if not str(one).isdecimal():
            listed = ", ".join(f"{c.name} ({c.id})" for c in classes)
            raise InputError(
                f"There is no class {one!r}. " + (f"The classes are {listed}." if listed else "Give its id.")
            )
    return tuple(sorted(set(map(int, ids))))


def checked_ids(labels: np.ndarray) -> np.ndarray:
    """Label values as unsigned integers. Whole numbers stored as floats are fine, and there NaN is no label."""
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), 0, labels).astype(float)
    if labels.dtype.kind != "b" and labels.size:
        low, high = labels.min(), labels.max()
        if low < 0 or high > MAX_ID or (labels.dtype.kind == "f" and np.any(labels % 1)):
            raise InputError(
                f"Labels must be whole numbers from 0 (not painted) to {MAX_ID}, but these run from {low:g} to "
                f"{high:g} as {labels.dtype}. Is it the right image, saved without scaling?"
            )
    return labels if labels.dtype.kind == "u" else labels.astype(np.uint32)


def coloured(labels: np.ndarray, classes: Sequence[TextureClass]) -> np.ndarray:
    """uint8 RGB, black where there is no label."""
    table = np.array([(0, 0, 0), *(c.rgb for c in classes)], np.uint8)
    return table[np.searchsorted([0, *(c.id for c in classes)], labels)]
