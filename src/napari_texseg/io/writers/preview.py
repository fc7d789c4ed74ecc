"""A small picture of the labels over the image, and how sure they are, gathered while tiles are computed."""

from math import ceil
from typing import NamedTuple

import numpy as np
from PIL.Image import Image as Picture
from PIL.Image import fromarray

from ...classify.results import UNFAMILIAR
from ...data.classes import coloured
from ...data.image import Box
from ...engine.job import Job, Output, Tile

_OPACITY, _DOUBT_STEP = 0.35, 4
_STRIPES, _STRIPE_COLOUR = 50, (255, 0, 255)


class Glimpse(NamedTuple):
    """What one tile adds."""

    corner: np.ndarray
    pixels: np.ndarray  # three colours or one grey, then Y and X
    labels: np.ndarray
    unfamiliar: np.ndarray
    doubt: np.ndarray  # of some pixels: their uncertainty's sum, how many are unfamiliar, and how many they are


class Doubt(NamedTuple):
    uncertainty: float  # the mean
    unfamiliar: float  # the share of the pixels that is


class Preview(NamedTuple):
    """Of the middle plane of the first time point."""

    job: Job
    longest: int
    uncertainty: Output
    unfamiliarity: Output

    @property
    def step(self) -> int:
        return ceil(max(self.job.image.grid()[3:]) / self.longest)

    def is_in(self, box: Box) -> bool:
        return box[1].start == 0 and box[2].start <= self.job.image.grid()[2] // 2 < box[2].stop

    def glimpse(self, tile: Tile, pixels: np.ndarray | None, labels: np.ndarray) -> Glimpse:
        """`pixels` are those of the tile's surroundings, where it `is_in` the picture."""
        box, step, doubts = tile.box, self.step, tile.sample(self.uncertainty, _DOUBT_STEP)
        unfamiliar = np.count_nonzero(tile.sample(self.unfamiliarity, _DOUBT_STEP) > UNFAMILIAR)
        corner = np.array([-(-span.start // step) for span in box[3:]])
        doubt = np.array([doubts.sum(dtype=float), unfamiliar, len(doubts)])
        if pixels is None:
            return Glimpse(corner, np.zeros((1, 0, 0)), np.zeros((0, 0)), np.zeros((0, 0), bool), doubt)
        plane = self.job.image.grid()[2] // 2 - box[2].start
        picks = (
            slice(1),
            slice(1),
            slice(plane, plane + 1),
            *(slice(-span.start % step, None, step) for span in box[3:]),
        )
        centres = [along[pick] for along, pick in zip(tile.around.centres(box), picks, strict=True)]
        under = tile.around.under(centres)
        seen = np.nan_to_num(np.array([one[under][0, 0, 0] for one in pixels], np.float32), posinf=0, neginf=0)
        shown = labels[picks][0, 0, 0].copy()
        is_unfamiliar = np.zeros(shown.shape, bool)
        if tile.cells is not None and shown.size:
            points = [along[pick] for along, pick in zip(self.job.positions(tile.around, box), picks[2:], strict=True)]
            is_unfamiliar = (self.unfamiliarity.render(tile.cells, points)[0] > UNFAMILIAR) & (shown > 0)
        return Glimpse(corner, seen if self.job.image.colour else seen.mean(axis=0)[None], shown, is_unfamiliar, doubt)

    def picture(self, glimpses: list[Glimpse], hatched: bool = False) -> Picture:
        """`hatched` draws stripes over what is unfamiliar."""
        shape = [ceil(n / self.step) for n in self.job.image.grid()[3:]]
        pixels, labels = np.zeros((*shape, 3 if self.job.image.colour else 1), np.float32), np.zeros(shape, np.uint32)
        unfamiliar = np.zeros(shape, bool)
        for corner, seen, own, is_unfamiliar, _ in glimpses:
            at = tuple(slice(start, start + n) for start, n in zip(corner, own.shape, strict=True))
            pixels[at], labels[at], unfamiliar[at] = np.moveaxis(seen, 0, -1), own, is_unfamiliar
        low, high = np.percentile(pixels[::3, ::3], [0.5, 99.5]).astype(np.float32)
        shown = np.clip((pixels - low) * (255 / (high - low or 1)), 0, 255)
        classes = self.job.outputs[0].classes
        opacity = np.float32(_OPACITY) * np.isin(labels, [c.id for c in classes if not c.ignored])[..., None]
        picture = (shown + opacity * (coloured(labels, classes) - shown) + 0.5).astype(np.uint8)
        if hatched:
            period = max(max(shape) // _STRIPES, 4)
            picture[unfamiliar & (np.add.outer(*map(np.arange, shape)) % period < period / 4)] = _STRIPE_COLOUR
        return fromarray(picture)


def doubt_of(glimpses: list[Glimpse]) -> Doubt:
    uncertainty, unfamiliar, count = np.sum([glimpse.doubt for glimpse in glimpses], axis=0)
    return Doubt(float(uncertainty / (count or 1)), float(unfamiliar / (count or 1)))
