"""The painted windows of some images: their features, their painted cells, and unpainted cells around them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from ..features.planes import Planes
from ..reduction.linear import check_varies
from ..reduction.scatter import Scatter
from .cache import FeatureCache
from .constants import Constants
from .samples import Samples

_MOST_SAMPLES, _LEAST_PER_CLASS, _UNPAINTED = 6000, 400, 3000
_CONTEXT_CELLS, _CONTEXT_VALUES = 100_000, 20_000_000
_WINDOWS_AN_IMAGE, _MOST_WHOLE_WINDOWS, _CELLS_A_WINDOW = 2, 32, 300
_MARGIN = 12  # cells; later stages look this far around a painted cell, or nearly all that counts


class Cells(NamedTuple):
    """The same paint or area, on the cells of the features and on those of each narrow set."""

    wide: Samples
    narrow: Sequence[Samples]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.wide, *self.narrow))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Windows in `context` are used whole; the others only around their paint. Classes count from 0."""

    extractor: Extractor
    ids: Sequence[int]
    windows: Sequence[PaintedWindow]
    context: Sequence[int]
    cache: FeatureCache
    constants: Constants

    @classmethod
    def of(
        cls,
        extractor: Extractor,
        ids: Sequence[int],
        windows: Sequence[PaintedWindow],
        cache: FeatureCache,
        constants: Constants,
    ) -> "TrainingSet":
        pixels = np.mean([prod(shape_of(window.box)) / prod(window.view.scale) for window in windows])
        budget = min(_CONTEXT_CELLS, _CONTEXT_VALUES / len(extractor.outputs)) * prod(extractor.step)
        return cls(extractor, ids, windows, steady_sample(windows, max(int(budget / pixels), 2)), cache, constants)

    @cached_property
    def half_size(self) -> "TrainingSet":
        """The same paint, on the images shrunk to half their size."""
        in_depth = self.extractor.aspect is not None
        windows = [w._replace(view=w.view.halved(in_depth), source=-1 - w.source) for w in self.windows]
        return replace(self, windows=windows, context=())

    @property
    def context_features(self) -> list[WindowFeatures]:
        return list(self._whole.values())

    def features(self, number: int) -> WindowFeatures:
        return self._whole[number] if number in self.context else self._features(number)

    @cached_property
    def painted(self) -> Cells:
        per_class = max(_MOST_SAMPLES // len(self.ids), _LEAST_PER_CLASS)
        holders = Counter(i for window in self.windows for i in window.ids)
        self._whole  # noqa: B018  # once, before the threads ask for it

        def visit(number: int) -> list[Samples]:
            window = self.windows[number]
            cells = self.cache.samples.get((self.key(window), window.digest), partial(self._painted_cells, number))
            quotas = {i: 2 * per_class // holders[i] + 1 for i in window.ids}
            return [_in_window(part.first(quotas), number) for part in (cells.wide, *cells.narrow)]

        parts = zip(*parallel(visit, range(len(self.windows))), strict=True)
        wide, *narrow = (Samples.joined(own).first(dict.fromkeys(self.ids, per_class)) for own in parts)
        return Cells(self._numbered(wide), [self._numbered(one) for one in narrow])

    def check(self) -> None:
        for lost in np.setdiff1d(range(len(self.ids)), self.painted.wide.classes):
            raise InputError(
                f"Class {self.ids[lost]} is painted only on NaN or infinite pixels. Paint it where the image has data."
            )
        finest = Samples.joined([(cells.wide, *cells.narrow)[-1] for cells in (self.painted, self.unpainted)])
        check_varies(Scatter.of(finest.features))

    @cached_property
    def unpainted(self) -> Cells:
        """Cells from all over the context, whatever paint they have. Their classes mean nothing."""
        parts = []
        for number, features in self._whole.items():
            cells = _scattered(features, _UNPAINTED // len(self._whole))
            blank = np.zeros(len(cells), int), np.ones(len(cells))
            grids = (features.planes, *features.narrow)
            parts.append([self._samples(number, features, g, cells * _ratio(features, g), *blank) for g in grids])
        wide, *narrow = map(Samples.joined, zip(*parts, strict=True))
        return Cells(wide, narrow)

    @cached_property
    def each_image(self) -> Cells | None:
        """Cells from whole windows of each painted image, if there are several. The narrow ones match the wide ones."""
        images = len({window.source for window in self.windows})
        if images < 2:
            return None

        def visit(number: int) -> list[Samples]:
            cells = self.cache.samples.get((self.key(self.windows[number]), "any"), partial(self._any_cells, number))
            return [cells.wide, *cells.narrow]

        numbers = steady_sample(self.windows, min(_WINDOWS_AN_IMAGE * images, _MOST_WHOLE_WINDOWS))
        wide, *narrow = map(Samples.joined, zip(*parallel(visit, numbers), strict=True))
        return Cells(wide, narrow)

    def values_at(self, samples: Samples, compute: Callable[[WindowFeatures], Sequence[Planes]]) -> np.ndarray:
        """Samples x planes, of whatever is computed on the cells of the samples' windows."""

        def visit(key: int) -> np.ndarray:
            features = self.features(key) if key >= 0 else self.half_size.features(~key)
            cells = samples.places[keys == key, 3:] - features.origin
            return np.concatenate([planes.values[:, *cells.T] for planes in compute(features)]).T

        keys = np.where(samples.places[:, 0] < 0, ~samples.windows, samples.windows)
        found = np.concatenate(parallel(visit, np.unique(keys).tolist()))
        return found[np.argsort(np.argsort(keys, kind="stable"))]

    @cached_property
    def _whole(self) -> dict[int, WindowFeatures]:
        return dict(zip(self.context, parallel(self._features, self.context), strict=True))

    def key(self, window: PaintedWindow) -> tuple[object, ...]:
        return self.extractor, window.view.image, window.corner

    def _features(self, number: int) -> WindowFeatures:
        window = self.windows[number]
        box = window.box if number in self.context else window.painted
        margin = (_MARGIN // 2,) * 3 if self.extractor.aspect else (0, _MARGIN, _MARGIN)
        compute = partial(window_features, self.extractor, window.view, box, margin)
        return self.cache.windows.get((self.key(window), repr(box)), compute)

    def _any_cells(self, number: int) -> Cells:
        window = self.windows[number]
        features = self._whole.get(number) or window_features(self.extractor, window.view, window.box)
        cells = _scattered(features, _CELLS_A_WINDOW)
        places = np.hstack([np.tile(window.corner[:3], (len(cells), 1)), cells])
        blank = np.zeros(len(cells), int)
        wide, *narrow = (
            Samples(grid.values[:, *(cells * _ratio(features, grid)).T].T, blank, blank + 1.0, places, blank)
            for grid in (features.planes, *features.narrow[:1])
        )
        return Cells(wide, narrow)

    def _painted_cells(self, number: int) -> Cells:
        window, features = self.windows[number], self.features(number)

        def on(planes: Planes) -> Samples:
            return self._samples(number, features, planes, *window.cells(features, planes.step))

        return Cells(on(features.planes), [on(planes) for planes in features.narrow])

    def _samples(
        self,
        number: int,
        features: WindowFeatures,
        planes: Planes,
        cells: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
    ) -> Samples:
        frame = np.tile(self.windows[number].corner[:3], (len(cells), 1))
        places = np.hstack([frame, cells + features.origin * _ratio(features, planes)])
        found = Samples(cells, classes, weights, places, np.full(len(cells), number))
        found = found.first(dict.fromkeys([0, *np.unique(classes).tolist()], _MOST_SAMPLES // 2))
        return found._replace(features=planes.values[:, *found.features.T].T)

    def _numbered(self, samples: Samples) -> Samples:
        return samples._replace(classes=np.searchsorted(self.ids, samples.classes))


def _scattered(features: WindowFeatures, count: int) -> np.ndarray:
    """The indices of some of a window's own cells that hold data."""
    cells = np.argwhere(features.valid[features.core]) + [span.start for span in features.core]
    return cells[np.random.default_rng(0).permutation(len(cells))[:count]]


def _ratio(features: WindowFeatures, planes: Planes) -> np.ndarray:
    return np.floor_divide(features.planes.step, planes.step)


def _in_window(samples: Samples, number: int) -> Samples:
    """Cached samples may come from a training in which their window had another number."""
    return samples._replace(windows=np.full(len(samples.classes), number))
