"""Filling small holes and removing small objects, in a way that does not depend on tiles."""

from dataclasses import dataclass

import numpy as np

from ..errors import check_range
from .image import GRID

_LONGEST = {2: 128, 3: 24}  # pixels; whatever is longer stays, which bounds how far a tile must look


@dataclass(frozen=True)
class Cleanup:
    """Sizes are in pixels. `classes` are the ids that it applies to; none means all."""

    min_size: int = 0
    max_hole: int = 0
    classes: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_range("min_size", self.min_size, 0, 128**2)
        check_range("max_hole", self.max_hole, 0, 128**2)

    def __bool__(self) -> bool:
        return self.min_size > 1 or self.max_hole > 0

    def margins(self, ndim: int) -> tuple[int, ...]:
        """Along GRID. Whether an object goes depends on it; what takes its place, on its neighbours and on theirs."""
        objects, holes = (min(size, _LONGEST[ndim]) for size in (max(self.min_size - 1, 0), self.max_hole))
        return (0,) * (len(GRID) - ndim) + (3 * (objects + bool(objects)) + holes + bool(holes),) * ndim

    def __call__(self, labels: np.ndarray, ndim: int) -> np.ndarray:
        """Over the last `ndim` axes."""
        parts = [self._without_small(self._filled(part)) for part in labels.reshape(-1, *labels.shape[-ndim:])]
        return np.reshape(parts, labels.shape)

    def _filled(self, labels: np.ndarray) -> np.ndarray:
        from scipy import ndimage

        filled = labels.copy()
        for own in (self.classes or np.unique(labels[labels > 0])) if self.max_hole else ():
            gaps = ndimage.label(labels != own)[0]
            small = _small(gaps, self.max_hole)
            for axis in range(labels.ndim):
                small[gaps.take([0, -1], axis)] = False
            filled[small[gaps]] = own
        return filled

    def _without_small(self, labels: np.ndarray) -> np.ndarray:
        """A small object takes the label of the large ones that it shares most of its border with."""
        from skimage.measure import label

        if self.min_size < 2:
            return labels
        objects = label(labels, background=-1)
        ids = np.zeros(objects.max() + 1, labels.dtype)
        ids[objects] = labels
        going = _small(objects, self.min_size - 1) & (np.isin(ids, self.classes) if self.classes else ids > 0)
        first, second = _neighbours(objects, going)
        for _ in range(2):  # the second time for islands within islands
            useful = going[first] & ~going[second]
            pairs, counts = np.unique(first[useful] << 32 | ids[second[useful]], return_counts=True)
            pairs = pairs[np.argsort(counts, kind="stable")]  # the longest border is assigned last
            ids[pairs >> 32], going[pairs >> 32] = pairs % 2**32, False
        return ids[objects]


def _small(objects: np.ndarray, most: int) -> np.ndarray:
    from scipy import ndimage

    small, longest = np.bincount(objects.ravel()) <= most, _LONGEST[objects.ndim]
    small[0] = False
    if most > longest:
        small[1:] &= [max(s.stop - s.start for s in box) <= longest for box in ndimage.find_objects(objects)]
    return small


def _neighbours(objects: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pair for each pixel side that a wanted object shares with another."""
    pairs = []
    for axis in range(objects.ndim):
        moved = np.moveaxis(objects, axis, 0)
        differing = moved[1:] != moved[:-1]
        pairs += [(moved[1:][differing], moved[:-1][differing]), (moved[:-1][differing], moved[1:][differing])]
    first, second = (np.concatenate(side).astype(np.int64) for side in zip(*pairs, strict=True))
    return first[wanted[first]], second[wanted[first]]
