"""Looking over images: what a model makes of squares that are about as large as one view of the user's."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ..classify import results
from ..data.boxes import shape_of, spread_tiles
from ..data.image import Box
from ..engine.guard import ScaleError
from ..engine.job import Job, Prepared
from ..model import Model

SQUARE = 192  # working pixels
_SQUARES_A_SIDE, _SMALL_IMAGE = 2, 4  # of a patch, whose squares share one halo; of an image that is one patch
_POINTS_A_SIDE = 24  # of a square
_LEAST_SEEN = 0.25  # of a square, outside masks and gaps
_PATCHES, _FEWEST_PATCHES, _MOST_PATCHES = 256, 3, 96  # of a study; of one image


class Squares(NamedTuple):
    """One a row."""

    images: np.ndarray
    patches: np.ndarray  # the number of its patch among the image's
    centres: np.ndarray  # position, time, Z, Y and X
    doubts: np.ndarray  # the mean uncertainty
    unfamiliar: np.ndarray  # the share that is
    looks: np.ndarray  # the mean of each of the model's components
    counts: np.ndarray  # the pixels of each class

    @staticmethod
    def joined(parts: Sequence["Squares"]) -> "Squares":
        return Squares(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Squares":
        return Squares(*(column[rows] for column in self))

    @property
    def unfamiliar_share(self) -> float:
        pixels = self.counts.sum(axis=1)
        return float(self.unfamiliar @ pixels / (pixels.sum() or 1))


def patches(job: Job, images: int) -> list[Box]:
    """Boxes in single planes that cover an image, or are spread over it: fewer, the more images there are."""
    sizes = job.image.grid()[3:]
    is_small = max(_fitting(sizes, job, SQUARE)) <= _SMALL_IMAGE
    counts = [1, 1] if is_small else _fitting(sizes, job, _SQUARES_A_SIDE * SQUARE)
    edges = [ceil(size / count) for size, count in zip(sizes, counts, strict=True)]
    most = int(np.clip(_PATCHES // images, _FEWEST_PATCHES, _MOST_PATCHES))
    return spread_tiles(job.image.grid(), (1, 1, 1, *edges), most)


def look_at(model: Model, job: Job, box: Box, image: int, patch: int) -> Squares:
    """The squares of one patch. The job is the model's, with doubt."""
    sizes = shape_of(box)[3:]
    down, across = _fitting(sizes, job, SQUARE)
    rows, columns = _evenly(down * _POINTS_A_SIDE, sizes[0]), _evenly(across * _POINTS_A_SIDE, sizes[1])
    values, seen = _at_points(model, job, box, rows, columns)

    def sums(planes: np.ndarray) -> np.ndarray:
        """Squares x planes, over the points that are seen."""
        blocks = (planes * seen).reshape(len(planes), down, _POINTS_A_SIDE, across, _POINTS_A_SIDE)
        return blocks.sum(axis=(2, 4)).reshape(len(planes), -1).T

    points = sums(np.ones((1, *seen.shape)))
    kept = points[:, 0] >= np.clip(points.max(), 1, _LEAST_SEEN * _POINTS_A_SIDE**2)
    means, count = sums(values)[kept] / points[kept], len(model.classes)
    centres = np.tile([span.start for span in box], (len(means), 1))
    centres[:, 3:] += (sums(np.array(np.meshgrid(rows, columns, indexing="ij")))[kept] / points[kept]).astype(int)
    counts = means[:, -count:] * points[kept] * prod(sizes) / seen.size
    numbers = np.full(len(means), image), np.full(len(means), patch)
    return Squares(*numbers, centres, means[:, 0], means[:, 1], means[:, 2:-count], counts)


def _at_points(
    model: Model, job: Job, box: Box, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Planes of the uncertainty, of being unfamiliar, of the components and of being each class; and what is seen."""
    count, shape = len(model.classes), (len(rows), len(columns))
    if (prepared := _prepared(job, box)) is None:
        return np.zeros((2 + len(model.stages[0].projection.offset) + count, *shape)), np.zeros(shape, bool)
    depths, down, along = job.positions(prepared.around, box)
    points, maps = [depths, down[rows], along[columns]], job.extractor.features.extract(prepared.planes)
    cells, ids = model.cells(maps, prepared.focus), np.arange(count, dtype=np.uint8)
    values = [
        results.uncertainty(count, cells, points)[None],
        results.unfamiliarity(count, cells, points)[None] > results.UNFAMILIAR,
        model.stages[0].components(maps).at(points),
        results.labels(ids, cells, points) == ids[:, None, None, None],
    ]
    hidden = np.broadcast_to(False if prepared.hidden is None else prepared.hidden, shape_of(box))
    return np.concatenate(values)[:, 0], ~hidden[0, 0, 0][np.ix_(rows, columns)]


def _prepared(job: Job, box: Box) -> Prepared | None:
    """An image on another scale needs paint more than any. Taken as it is, it shows as unfamiliar."""
    try:
        return job.prepared(box)
    except ScaleError:
        return replace(job, gain=1.0).prepared(box)


def _fitting(sizes: Sequence[int], job: Job, edge: int) -> list[int]:
    """How many of an edge in working pixels come nearest to each size."""
    return [max(round(size / (edge * scale)), 1) for size, scale in zip(sizes, job.view.scale[3:], strict=True)]


def _evenly(count: int, length: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) * length / count).astype(int)
