"""Cells to learn from, one a row."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..reduction.scatter import Scatter


class Samples(NamedTuple):
    features: np.ndarray
    classes: np.ndarray
    weights: np.ndarray  # the share of the cell that is painted
    places: np.ndarray  # image (negative at half size), position, time, Z, Y and X of the cell
    windows: np.ndarray  # the number of the window that holds it

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    @property
    def images(self) -> np.ndarray:
        """The number of each one's image. It does not hold for `copies`."""
        return np.where(self.places[:, 0] < 0, -1 - self.places[:, 0], self.places[:, 0])

    @staticmethod
    def joined(parts: Sequence["Samples"]) -> "Samples":
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))

    def lots(self, purpose: str = "") -> np.ndarray:
        """Numbers in 0..1 that look random but belong to the places, so that new paint leaves old draws alone."""
        mixed = np.full(len(self.places), crc32(purpose.encode()), np.uint64)
        for column in self.places.T.astype(np.uint64):
            mixed = (mixed + column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        return ((mixed >> np.uint64(12)) + 0.5) / 2.0**52

    def copies(self, features: np.ndarray, kind: int) -> "Samples":
        """Altered twins. They lie in an image of their own, so that they draw other lots."""
        return self._replace(features=features, places=self.places + np.array([kind * 2**20, 0, 0, 0, 0, 0]))

    def first(self, quotas: Mapping[int, int]) -> "Samples":
        """In the order of their lots, up to a quota for each class."""
        order = np.argsort(self.lots(), kind="stable")
        ranks = np.concatenate([np.flatnonzero(self.classes[order] == i)[:quota] for i, quota in quotas.items()])
        return self.take(order[np.sort(ranks)])

    def drawn(self, count: int, purpose: str) -> np.ndarray:
        """Some rows, each as likely as it is heavy."""
        return np.argsort(-np.log(self.lots(purpose)) / self.weights, kind="stable")[:count]

    def class_scatters(self, values: np.ndarray) -> list[Scatter]:
        """Of values with a row for each sample. Every class weighs the same."""
        rows = [self.classes == c for c in np.unique(self.classes)]
        return [Scatter.of(values[own], self.weights[own] / self.weights[own].sum()) for own in rows]

    def evened(self, cells: int, power: float) -> "Samples":
        """Where much of a class's paint lies within one block of so many cells across, it weighs less: it is alike."""
        blocks = np.column_stack([self.places[:, :4], self.places[:, 4:] // cells, self.classes])
        numbers = np.unique(self._replace(places=blocks).lots(), return_inverse=True)[1]
        return self._replace(weights=self.weights * np.bincount(numbers, self.weights)[numbers] ** -power)

    def weighing(self, total: float, balance: float = 0.0) -> "Samples":
        """With weights of this sum. At a `balance` of 1, every class weighs the same."""
        weights = self.weights * np.bincount(self.classes, self.weights)[self.classes] ** -balance
        return self._replace(weights=weights * (total / (weights.sum() or 1)))
