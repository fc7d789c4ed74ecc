"""Random points of a map, stratified by its regions, its class and its uncertainty."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from ..data.boxes import shape_of, tiles
from ..data.image import GRID, Box
from ..data.regions import WHOLE, PlacedRegions
from ..engine.job import Job
from ..engine.parallel import parallel
from ..engine.tiles import tile_bytes, tile_shape
from ..errors import InputError

MOST_POINTS = 5000
LEAST_FOR_A_REGION = 20  # points, for an estimate of its own
_CANDIDATES = 1_000_000  # pixels; enough that they stand for all within a twentieth of a point
_LEAST, _CUTS = 6, (0.6, 0.85)  # points in a stratum; shares of a class's pixels, from the surest


class Map(NamedTuple):
    """One image's job, which gives labels and uncertainty, and the regions that its mask was made from."""

    job: Job
    regions: PlacedRegions | None = None

    def masks(self, box: Box) -> dict[str, np.ndarray]:
        """The pixels that each region has in a box."""
        if self.regions:
            return {self.regions.names[number]: mask for number, mask in self.regions.masks(box)}
        outside = self.job.outside_mask(box)
        return {WHOLE: np.broadcast_to(True if outside is None else ~outside, shape_of(box))}


OpenMap = Callable[[], Map]  # so that one image of a study is open at a time


class Draw(NamedTuple):
    """Points in such an order that the first n, for any n, are shared out well among the strata."""

    places: np.ndarray  # image, and then the labels' axes
    strata: np.ndarray
    weights: np.ndarray  # each stratum's share of the map
    labels: np.ndarray  # each stratum's class on the map
    shapes: np.ndarray  # of each image's labels; zeros if an earlier format did not say
    regions: tuple[str, ...]  # those that get an estimate of their own
    within: np.ndarray  # strata x regions: 1 where the stratum lies in the region


class _Candidates(NamedTuple):
    """A sample of the labelled pixels. Small regions are sampled more densely."""

    places: np.ndarray
    labels: np.ndarray
    doubts: np.ndarray
    within: np.ndarray  # pixels x regions
    stands_for: np.ndarray  # so many of the map's pixels


class _Survey(NamedTuple):
    """An image's shape, and for each tile that has any, the pixels of each region."""

    shape: tuple[int, ...]
    areas: list[tuple[Box, dict[str, int]]]


def draw(maps: Sequence[OpenMap], n: int, seed: int) -> Draw:
    """Regions of one name, on several images, are one region."""
    surveys = [_survey(open_map()) for open_map in maps]
    if len({len(survey.shape) for survey in surveys}) != 1:
        raise InputError("The images of one audit must have the same axes.")
    names = list(dict.fromkeys(name for survey in surveys for _, areas in survey.areas for name in areas))
    if not 1 < len(names) <= n // LEAST_FOR_A_REGION:
        names = []
    found = _sampled(maps, surveys, names, seed)
    # A zone is the pixels that lie in the same regions. Unless regions overlap, each is one zone.
    packed = np.packbits(found.within, axis=1)
    zones, zone_of = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    members = _strata(found, zone_of, n // len(zones))
    firsts = [part[0] for part in members]
    weights = np.array([found.stands_for[part].sum() for part in members]) / found.stands_for.sum()
    needs = weights * np.sqrt([found.doubts[part].mean(dtype=float) + 1e-4 for part in members])
    # Half of the points go where they help the whole most, and half equally to the zones.
    needs = needs / needs.sum() + needs / np.bincount(zone_of[firsts], needs)[zone_of[firsts]] / len(zones)
    points, strata = _in_order(members, needs, n, np.random.default_rng(seed))
    within = found.within[firsts, : len(names)].astype(np.uint8)
    labels, shapes = found.labels[firsts].astype(np.int64), np.array([survey.shape for survey in surveys])
    return Draw(found.places[points], strata, weights, labels, shapes, tuple(names), within)


def _strata(found: _Candidates, zone_of: np.ndarray, points_in_a_zone: int) -> list[np.ndarray]:
    """The candidates of each stratum: a class within a zone, cut by doubt as often as the points allow."""
    ids, members = np.unique(found.labels), []
    cuts = np.array(_CUTS[: max(points_in_a_zone // (_LEAST * len(ids)) - 1, 0)])
    by_doubt = np.lexsort((found.doubts, found.labels, zone_of))
    changes = (np.diff(zone_of[by_doubt]) != 0) | (np.diff(found.labels[by_doubt]) != 0)
    for ranked in np.split(by_doubt, np.flatnonzero(changes) + 1):
        members += [part for part in np.split(ranked, (cuts * len(ranked)).astype(int)) if len(part)]
    return members


def _in_order(
    members: Sequence[np.ndarray], needs: np.ndarray, n: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates to ask about, and the stratum of each."""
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
    return np.concatenate(queues)[order], strata[order]


def _survey(one: Map) -> _Survey:
    def areas(box: Box) -> dict[str, int]:
        return {name: count for name, mask in one.masks(box).items() if (count := int(np.count_nonzero(mask)))}

    boxes = tiles(one.job.image.grid(), tile_shape(one.job))
    found = zip(boxes, parallel(areas, boxes), strict=True)
    return _Survey(one.job.image.label_shape, [(box, counts) for box, counts in found if counts])


def _sampled(maps: Sequence[OpenMap], surveys: Sequence[_Survey], names: Sequence[str], seed: int) -> _Candidates:
    sizes = np.zeros(max(len(names), 1))
    for name, count in (item for survey in surveys for _, areas in survey.areas for item in areas.items()):
        sizes[_column(names, name)] += count
    rates, parts = np.minimum(_CANDIDATES / len(sizes) / np.maximum(sizes, 1), 1), []
    for number, (open_map, survey) in enumerate(zip(maps, surveys, strict=True)):
        one, boxes = open_map(), [box for box, _ in survey.areas]
        sample = partial(_candidates, one, number, names, rates, seed)
        parts += parallel(sample, boxes, tile_bytes(one.job, tile_shape(one.job)))
    if not any(len(part.labels) for part in parts):
        raise InputError("The map has no labelled pixels.")
    return _Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _column(names: Sequence[str], region: str) -> int:
    """With no names, all regions count as one."""
    return names.index(region) if names else 0


def _candidates(one: Map, number: int, names: Sequence[str], rates: np.ndarray, seed: int, box: Box) -> _Candidates:
    """Each pixel is taken at the highest rate of the regions that it lies in."""
    shape, corner, masks = shape_of(box), [span.start for span in box], one.masks(box)
    random, highest = np.random.default_rng([seed, number, *corner]), max(rates[_column(names, n)] for n in masks)
    picks = random.choice(prod(shape), random.binomial(prod(shape), highest), replace=False)
    at, within = np.unravel_index(picks, shape), np.zeros((len(picks), len(rates)), bool)
    for region, mask in masks.items():
        within[:, _column(names, region)] |= mask[at]
    labels, doubts = (values[at] for values in one.job(box))
    rate = np.where(within, rates, 0).max(axis=1)
    kept = (labels > 0) & (random.random(len(picks)) * highest < rate)
    along = dict(zip(GRID, np.add(at, np.array(corner)[:, None]), strict=True))
    places = np.column_stack([np.full(len(picks), number), *(along[axis] for axis in one.job.image.label_roles)])
    return _Candidates(places[kept], labels[kept], doubts[kept], within[kept], 1 / rate[kept])
