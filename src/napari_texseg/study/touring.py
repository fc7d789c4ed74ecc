"""A tour of the places where paint helps most. It remembers enough of a study to find the next one quickly."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from ..analysis import survey
from ..analysis.suggestions import MOSTLY, Place, most_helpful, place_of
from ..analysis.survey import Squares
from ..data.image import Image
from ..engine.job import Job
from ..engine.parallel import parallel
from ..errors import InputError
from ..kernels.blas import single_threaded_blas
from ..model import Model
from .member import StudyImage
from .study import Study

Patch = tuple[int, int]  # an image's key, and the number of one of its patches
# How many patches a visit looks at anew: the most doubtful, those that gauge the numbers, and those last visited.
_SHORTLIST, _PANEL, _REMEMBERED = 10, 12, 3
_UNKNOWN = 16  # images that a visit looks over itself, if that has not been done


class Impression(NamedTuple):
    """What some earlier model made of an image. One that could not be looked at has no patches."""

    urgencies: Mapping[int, float]  # for each patch
    unfamiliar: float = 0.0  # the share of the image that is
    model: int = 0  # the `number` of that look; 0 is none


class Visit(NamedTuple):
    """A stop on the way through a study.

    Attributes
    ----------
    place : Place
        Its `image` is a number among the study's images.
    moved : float or None
        In percentage points, how far an image's fractions have moved since the visit before: those of the class that
        moved most, as a mean over a fixed sample of the study. None on the first visit.
    """

    place: Place
    moved: float | None
    patch: Patch
    centre: tuple[int, ...]  # position, time, Z, Y and X
    width: float  # of the view, in pixels


class Looking(NamedTuple):
    """One model on one study. `opened` gives an image with the user's choices."""

    study: Study
    model: Model
    number: int  # it rises with each model, and with each change to how the images are read
    opened: Callable[[StudyImage], Image]

    def job(self, key: int) -> Job:
        segmentation = self.study.segmentation(key, self.model, self.opened(self.study.image(key)))
        return replace(segmentation, touch_ups=None).job(["uncertainty"])

    def at(self, key: int, numbers: Sequence[int] | None = None) -> Squares | None:
        """The squares of some of an image's patches, or of all. None if it is lost, or does not suit the model."""
        with suppress(InputError, OSError), single_threaded_blas():
            job = self.job(key)
            boxes = survey.patches(job, len(self.study.images))
            chosen = range(len(boxes)) if numbers is None else sorted({number % len(boxes) for number in numbers})
            return Squares.joined(parallel(lambda n: survey.look_at(self.model, job, boxes[n], key, n), chosen))
        return None


@dataclass(frozen=True)
class Tour:
    impressions: Mapping[int, Impression] = field(default_factory=dict)  # by key
    visits: tuple[Visit, ...] = ()
    fractions: Mapping[Patch, Mapping[int, float]] = field(default_factory=dict)  # the panel's pixels of each class

    def next_to_look_over(self, study: Study, model: int) -> int | None:
        """An image that the model of this number has not seen; the one that was seen longest ago."""
        ages = {image.key: self.impressions.get(image.key, Impression({})).model for image in study.images}
        return min((key for key in ages if ages[key] < model), key=ages.__getitem__, default=None)

    def with_impression(self, key: int, squares: Squares | None, model: int) -> Self:
        impression = Impression({}, 0.0, model)
        if squares is not None:
            impression = Impression(self._urgencies(squares), squares.unfamiliar_share, model)
        return replace(self, impressions={**self.impressions, key: impression})

    def onwards(self, looking: Looking) -> Self:
        """With one more visit. Of a large study, the model looks only at a shortlist."""
        study, tour = looking.study, self
        unknown = [image.key for image in study.images if image.key not in self.impressions][:_UNKNOWN]
        found = dict(zip(unknown, parallel(looking.at, unknown), strict=True))
        for key, squares in found.items():
            tour = tour.with_impression(key, squares, looking.number)
        panel, wanted = tour._panel(study), dict[int, list[int]]()
        for key, number in [*tour._shortlist(study), *panel, *(visit.patch for visit in self.visits[-_REMEMBERED:])]:
            if key in study.places and key not in found:
                wanted.setdefault(key, []).append(number)
        found |= zip(wanted, parallel(lambda key: looking.at(key, wanted[key]), list(wanted)), strict=True)
        if not (parts := [squares for squares in found.values() if squares is not None]):
            raise InputError("The model suits none of the study's images.")
        squares = Squares.joined(parts)
        held = set(zip(squares.images.tolist(), squares.patches.tolist(), strict=True))
        seen = [(visit.patch[0], visit.centre) for visit in self.visits if visit.patch in held]
        if not (rows := most_helpful(squares, 1, seen) or most_helpful(squares, 1, [])):
            raise InputError("The study's regions leave nothing to look at.")
        return tour._visiting(looking, squares, rows[0], panel)

    def _visiting(self, looking: Looking, squares: Squares, row: int, panel: Sequence[Patch]) -> Self:
        key, fractions = int(squares.images[row]), _pixels_of_classes(squares, panel, looking.model)
        job, moved = looking.job(key), _moved(self.fractions, fractions)
        place = place_of(squares, row, job)._replace(image=looking.study.places[key])
        patch, centre = (key, int(squares.patches[row])), tuple(squares.centres[row].tolist())
        visit = Visit(place, moved, patch, centre, survey.SQUARE * job.view.scale[4])
        impressions = dict(self.impressions)
        for looked_at in set(squares.images.tolist()) & impressions.keys():
            earlier, urgencies = impressions[looked_at], self._urgencies(squares.take(squares.images == looked_at))
            impressions[looked_at] = earlier._replace(urgencies={**earlier.urgencies, **urgencies})
        return replace(self, impressions=impressions, visits=(*self.visits, visit), fractions=fractions)

    def _urgencies(self, squares: Squares) -> dict[int, float]:
        """For each patch, that of its most doubtful square that has not been visited."""
        visited = {(visit.patch[0], visit.centre) for visit in self.visits}
        urgencies = dict.fromkeys(squares.patches.tolist(), 0.0)
        for row, patch in enumerate(squares.patches.tolist()):
            if (squares.images[row], tuple(squares.centres[row])) not in visited:
                urgency = float(squares.doubts[row] + (squares.unfamiliar[row] > MOSTLY))
                urgencies[patch] = max(urgencies[patch], urgency)
        return urgencies

    def _shortlist(self, study: Study) -> list[Patch]:
        """No one image fills it."""
        each, ranked = ceil(_SHORTLIST / len(study.images)) + 1, list[tuple[float, Patch]]()
        for key, impression in self.impressions.items():
            best = sorted(((urgency, (key, number)) for number, urgency in impression.urgencies.items()), reverse=True)
            ranked += best[:each] if key in study.places else []
        return [patch for _, patch in sorted(ranked, reverse=True)[:_SHORTLIST]]

    def _panel(self, study: Study) -> list[Patch]:
        """Patches from all over the study. They stay the same, so that only the model moves their numbers."""
        places = np.linspace(0, len(study.images) - 1, min(len(study.images), _PANEL)).round().astype(int)
        images = [study.images[place] for place in places]
        panel = []
        for image in images:
            numbers = sorted(self.impressions.get(image.key, Impression({0: 0.0})).urgencies)
            panel += [(image.key, n) for n in numbers[:: ceil(len(numbers) * len(images) / _PANEL) or 1]]
        return panel


def _pixels_of_classes(squares: Squares, panel: Sequence[Patch], model: Model) -> dict[Patch, dict[int, float]]:
    pixels = {}
    for key, number in panel:
        counts = squares.counts[(squares.images == key) & (squares.patches == number)].sum(axis=0)
        pixels[key, number] = {c.id: float(n) for c, n in zip(model.classes, counts, strict=True) if not c.ignored}
    return pixels


def _moved(before: Mapping[Patch, Mapping[int, float]], after: Mapping[Patch, Mapping[int, float]]) -> float | None:
    shared, moves = before.keys() & after.keys(), []
    ids = sorted({i for pixels in (*before.values(), *after.values()) for i in pixels})
    for key in {key for key, _ in shared}:
        old, new = (
            np.sum([[pixels[patch].get(i, 0.0) for i in ids] for patch in shared if patch[0] == key], axis=0)
            for pixels in (before, after)
        )
        if old.sum() and new.sum():
            moves.append(100 * np.abs(new / new.sum() - old / old.sum()).max())
    return float(np.mean(moves)) if moves else None
