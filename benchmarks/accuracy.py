"""The three accuracy protocols beside the peers; then other strokes, other light, no strokes, and a volume."""

import json
from itertools import product
from pathlib import Path

import cases
import click
import corrections
import numpy as np
import outlines
import peers
import restroke
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

import napari_texseg as ts

LIGHTS = {
    "gain 0.7": lambda image: 0.7 * image,
    "gain 1.25": lambda image: 1.25 * image,
    "light from 0.75 to 1.15": lambda image: (image.T * np.linspace(0.75, 1.15, len(image))).T,
}


def texseg(images, strokes):
    return ts.train(images, strokes).predict


def turned(images, strokes):
    model = ts.train(images, strokes)
    return lambda image: np.rot90(model.predict(np.rot90(image)), -1)


def under(light):
    def method(images, strokes):
        model = ts.train(images, strokes)
        return lambda image: model.predict(np.clip(light(image), 0, 255).astype(np.uint8))

    return method


def summary(scores):
    microscopy = np.mean([row for name, row in scores.items() if not name.startswith("mosaic")], axis=0)
    return {"mosaic": scores["mosaic/same_image"], "microscopy mean": microscopy}


def table(columns):
    rows = list(next(iter(columns.values())))
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in rows:
        cells = (" / ".join(f"{value:.1f}" for value in column.get(row, ())) for column in columns.values())
        print(f"| {row} |", " | ".join(cells), "|")
    print(flush=True)


def stored(name):
    return json.loads(Path(__file__).with_name(name).read_text())


def first_strokes(suites, run_peers):
    scores = {"texseg": cases.evaluate(texseg, suites)} | stored("peer-scores.json")
    if run_peers:
        scores |= {peer.__name__: cases.evaluate(peer, suites) for peer in (peers.scikit_image, peers.ilastik_recipe)}
    table(
        {
            name: rows | (summary(rows) if rows.keys() == scores["texseg"].keys() else {})
            for name, rows in scores.items()
        }
    )


def after_corrections(suites, run_peers):
    forest = corrections.evaluate(peers.ilastik_recipe, suites) if run_peers else stored("correction-scores.json")
    scores = {"texseg": corrections.evaluate(texseg, suites), "ilastik_recipe": forest}
    print("After 20 corrections: error / IoU / obeyed / broken")
    for rows in scores.values():
        rows["microscopy mean"] = np.mean([row for name, row in rows.items() if name != "mosaic"], axis=0)
    table(scores)


def outline_errors(suites, run_peers):
    for method in (texseg, peers.ilastik_recipe)[: 1 + run_peers]:
        for seed in (0, 1):
            print(
                f"Outlines, {method.__name__}, seed {seed}: pixels, % of area", outlines.evaluate(method, suites, seed)
            )


def other_conditions(suites, _):
    variants = {name: cases.evaluate(under(light), suites) for name, light in LIGHTS.items()}
    variants["turned by 90°"] = cases.evaluate(turned, suites)
    for name, style in restroke.STYLES.items():
        repainted = {s: [c._replace(strokes=style(c, i)) for i, c in enumerate(suite)] for s, suite in suites.items()}
        variants[f"strokes: {name}"] = cases.evaluate(texseg, repainted)
    groups = ("mosaic", "microscopy mean")
    table({group: {name: summary(rows)[group] for name, rows in variants.items()} for group in groups})


def mosaics(suites, _):
    separate = np.mean([from_separate_images(case) for case in suites["mosaic"]], axis=0)
    print("Mosaics, one image for each class:", separate.round(1))
    for half, name in enumerate(("left", "right")):
        errors, misses = zip(*(clustered(case, half) for case in suites["mosaic"]), strict=True)
        print(f"Clustering the {name} halves: {np.mean(errors):.1f} % error; proposed less true count {misses}")


def sureness(suites, _):
    for name, suite in suites.items():
        figures = np.mean([calibration(case) for case in suite], axis=0).round(2)
        print(name, "mean top probability, accuracy, AUC, agreement of strokes:", figures)


def clustered(case, half):
    image, truth = np.hsplit(case.image, 2)[half], np.hsplit(case.truth, 2)[half]
    count = len(np.unique(truth))
    overlap = ts.measure(ts.cluster(image, count).predict(image), truth).confusion
    return 100 - 100 * overlap[linear_sum_assignment(-overlap)].sum() / truth.size, len(
        ts.cluster(image).classes
    ) - count


def from_separate_images(case):
    """Each class is the largest square of its texture in the left half, fully labelled."""
    from scipy.ndimage import distance_transform_cdt

    crops, ids = [], np.unique(case.truth)
    for c in ids:
        depth = distance_transform_cdt(np.pad(np.hsplit(case.truth, 2)[0] == c, 1))[1:-1, 1:-1]
        (y, x), r = np.unravel_index(depth.argmax(), depth.shape), depth.max() - 1
        crops.append(case.image[y - r : y + r + 1, x - r : x + r + 1])
    model = ts.train(crops, [np.full(crop.shape, c) for crop, c in zip(crops, ids, strict=True)])
    return cases.score(model.predict(case.image), case.truth)


def calibration(case):
    model, known = ts.train(case.image, case.strokes), case.truth > 0
    top, right = (
        model.predict_proba(case.image).max(axis=0)[known],
        (model.predict(case.image) == case.truth)[known],
    )
    return top.mean(), right.mean(), roc_auc_score(right[::7], top[::7]), np.nanmean(model.report.accuracy)


def audits(suites, _):
    """The truth answers 200 points, in several draws for each case."""
    found = {name: np.concatenate([list(intervals(case)) for case in suite]) for name, suite in suites.items()}
    for name, rows in (found | {"all": np.concatenate(list(found.values()))}).items():
        holds, width, plain, off, map_off = rows.mean(axis=0)
        print(f"{name}: {holds:.1%} of {len(rows)} intervals hold the truth, at {width / plain:.2f} of a plain count's")
        print(f"  width. The estimate is off by {100 * off:.1f} points, and the map by {100 * map_off:.1f}.")


def intervals(case):
    model, known = ts.train(case.image, case.strokes), case.truth[case.truth > 0]
    for seed in range(100, 105):
        sample = ts.audit(model, case.image, 200, seed)
        answers = case.truth[tuple(sample.points.T)]
        for row in sample.estimate(answers * np.isin(answers, model.class_ids)).rows:
            true = np.mean(known == row["class"])
            plain = 2 * 1.96 * np.sqrt(true * (1 - true) / 200)
            errors = abs(row["fraction"] - true), abs(row["map_fraction"] - true)
            yield row["low"] <= true <= row["high"], row["high"] - row["low"], plain, *errors


def volume(folder):
    """Every 30th plane trains, whole or as strokes, and the others score; a mean over four choices of planes."""
    image, truth = ts.open_image(folder / "image.tif"), 1 + np.asarray(ts.open_image(folder / "labels.tif"))
    rows = np.indices(truth.shape[1:])[0] % 16 == 0  # sets the length of the strokes
    styles = {
        "whole planes": lambda z: truth[z],
        "strokes": lambda z: restroke.wandering(cases.Case(truth[z], truth[z], truth[z] * rows), 3, 1, z),
    }
    for (name, paint), volumetric in product(styles.items(), (None, False)):
        scores = []
        for first in (5, 12, 20, 27):
            strokes, others = np.zeros_like(truth), truth.copy()
            for z in range(first, len(truth), 30):
                strokes[z], others[z] = paint(z), 0
            model = ts.train(image, strokes, ts.Settings(volumetric=volumetric))
            scores.append(cases.score(model.predict(image), others))
        print(f"Volume from {name}, volumetric={volumetric}:", np.mean(scores, axis=0).round(2))


PARTS = {
    "first": first_strokes,
    "corrections": after_corrections,
    "outlines": outline_errors,
    "conditions": other_conditions,
    "mosaics": mosaics,
    "sureness": sureness,
    "audit": audits,
}


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Run just these parts.")
@click.option("--run-peers", is_flag=True, help="Score the runnable peers anew, in place of their stored scores.")
@click.option("--volume", "stack", type=click.Path(exists=True, path_type=Path), help="Holds image.tif and labels.tif.")
def main(folder, only, run_peers, stack):
    """FOLDER holds SUITE/CASE/{image,truth,strokes}.png."""
    suites = cases.load_all(folder)
    for name in only or PARTS:
        PARTS[name](suites, run_peers)
    if stack:
        volume(stack)


if __name__ == "__main__":
    main()
