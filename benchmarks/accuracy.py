"""Error and IoU on the labelled cases, beside the peers; then other strokes, other light, and no strokes."""

import json
from pathlib import Path

import cases
import click
import numpy as np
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
        print(f"| {row} |", " | ".join("{:.1f} / {:.1f}".format(*column[row]) for column in columns.values()), "|")
    print()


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
    sureness, right = (
        model.predict_proba(case.image).max(axis=0)[known],
        (model.predict(case.image) == case.truth)[known],
    )
    return sureness.mean(), right.mean(), roc_auc_score(right[::7], sureness[::7])


def volume(folder):
    """Three planes of labels train; the others score."""
    image, truth = ts.open_image(folder / "image.tif"), 1 + np.asarray(ts.open_image(folder / "labels.tif"))
    strokes = np.zeros_like(truth)
    strokes[20::30] = truth[20::30]
    for pinned in ({}, {"volumetric": False}, {"stride": 2}):
        model = ts.train(image, strokes, ts.Settings(**pinned))
        print(f"Volume, {pinned}:", np.round(cases.score(model.predict(image), truth * (strokes == 0)), 1))


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--run-peers", is_flag=True, help="Score the two runnable peers anew, in place of their stored scores.")
@click.option("--volume", "stack", type=click.Path(exists=True, path_type=Path), help="Holds image.tif and labels.tif.")
def main(folder, run_peers, stack):
    """FOLDER holds SUITE/CASE/{image,truth,strokes}.png."""
    suites = {suite.name: cases.load(suite) for suite in sorted(folder.iterdir())}
    scores = {"texseg": cases.evaluate(texseg, suites)} | json.loads(
        Path(__file__).with_name("peer-scores.json").read_text()
    )
    if run_peers:
        scores |= {peer.__name__: cases.evaluate(peer, suites) for peer in (peers.scikit_image, peers.ilastik_recipe)}
    table({name: rows | summary(rows) for name, rows in scores.items()})

    variants = {name: cases.evaluate(under(light), suites) for name, light in LIGHTS.items()}
    for name, style in restroke.STYLES.items():
        repainted = {s: [c._replace(strokes=style(c, i)) for i, c in enumerate(suite)] for s, suite in suites.items()}
        variants[f"strokes: {name}"] = cases.evaluate(texseg, repainted)
    table(
        {
            group: {name: summary(rows)[group] for name, rows in variants.items()}
            for group in ("mosaic", "microscopy mean")
        }
    )

    print(
        "Mosaics, one image for each class:",
        np.mean([from_separate_images(c) for c in suites["mosaic"]], axis=0).round(1),
    )
    for half, name in enumerate(("left", "right")):
        errors, misses = zip(*(clustered(case, half) for case in suites["mosaic"]), strict=True)
        print(f"Clustering the {name} halves: {np.mean(errors):.1f} % error; proposed less true count {misses}")
    for name, suite in suites.items():
        print(name, "mean sureness, accuracy, AUC:", np.mean([calibration(case) for case in suite], axis=0).round(2))
    if stack:
        volume(stack)


if __name__ == "__main__":
    main()
