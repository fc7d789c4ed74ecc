"""Random points of a map, stratified by its class and its uncertainty."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from ..data.boxes import shape_of, tiles
from ..data.image import GRID, Box
from ..engine.job import Job
from ..engine.parallel import parallel
from ..engine.tiles import tile_bytes, tile_shape
from ..errors import InputError

MOST_POINTS = 5000
_CANDIDATES = 1_000_000  # pixels; enough that they stand for all within a twentieth of a point
_LEAST, _CUTS = 6, (0.6, 0.85)  # points in a stratum; shares of a class's pixels, from the surest


class Draw(NamedTuple):
    """Points in such an order that the first n, for any n, are shared out well among the strata."""

    places: np.ndarray  # image, and then the labels' axes
    strata: np.ndarray
    weights: np.ndarray  # each stratum's share of the map
    labels: np.ndarray  # each stratum's class on the map


def draw(jobs: Sequence[Job], n: int, seed: int) -> Draw:
    if len({len(job.image.label_shape) for job in jobs}) != 1:
        raise InputError("The images of one audit must have the same axes.")
    share = min(_CANDIDATES / sum(prod(job.image.grid()) for job in jobs), 1)
    boxes = [(number, job, box) for number, job in enumerate(jobs) for box in tiles(job.image.grid(), tile_shape(job))]
    found = parallel(partial(_candidates, share, seed), boxes, max(tile_bytes(job, tile_shape(job)) for job in jobs))
    places, labels, doubts = map(np.concatenate, zip(*found, strict=True))
    if not len(labels):
        raise InputError("The map has no labelled pixels.")
    random, members = np.random.default_rng(seed), []
    ids = np.unique(labels)
    cuts = _CUTS[: max(n // (_LEAST * len(ids)) - 1, 0)]
    for own in ids:
        ranked = np.flatnonzero(labels == own)
        ranked = ranked[np.argsort(doubts[ranked], kind="stable")]
        members += [part for part in np.split(ranked, (np.array(cuts) * len(ranked)).astype(int)) if len(part)]
    weights = np.array([len(part) for part in members]) / len(labels)
    needs = weights * np.sqrt([doubts[part].mean(dtype=float) + 1e-4 for part in members])
    queues = [random.permutation(part)[:MOST_POINTS] for part in members]
    # The k-th point of a stratum is due when its share of the points reaches k; its first few are due early.
    ranks, least = [np.arange(len(queue)) for queue in queues], min(_LEAST, max(n // (2 * len(queues)), 1))
    due = [(k + 0.5) / need * needs.sum() for k, need in zip(ranks, needs, strict=True)]
    due = [
        np.where(k < least, np.minimum(when, (k + 0.5) / least * n / 2), when)
        for k, when in zip(ranks, due, strict=True)
    ]
    strata = np.repeat(np.arange(len(queues)), list(map(len, queues)))
    order = np.argsort(np.concatenate(due) + random.random(len(strata)), kind="stable")[:MOST_POINTS]
    return Draw(
        places[np.concatenate(queues)[order]],
        strata[order],
        weights,
        labels[[part[0] for part in members]].astype(np.int64),
    )


def _candidates(share: float, seed: int, item: tuple[int, Job, Box]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    number, job, box = item
    size, corner = prod(shape_of(box)), [span.start for span in box]
    random = np.random.default_rng([seed, number, *corner])
    labels, doubts = (values.ravel() for values in job(box))
    picks = random.choice(size, random.binomial(size, share), replace=False)
    picks = picks[labels[picks] > 0]
    along = dict(zip(GRID, np.add(np.unravel_index(picks, shape_of(box)), np.array(corner)[:, None]), strict=True))
    places = np.column_stack([np.full(len(picks), number), *(along[role] for role in job.image.roles if role in GRID)])
    return places, labels[picks], doubts[picks]
