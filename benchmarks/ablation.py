"""What each part of the default model is worth: the errors with that part taken out."""

from contextlib import ExitStack
from multiprocessing import Pool
from pathlib import Path
from unittest.mock import patch

import cases
import click
import corrections
import dask
import numpy as np
import outlines
from accuracy import texseg

from napari_texseg.training import cues, metric, recipe, staged
from napari_texseg.training import outlines as outline_fitting

NOTHING = 1e-9  # a weight of 0 would be divided by


def in_recipes(**changes):
    return [(recipe, name, getattr(recipe, name)._replace(**changes)) for name in ("OBJECTS", "REGIONS")]


def without_families(*families):
    ends = {name: getattr(recipe, name) for name in ("OBJECTS", "REGIONS")}
    return [(recipe, n, r._replace(families=r.families | dict.fromkeys(families, 0.0))) for n, r in ends.items()]


REMOVED = {
    "nothing": [],
    "the recipe for objects": [(recipe, "OBJECTS", recipe.REGIONS)],
    "the recipe for regions": [(recipe, "REGIONS", recipe.OBJECTS)],
    "energies and their ratios": without_families("wide energy", "energy ratio"),
    "coherences": without_families("coherence", "wide coherence"),
    "curvatures and slopes": without_families("fine shape", "shape"),
    "gaps and spots": without_families("hollows"),
    "least gradients": without_families("calm"),
    "enclosure by brightness": without_families("enclosure"),
    "enclosure by edges": without_families("edge enclosure"),
    "Fisher's discriminants": in_recipes(fisher=0.0),
    "weighing features by relevance": [(metric, "_RELEVANCE", 0.0)],
    "context": [(staged, "_CONTEXT_WEIGHT", NOTHING)],
    "averaging along edges": [(staged, "_IN_PLANES", staged._IN_PLANES._replace(rounds=0))],
    "the outline network": in_recipes(outline_weight=0.0),
    "the pixel network": [(outline_fitting, "_PIXEL_WEIGHT", 0.0)],
    "the correcting units": [(staged, "fit_corrections", lambda *_: [])],
    "class shares as priors": in_recipes(prior=0.0),
    "jitter": [(cues, "_JITTER", 0.0)],
    "made-up borders": [(staged, "_BORDER_WEIGHT", NOTHING)],
    "half-size copies": in_recipes(half_size_weight=0.0),
    "guessed samples": in_recipes(guess_weight=0.0),
}


def corrected(case):
    """The case with the strokes of a whole session with the default model."""
    strokes = case.strokes
    for _ in range(corrections.ROUNDS):
        fresh = corrections.correction(texseg([case.image], [strokes])(case.image), case.truth, strokes)
        strokes = np.where(fresh, fresh, strokes)
    return case._replace(strokes=strokes)


def errors(name, suites, firsts, sessions):
    with ExitStack() as patches, dask.config.set(num_workers=1):
        for change in REMOVED[name]:
            patches.enter_context(patch.object(*change))
        first = cases.evaluate(texseg, suites)
        mosaics, later = first.pop("mosaic/same_image")[0], []
        for before, case in zip(firsts, sessions):
            predict = texseg([case.image], [case.strokes])
            labels, dim = predict(case.image), predict((0.7 * case.image).astype(np.uint8), gain=1)
            unpainted, added = np.where(case.strokes, 0, case.truth), np.where(before.strokes, 0, case.strokes)
            later.append([cases.score(*pair)[0] for pair in ((labels, unpainted), (labels, added), (dim, unpainted))])
        microscopy = np.mean([row[0] for row in first.values()])
        figures = [microscopy, *np.mean(later, axis=0), mosaics, outlines.evaluate(texseg, suites)[0]]
    return f"| {name} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |"


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder):
    """FOLDER holds the labelled cases."""
    suites = cases.load_all(folder)
    firsts = [case for name, suite in suites.items() if name != "mosaic" for case in corrections.spread(suite)]
    print("| Without | First strokes | Corrected | Corrections ignored | Gain 0.7 | Mosaics | Outlines, px |")
    print("|---" * 7 + "|")
    with Pool() as pool:
        sessions = pool.map(corrected, firsts)
        for row in [pool.apply_async(errors, (name, suites, firsts, sessions)) for name in REMOVED]:
            print(row.get(), flush=True)


if __name__ == "__main__":
    main()
