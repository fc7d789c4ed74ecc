"""Strokes or touch-ups, with the names of the axes that they lie along."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.classes import TextureClass
from ..data.image import GRID, Image, arranged
from ..data.regions import PlacedRegions
from ..data.sparse_labels import SparseLabels
from ..data.touch_ups import ERASED
from ..errors import InputError


@dataclass(frozen=True, eq=False)
class Paint:
    """Its labels are never changed in place. Earlier formats did not name the axes; then `axes` is empty."""

    labels: SparseLabels
    axes: str = ""

    @classmethod
    def of(cls, labels: SparseLabels, axes: str) -> "Paint | None":
        """None if nothing is painted."""
        return cls(labels, axes) if labels.patches else None

    @cached_property
    def ids(self) -> frozenset[int]:
        return frozenset(self.labels.ids) - {ERASED}

    def fits(self, image: Image) -> bool:
        return self._letters(image.label_roles, image.label_shape) is not None

    def along(self, axes: str, shape: Sequence[int]) -> SparseLabels:
        """The paint in another layout of the same image."""
        letters = self._letters(axes, shape)
        if letters is None:
            raise InputError(f"The paint was made on an image of shape {self.labels.shape}, not {tuple(shape)}.")
        return _laid_out(self.labels, letters, axes, shape)

    def forced_along(self, axes: str, shape: Sequence[int]) -> SparseLabels:
        """The paint on an image that changed shape: what is beyond it goes, and planes it lacks fall together."""
        letters = self._letters(axes, shape) or self.axes or GRID[-self.labels.ndim :]
        return _laid_out(self.labels, letters, axes, shape)

    def on(self, image: Image, classes: Sequence[TextureClass] = ()) -> Image:
        return Image((self.along(image.label_roles, image.label_shape),), image.label_roles, classes=tuple(classes))

    def within(self, regions: PlacedRegions) -> "Paint | None":
        image, mask = regions.image, regions.as_mask()
        labels = self.forced_along(image.label_roles, image.label_shape).copy()
        for index in labels.painted():
            labels[index] = np.where(image.native(mask.read(image.label_box(index))[0]), labels[index], 0)
        return Paint.of(labels, image.label_roles)

    def relabelled(self, old: int, new: int) -> "Paint | None":
        return Paint.of(self.labels.relabelled(old, new), self.axes) if old in self.ids else self

    def _letters(self, axes: str, shape: Sequence[int]) -> str | None:
        """Which of these axes each of the paint's is: by its name if that fits, or else by its place."""
        lengths = {axis: n for axis, n in zip(axes, shape, strict=True) if n > 1}
        painted = self.labels.shape
        if {axis: n for axis, n in zip(self.axes, painted, strict=False) if n > 1} == lengths and self.axes:
            return self.axes
        for order in (sorted(lengths, key=GRID.index), list(lengths)):
            if [lengths[axis] for axis in order] == [n for n in painted if n > 1]:
                return "".join(order.pop(0) if n > 1 else "_" for n in painted)
        return None


def _laid_out(labels: SparseLabels, letters: str, axes: str, shape: Sequence[int]) -> SparseLabels:
    if (letters, labels.shape) == (axes, tuple(shape)):
        return labels
    target = SparseLabels(shape)
    for source in labels.painted():
        spans = dict(zip(letters, source, strict=True))
        wanted = [spans.get(axis, slice(0, 1)) for axis in axes]
        index = tuple(slice(min(span.start, n), min(span.stop, n)) for span, n in zip(wanted, shape, strict=True))
        block = arranged(labels[source], letters, axes)[tuple(slice(span.stop - span.start) for span in index)]
        target[index] = np.where(block > 0, block, target[index])
    return target
