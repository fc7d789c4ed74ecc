"""From painted windows to samples, with the unpainted cells around them as context."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import NamedTuple

import numpy as np

from ..data.boxes import shape_of
from ..engine.paint import PaintedWindow, steady_sample
from ..engine.parallel import parallel
from ..engine.windows import WindowFeatures, window_features
from ..errors import InputError
from ..features.extractor import Extractor
from .cache import FeatureCache
from .folds import assign_folds

_MOST_SAMPLES, _LEAST_PER_CLASS = 8000, 400
_CONTEXT_CELLS, _CONTEXT_VALUES = 200_000, 40_000_000


class Samples(NamedTuple):
    """Painted cells, one a row."""

    features: np.ndarray
    classes: np.ndarray
    weights: np.ndarray  # painted pixels
    places: np.ndarray  # image, position, time, Z, Y and X of the cell

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))

    @staticmethod
    def joined(parts: Sequence["Samples"]) -> "Samples":
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a model learns from. Samples come in an order that is random, yet fixed by where they lie."""

    extractor: Extractor
    ids: Sequence[int]
    samples: Samples  # classes count from 0
    context: Sequence[WindowFeatures]
    frames: Sequence[tuple[int, ...]]  # image, position and time of each stack

    @cached_property
    def folds(self) -> np.ndarray:
        cell = self.extractor.features.stride
        return assign_folds(self.samples.places, self.samples.classes, self.samples.weights, cell)

    def in_context(self, index: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The samples that lie in one stack, and their cells there."""
        stack, places = self.context[index], self.samples.places
        cells = places[:, 3:] - stack.origin
        inside = np.all((cells >= 0) & (cells < stack.valid.shape), axis=1) & np.all(
            places[:, :3] == self.frames[index], 1
        )
        return np.flatnonzero(inside), tuple(cells[inside].T)


def gather(
    extractor: Extractor, windows: Sequence[PaintedWindow], ids: Sequence[int], cache: FeatureCache, most_context: int
) -> TrainingSet:
    per_class = max(_MOST_SAMPLES // len(ids), _LEAST_PER_CLASS)
    holders = Counter(i for window in windows for i in window.ids)
    cells = sum(prod(shape_of(w.box)) / prod(w.view.scale) for w in windows) / len(windows) / prod(extractor.step)
    budget = min(_CONTEXT_CELLS, _CONTEXT_VALUES / len(extractor.outputs))
    in_context = steady_sample(windows, min(max(int(budget / cells), 2), most_context))

    def visit(index: int) -> tuple[Samples, WindowFeatures | None]:
        window = windows[index]
        key = extractor, window.view.image, *window.corner
        stack = partial(cache.windows.get, key, partial(window_features, extractor, window.view, window.box))
        kept = stack() if index in in_context else None
        samples = cache.samples.get((key, window.digest), lambda: _sampled(window, kept or stack()))
        quotas = {i: 2 * per_class // holders[i] + 1 for i in window.ids}
        return _first(samples, quotas) if len(samples.classes) > min(quotas.values()) else samples, kept

    parts, stacks = zip(*parallel(visit, range(len(windows))), strict=True)
    samples = _first(Samples.joined(parts), dict.fromkeys(ids, per_class))
    for lost in sorted(set(ids) - set(samples.classes.tolist())):
        raise InputError(f"Class {lost} is painted only on NaN or infinite pixels. Paint it where the image has data.")
    samples = samples._replace(classes=np.searchsorted(ids, samples.classes))
    frames = [windows[index].corner[:3] for index in in_context]
    return TrainingSet(extractor, ids, samples, [stacks[index] for index in in_context], frames)


def _sampled(window: PaintedWindow, stack: WindowFeatures) -> Samples:
    cell, classes, weights = window.cells(stack)
    places = np.column_stack(np.unravel_index(cell, stack.valid.shape)) + stack.origin
    places = np.column_stack([np.tile(window.corner[:3], (len(cell), 1)), places])
    found = Samples(cell, classes, weights, places)
    found = _first(found, dict.fromkeys(window.ids, _MOST_SAMPLES // 2))
    return found._replace(features=stack.at(found.features))


def _first(samples: Samples, quotas: dict[int, int]) -> Samples:
    """Shuffle by a hash of the place, then keep each class's first samples."""
    mixed = np.zeros(len(samples.places), np.uint64)
    for column in samples.places.T.astype(np.uint64):
        mixed = (mixed + column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    order = np.argsort(mixed, kind="stable")
    ranks = np.concatenate([np.flatnonzero(samples.classes[order] == i)[:quota] for i, quota in quotas.items()])
    return samples.take(order[np.sort(ranks)])
