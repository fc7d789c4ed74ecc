"""The job on a whole study: paint one image, apply the model to all, and correct where the program says to look.

A simulated user starts from one case's strokes. In each of five rounds they are shown two places, in any of the images,
and put two short strokes into the deepest mistakes that they see at each. They see nothing else of the other images.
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

SMALL, LARGE = ("axons", "glands", "nuclei", "ovary", "steel", "superalloy"), ("ore", "tumour")
ROUNDS, PLACES_A_ROUND, STROKES_A_PLACE, VIEW, MOST_IMAGES = 5, 2, 2, 192, 8


class Session(NamedTuple):
    errors: list[float]  # the mean over all images, before any correction and after the last
    ranking: float  # at the start, the correlation of the images' mean uncertainty with their error
    strokes: list[np.ndarray]


def load_studies(data: Path) -> dict[str, list]:
    folders = [data / "cases" / name for name in SMALL] + [data / "large" / name for name in LARGE]
    return {folder.name: load(folder)[:MOST_IMAGES] for folder in folders}


def first_images(cases) -> tuple[int, int]:
    return 0, len(cases) // 2


def at_random(model, images, n, seen):
    random = np.random.default_rng(len(seen))
    numbers = random.integers(len(images), size=n)
    return [ts.Place(int(number), tuple(random.integers(images[number].shape[:2]))) for number in numbers]


def session(cases, first, zoom=1, suggest=ts.suggest) -> Session:
    """`zoom` is how many pixels the user sees as one."""
    images, strokes = [case.image for case in cases], [case.strokes * (i == first) for i, case in enumerate(cases)]
    seen, model = [], trained(images, strokes)
    before = errors_of(model, cases)
    doubts = [model.predict_uncertainty(image, gain="auto").mean() for image in images]
    for _ in range(ROUNDS):
        places = suggest(model, images, PLACES_A_ROUND, list(seen))
        for place in places:
            truth, painted = cases[place.image].truth, strokes[place.image]
            furthest = np.maximum(np.subtract(truth.shape, VIEW * zoom), 0)
            corner = np.clip(np.subtract(place.centre, VIEW * zoom // 2), 0, furthest)
            view = tuple(slice(start, start + VIEW * zoom) for start in corner)
            shown = (array[view][::zoom, ::zoom] for array in (labels_of(model, cases[place.image]), truth, painted))
            fresh = correction(*shown, STROKES_A_PLACE).repeat(zoom, 0).repeat(zoom, 1)
            fresh = fresh[: painted[view].shape[0], : painted[view].shape[1]]
            painted[view] = np.where(fresh, fresh, painted[view])
        seen, model = seen + places, trained(images, strokes)
    return Session([np.mean(before), np.mean(errors_of(model, cases))], np.corrcoef(doubts, before)[0, 1], strokes)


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


def sessions(studies, suggest=ts.suggest) -> dict[str, list[Session]]:
    """Two for each suite, from different first images."""
    with dask.config.set(num_workers=1), Pool() as pool:
        started = {
            name: [
                pool.apply_async(session, (cases, first, 1 + (name in LARGE), suggest)) for first in first_images(cases)
            ]
            for name, cases in reversed(studies.items())
        }
        return {name: [one.get() for one in started[name]] for name in studies}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--random", is_flag=True, help="Go to random places instead.")
def main(data, random):
    """DATA holds cases/SUITE and large/SUITE."""
    found = sessions(load_studies(data), at_random if random else ts.suggest)
    rows = {name: np.mean([[*one.errors, one.ranking] for one in both], axis=0) for name, both in found.items()}
    print("| | From one image | After 20 strokes | r |\n|---|---|---|---|")
    for name, (before, after, ranking) in (rows | {"mean": np.mean(list(rows.values()), axis=0)}).items():
        print(f"| {name} | {before:.1f} | {after:.1f} | {ranking:.2f} |")


if __name__ == "__main__":
    main()
