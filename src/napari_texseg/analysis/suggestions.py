"""Where in a study paint will help most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..classify.fitting import squared_distances
from ..data.arrays import as_image
from ..data.image import ArrayLike, Image
from ..engine.guard import Gain
from ..engine.job import Job
from ..engine.parallel import parallel
from ..errors import InputError, check_range
from ..kernels.blas import single_threaded_blas
from ..model import Model
from . import survey
from .survey import Squares

MOSTLY = 0.5  # a square counts as unfamiliar if more than this share of it is
_MOST_CANDIDATES, _MOST_WITNESSES = 1500, 1000
_REACH = 0.5  # of the median squared distance between looks: within it, squares are alike
_WHOLLY = 8
_ONE_CLASS = 0.2  # the promise of a square with one class, where that of an even mix of two is 0.7
_OTHER_IMAGE = 0.3  # what paint teaches another image, against its own


class Place(NamedTuple):
    """A place to look at.

    Attributes
    ----------
    image : int
        Its image's number in the list.
    centre : tuple of int
        An index into that image's labels.
    is_unfamiliar : bool
        Most of it is unlike anything painted.
    """

    image: int
    centre: tuple[int, ...]
    is_unfamiliar: bool = False


def suggest(
    model: Model,
    images: ArrayLike | Sequence[ArrayLike],
    n: int = 1,
    seen: Sequence[Place] = (),
    *,
    axes: str | None = None,
    mask: ArrayLike = None,
    gain: Gain = None,
) -> list[Place]:
    """Find the places where correcting the labels will help most. Large images are sampled.

    Unfamiliar places come first, one from each image. The others are those that the model doubts, and that look
    like much else that it doubts. Each is unlike those before it.

    Parameters
    ----------
    model : Model
    images : array or Image, or a list of them
    n : int
        How many places. There are fewer if the images have no more.
    seen : list of Place
        Those that were suggested earlier. Anything with an `image` and a `centre` will do.
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.
    mask : array, Image or Regions, optional
        Look only where it is not 0, in every image.
    gain : float or "auto", optional
        As for `Model.predict`.

    Returns
    -------
    list of Place
        The most helpful first. A view about 200 of the model's pixels wide suits each.
    """
    check_range("n", n, 1, _MOST_CANDIDATES)
    opened = [as_image(image, axes) for image in (images if isinstance(images, list | tuple) else [images])]
    if not opened:
        raise InputError("Give at least one image.")
    earlier = [_on_grid(place, opened) for place in seen]
    jobs = [model.job(image, ["uncertainty"], mask, gain) for image in opened]
    wanted = [
        (i, number, box) for i, job in enumerate(jobs) for number, box in enumerate(survey.patches(job, len(jobs)))
    ]
    with single_threaded_blas():
        parts = parallel(lambda one: survey.look_at(model, jobs[one[0]], one[2], one[0], one[1]), wanted)
    squares = Squares.joined(parts)
    return [place_of(squares, row, jobs[squares.images[row]]) for row in most_helpful(squares, n, earlier)]


def place_of(squares: Squares, row: int, job: Job) -> Place:
    centre = job.image.label_index(tuple(slice(at, at + 1) for at in squares.centres[row].tolist()))
    return Place(int(squares.images[row]), tuple(span.start for span in centre), bool(squares.unfamiliar[row] > MOSTLY))


def most_helpful(squares: Squares, n: int, seen: Sequence[tuple[int, Sequence[int]]]) -> list[int]:
    """Rows of the squares. `seen` has an image and a centre for each earlier place."""
    visited = [row for image, centre in seen if (row := _nearest(squares, image, centre)) is not None]
    candidates = np.setdiff1d(np.argsort(-squares.doubts, kind="stable")[: _MOST_CANDIDATES + len(visited)], visited)
    if not len(candidates):
        return []
    # Each image counts alike, however many squares it has.
    witnesses = np.arange(0, len(squares.images), len(squares.images) // _MOST_WITNESSES + 1)
    _, owners, sizes = np.unique(squares.images, return_inverse=True, return_counts=True)
    needs = (squares.doubts / sizes[owners])[witnesses]
    reach = _REACH * max(float(np.median(squared_distances(squares.looks[witnesses], squares.looks[witnesses]))), 1e-9)

    def likeness(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        alike = np.exp(-np.minimum(squared_distances(squares.looks[rows], squares.looks[others]) / reach, 30))
        return alike * np.where(squares.images[rows, None] == squares.images[others], 1, _OTHER_IMAGE)

    # A view with several classes gets strokes of several, and so shifts no image towards one.
    shares = squares.counts / squares.counts.sum(axis=1, keepdims=True)
    promise = (squares.doubts * (1 + _ONE_CLASS - np.sum(shares**2, axis=1)))[candidates]
    is_unfamiliar = squares.unfamiliar > MOSTLY
    teaches, chosen = likeness(candidates, witnesses), list[int]()
    for _ in range(min(n, len(candidates))):
        earlier = np.array(visited + chosen, int)
        taught = likeness(earlier, witnesses).max(axis=0, initial=0)
        worth = promise * (np.maximum(teaches - taught, 0) @ needs + 1e-12)
        is_new = ~np.isin(squares.images[candidates], squares.images[earlier[is_unfamiliar[earlier]]])
        is_open = ~np.isin(candidates, chosen)
        is_first = is_open & is_new & is_unfamiliar[candidates]
        if is_first.any():  # a whole square of it is a new phase or a fault; a part is often only an odd border
            worth, is_open = worth * squares.unfamiliar[candidates] ** _WHOLLY, is_first
        chosen.append(int(candidates[np.where(is_open, worth, -1).argmax()]))
    return chosen


def _nearest(squares: Squares, image: int, centre: Sequence[int]) -> int | None:
    """The row of an image's square, in the same plane."""
    rows = np.flatnonzero((squares.images == image) & np.all(squares.centres[:, :3] == centre[:3], axis=1))
    return int(rows[np.sum((squares.centres[rows] - centre) ** 2, axis=1).argmin()]) if len(rows) else None


def _on_grid(place: Place, images: Sequence[Image]) -> tuple[int, list[int]]:
    if not 0 <= place.image < len(images) or len(place.centre) != len(images[place.image].label_shape):
        raise InputError(f"The place {place} that was seen does not belong to these images.")
    box = images[place.image].label_box([slice(at, at + 1) for at in place.centre])
    return place.image, [span.start for span in box]
