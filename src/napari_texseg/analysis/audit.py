"""How far off a map's fractions are: the user classes random points by eye (Olofsson et al. 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import nan
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from ..data.arrays import as_image
from ..data.classes import TextureClass
from ..data.image import ArrayLike, Image
from ..data.regions import ALL_REGIONS, Regions
from ..engine.guard import Gain
from ..errors import InputError, check_range
from ..model import Model
from .strata import MOST_POINTS, Draw, Map, OpenMap, draw
from .tables import Row, write_csv

UNANSWERED, UNKNOWN = -1, 0
_Z, _MAP_SHARE = 1.96, 0.6


@dataclass(frozen=True, eq=False)
class Estimate:
    """Fractions that are corrected for the map's bias. Made by `Audit.estimate`.

    Attributes
    ----------
    rows : list of dict
        For each class, its `fraction` with the `low` and `high` ends of a 95 % interval, and the `map_fraction`.
    accuracy : float
        The share of the pixels that the map has right.
    accuracy_interval : tuple of float
    region_rows : list of dict
        The same as `rows` for each `region`, if the audit has several and at least 20 points for each.
    """

    rows: list[Row]
    accuracy: float
    accuracy_interval: tuple[float, float]
    region_rows: list[Row] = field(default_factory=list)

    @property
    def all_rows(self) -> list[Row]:
        """Those of all regions together, and then those of each."""
        if not self.region_rows:
            return self.rows
        return [{"region": ALL_REGIONS} | row for row in self.rows] + self.region_rows

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the rows, each with the map's accuracy, as a table that spreadsheets open."""
        low, high = self.accuracy_interval
        write_csv(
            Path(path),
            [row | {"accuracy": self.accuracy, "accuracy_low": low, "accuracy_high": high} for row in self.all_rows],
        )


@dataclass(frozen=True, eq=False)
class Audit:
    """Random points to be classed by eye. Made by `audit` or `Audit.load`.

    Attributes
    ----------
    points : ndarray
        n x the labels' axes.
    images : ndarray
        The number of each point's image.
    answers : ndarray
        Each point's class id; 0 where it cannot be told, and -1 where there is no answer yet.
    """

    draw: Draw
    answers: np.ndarray
    classes: tuple[TextureClass, ...]
    sources: tuple[str, ...] = ()  # each image's `source_name`, or its layer's name
    model: str = ""  # its digest

    def __post_init__(self) -> None:
        check_range("The number of points", len(self.answers), 1, len(self.draw.strata))
        if self.answers.ndim != 1 or not set(self.answers.tolist()) <= {
            UNANSWERED,
            UNKNOWN,
            *(c.id for c in self.classes),
        }:
            ids = ", ".join(str(c.id) for c in self.classes)
            raise InputError(f"An answer is one of the classes {ids}; or 0 for cannot tell, or None for not yet.")

    @property
    def points(self) -> np.ndarray:
        return self.draw.places[: len(self.answers), 1:]

    @property
    def images(self) -> np.ndarray:
        return self.draw.places[: len(self.answers), 0]

    def answered(self, answers: Sequence[int | str | None] | np.ndarray) -> Self:
        """Give a copy with these answers, as ids or names, for the first points."""
        by_name = {c.name: c.id for c in self.classes}
        given = [
            UNANSWERED if one is None else by_name.get(one, -2) if isinstance(one, str) else one for one in answers
        ]
        if len(given) > len(self.answers):
            raise InputError(f"There are {len(given)} answers for {len(self.answers)} points.")
        return replace(self, answers=np.array([*given, *self.answers[len(given) :]], np.int64))

    def extended(self, count: int) -> Self:
        """Give a copy with this many more points, for narrower intervals."""
        check_range("The number of further points", count, 0, len(self.draw.strata) - len(self.answers))
        return replace(self, answers=np.r_[self.answers, [UNANSWERED] * count].astype(np.int64))

    def estimate(self, answers: Sequence[int | str | None] | np.ndarray | None = None) -> Estimate:
        """Correct the map's fractions.

        Parameters
        ----------
        answers : sequence of int or str, optional
            The true class of each point, or of the first few; 0 is cannot tell. By default, those that it holds.

        Returns
        -------
        Estimate
            Ignored classes are left out of the fractions.
        """
        given = (self if answers is None else self.answered(answers)).answers
        ids, draw, told = [c.id for c in self.classes], self.draw, given > 0
        if not told.any():
            raise InputError("No point has been classed yet.")
        counts = np.zeros((len(draw.weights), len(ids)))
        np.add.at(counts, (draw.strata[: len(given)][told], np.searchsorted(ids, given[told])), 1)
        # A stratum counts for the share of it that can be told.
        unknown = np.bincount(draw.strata[: len(given)][given == UNKNOWN], minlength=len(counts))
        weights = draw.weights * np.where(
            unknown > 0, counts.sum(axis=1) / np.maximum(counts.sum(axis=1) + unknown, 1), 1
        )
        mapped = np.equal.outer(draw.labels, ids)

        def rows_within(strata: np.ndarray) -> list[Row]:
            return _rows(self.classes, weights[strata], draw.weights[strata], counts[strata], mapped[strata])

        region_rows = [
            {"region": name} | row
            for name, strata in zip(draw.regions, draw.within.T > 0, strict=True)
            for row in rows_within(strata)
        ]
        accuracy, low, high = _ratio(weights, counts, mapped, mapped, np.ones(len(ids), bool))
        return Estimate(rows_within(np.ones(len(weights), bool)), accuracy, (low, high), region_rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the points and answers to a file, by custom with the suffix .audit."""
        from .audit_file import save

        save(self, Path(path))

    @staticmethod
    def load(path: str | PathLike[str]) -> "Audit":
        """Open what `save` wrote, to go on with it."""
        from .audit_file import load

        return load(Path(path))


def audit(
    model: Model,
    image: ArrayLike | Sequence[ArrayLike],
    n: int = 200,
    seed: int = 0,
    *,
    axes: str | None = None,
    mask: ArrayLike = None,
    gain: Gain = None,
) -> Audit:
    """Draw points at which to check a model's map by eye. They never train it.

    Parameters
    ----------
    model : Model
    image : array or Image, or a list of them
    n : int
        How many points. Doubtful parts of the map get more of them.
    seed : int
    axes : str, optional
        A letter for each dimension of an array, such as "CYX"; see `as_image`.
    mask : array, Image or Regions, optional
        Look only where it is not 0. Each of several regions also gets an estimate of its own.
    gain : float or "auto", optional
        As for `Model.predict`.

    Returns
    -------
    Audit
    """
    images = [as_image(one, axes) for one in (image if isinstance(image, list | tuple) else [image])]
    jobs = [model.job(one, ["labels", "uncertainty"], mask, gain) for one in images]
    maps = [partial(Map, job, mask.on(job.image) if isinstance(mask, Regions) else None) for job in jobs]
    return audit_of(maps, model, model.classes, list(map(source_name, images)), n, seed)


def source_name(image: Image) -> str:
    """Its path and, on a second line, any scene but the first."""
    return str(image.path or "") + f"\n{image.scene}" * bool(image.scene)


def audit_of(
    maps: Sequence[OpenMap], model: Model, classes: Sequence[TextureClass], sources: Sequence[str], n: int, seed: int
) -> Audit:
    check_range("n", n, 1, MOST_POINTS)
    found = draw(maps, n, seed)
    answers = np.full(min(n, len(found.strata)), UNANSWERED)
    return Audit(found, answers, tuple(classes), tuple(sources), model.digest)


def _rows(
    classes: Sequence[TextureClass],
    weights: np.ndarray,
    map_weights: np.ndarray,
    counts: np.ndarray,
    mapped: np.ndarray,
) -> list[Row]:
    """A row for each class that is not ignored, from some strata."""
    counted, rows = np.array([not texture.ignored for texture in classes]), []
    on_map = map_weights @ mapped
    for index in np.flatnonzero(counted).tolist():
        fraction, low, high = _ratio(weights, counts, mapped, np.arange(len(classes)) == index, counted)
        rows.append(
            {
                "class": classes[index].id,
                "name": classes[index].name,
                "fraction": fraction,
                "low": low,
                "high": high,
                "map_fraction": float(on_map[index] / (on_map @ counted)) if on_map @ counted else nan,
                "points": int(counts.sum()),
            }
        )
    return rows


def _ratio(
    weights: np.ndarray, counts: np.ndarray, mapped: np.ndarray, part: np.ndarray, whole: np.ndarray
) -> tuple[float, float, float]:
    """The share that some classes have among others, and its interval. All but `weights` are strata x classes.

    A stratum with no answers is taken at the map's word, with all the doubt of that.
    """
    part, whole = np.broadcast_to(part, counts.shape), np.broadcast_to(whole, counts.shape)
    n = counts.sum(axis=1)
    shares = np.where(n[:, None] > 0, counts / np.maximum(n, 1)[:, None], mapped)
    total = weights @ (shares * whole).sum(axis=1)
    if not total:
        return nan, 0.0, 1.0
    ratio = weights @ (shares * part).sum(axis=1) / total
    # One made-up point keeps a stratum in which every answer agreed from seeming certain.
    smoothed = (counts + _MAP_SHARE * mapped + (1 - _MAP_SHARE) * ~mapped / max(counts.shape[1] - 1, 1)) / (n + 1)[
        :, None
    ]
    residuals = part - ratio * whole
    variances = (smoothed * residuals**2).sum(axis=1) - (smoothed * residuals).sum(axis=1) ** 2
    margin = _Z * np.sqrt(weights**2 @ (np.where(n > 0, variances / np.maximum(n, 1), 0.25))) / total
    return float(ratio), float(max(ratio - margin, 0)), float(min(ratio + margin, 1))
