"""The job on a whole study: paint one image, apply the model to all, and correct where the program says to look.

A simulated user starts from one case's strokes. In each of five rounds they are shown two places, in any of the images,
and put two short strokes into the deepest mistakes that they see at each. They see nothing else of the other images.

With --confirm they are shown the ten places one at a time, and press Looks right wherever the view errs by at most
12 %, before or after the two strokes.
"""

from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

import click
import dask
import numpy as np
from cases import load, score
from corrections import correction

import napari_texseg as ts
from napari_texseg.training.seeds import dashes

SMALL, LARGE = ("axons", "glands", "nuclei", "ovary", "steel", "superalloy"), ("ore", "tumour")
ROUNDS, PLACES_A_ROUND, STROKES_A_PLACE, VIEW, MOST_IMAGES = 5, 2, 2, 192, 8
LOOKS_RIGHT = 12.0


class Session(NamedTuple):
    errors: list[float]  # the mean over all images, before any correction and after the last
    ranking: float  # at the start, the correlation of the images' mean uncertainty with their error
    strokes: list[np.ndarray]
    corrections: int


def load_studies(data: Path) -> dict[str, list]:
    folders = [data / "cases" / name for name in SMALL] + [data / "large" / name for name in LARGE]
    return {folder.name: load(folder)[:MOST_IMAGES] for folder in folders}


def first_images(cases) -> tuple[int, int]:
    return 0, len(cases) // 2


def at_random(model, images, n, seen):
    random = np.random.default_rng(len(seen))
    numbers = random.integers(len(images), size=n)
    return [ts.Place(int(number), tuple(random.integers(images[number].shape[:2]))) for number in numbers]


def session(cases, first, zoom=1, suggest=ts.suggest, confirms=False) -> Session:
    """`zoom` is how many pixels the user sees as one."""
    images, strokes = [case.image for case in cases], [case.strokes * (i == first) for i, case in enumerate(cases)]
    seen, model, corrections = [], trained(images, strokes), 0
    before = errors_of(model, cases)
    doubts = [model.predict_uncertainty(image, gain="auto").mean() for image in images]
    for _ in range(ROUNDS * (PLACES_A_ROUND if confirms else 1)):
        places = suggest(model, images, 1 if confirms else PLACES_A_ROUND, list(seen))
        for place in places:
            view = View(cases[place.image], strokes[place.image], place.centre, zoom)
            if not (confirms and view.confirm(model)):
                view.correct(model)
                corrections += STROKES_A_PLACE
                if confirms:
                    view.confirm(trained(images, strokes))
        seen, model = seen + places, trained(images, strokes)
    errors = [np.mean(before), np.mean(errors_of(model, cases))]
    return Session(errors, np.corrcoef(doubts, before)[0, 1], strokes, corrections)


class View:
    def __init__(self, case, strokes, centre, zoom):
        furthest = np.maximum(np.subtract(case.truth.shape, VIEW * zoom), 0)
        corner = np.clip(np.subtract(centre, VIEW * zoom // 2), 0, furthest)
        self.case, self.strokes, self.zoom = case, strokes, zoom
        self.box = tuple(slice(start, start + VIEW * zoom) for start in corner)

    def shown(self, array):
        return array[self.box][:: self.zoom, :: self.zoom]

    def correct(self, model):
        arrays = labels_of(model, self.case), self.case.truth, self.strokes
        self.paint(correction(*map(self.shown, arrays), STROKES_A_PLACE))

    def confirm(self, model) -> bool:
        labels, truth = self.shown(labels_of(model, self.case)), self.shown(self.case.truth)
        looks_right = truth.any() and score(labels, truth)[0] <= LOOKS_RIGHT
        if looks_right:
            self.paint(dashes(labels))
        return looks_right

    def paint(self, fresh):
        painted = self.strokes[self.box]
        fresh = fresh.repeat(self.zoom, 0).repeat(self.zoom, 1)[: painted.shape[0], : painted.shape[1]]
        painted[...] = np.where(painted, painted, fresh)


def trained(images, strokes):
    used = [number for number, painted in enumerate(strokes) if painted.any()]
    return ts.train([images[number] for number in used], [strokes[number] for number in used])


def labels_of(model, case):
    """A refusal is all wrong."""
    try:
        return model.predict(case.image)
    except ts.InputError:
        return np.zeros_like(case.truth)


def errors_of(model, cases):
    return [score(labels_of(model, case), case.truth)[0] for case in cases]


def sessions(studies, suggest=ts.suggest, confirms=False) -> dict[str, list[Session]]:
    """Two for each suite, from different first images."""
    with dask.config.set(num_workers=1), Pool() as pool:
        started = {
            name: [
                pool.apply_async(session, (cases, first, 1 + (name in LARGE), suggest, confirms))
                for first in first_images(cases)
            ]
            for name, cases in reversed(studies.items())
        }
        return {name: [one.get() for one in started[name]] for name in studies}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--random", is_flag=True, help="Go to random places instead.")
@click.option("--confirm", is_flag=True, help="Confirm the views that look right.")
def main(data, random, confirm):
    """DATA holds cases/SUITE and large/SUITE."""
    found = sessions(load_studies(data), at_random if random else ts.suggest, confirm)
    rows = {
        name: np.mean([[*s.errors, s.corrections, s.ranking] for s in both], axis=0) for name, both in found.items()
    }
    print("| | From one image | Corrected | Strokes | r |\n|---|---|---|---|---|")
    for name, (before, after, strokes, ranking) in (rows | {"mean": np.mean(list(rows.values()), axis=0)}).items():
        print(f"| {name} | {before:.1f} | {after:.1f} | {strokes:.0f} | {ranking:.2f} |")


if __name__ == "__main__":
    main()
