"""A study of many images: adding, opening, stepping through and running it. Run it under a display, or xvfb-run."""

import gc
import tempfile
import time
from pathlib import Path

import click
import napari
import numpy as np
import psutil
from PIL import Image
from qtpy.QtWidgets import QApplication
from viewer import SAMPLE, until

import napari_texseg as ts


def timed(title, work):
    started = time.perf_counter()
    result = work()
    print(f"| {title} | {time.perf_counter() - started:.2f} s |", flush=True)
    return result


def made_study(folder, count, painted):
    """Every picture differs. The first has long strokes, and the other painted ones a short one for each class."""
    for number in range(count):
        path = folder / f"group {number % 4}" / f"{number:04}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(np.roll(SAMPLE.image, divmod(number, 50), (0, 1))).save(path, compress_level=1)
    study = timed(f"Add {count} pictures of 512², in Python", lambda: ts.Study().with_images(folder).with_groups())
    study = study.with_strokes("0000.png", SAMPLE.strokes)
    for number in range(1, painted):
        truth, strokes = np.roll(SAMPLE.truth, divmod(number, 50), (0, 1)), np.zeros_like(SAMPLE.truth)
        for label in (1, 2, 3):
            y, x = np.random.default_rng(number).choice(np.argwhere(truth == label))
            strokes[y : y + 5, x : x + 40] = label * (truth[y : y + 5, x : x + 40] == label)
        study = study.with_strokes(f"{number:04}.png", strokes)
    timed("Save", lambda: study.save(folder / "work.strokes"))
    return timed("Open, in Python", lambda: ts.Study.load(folder / "work.strokes"))


def where_next(widget):
    project, waits = widget.project, []
    timed(
        "Look the study over", lambda: until(lambda: len(project.guide.tour.impressions) == len(project.study.images))
    )
    for visit in range(1, 11):
        started = time.perf_counter()
        widget.where_next.go()
        until(lambda v=visit: len(project.guide.tour.visits) == v)
        waits.append(time.perf_counter() - started)
        until(lambda: not project.busy)
    print(f"| Where next, to its picture: median, worst of 10 | {np.median(waits):.2f}, {max(waits):.2f} s |")


def in_the_viewer(path, steps):
    viewer = napari.Viewer()
    viewer.window.resize(1440, 900)
    widget = viewer.window.add_plugin_dock_widget("napari-texseg", "Segment")[1]
    project = widget.project

    def shown():
        QApplication.processEvents()
        until(lambda: (result := widget.labels_on_screen) and result.layer is not None and not result.busy)

    timed(
        "Open, in the viewer, to the first picture",
        lambda: (widget.files.open_study(path), QApplication.processEvents()),
    )
    timed("... and on to its labels, with training", shown)
    widget.classes[0][0].native.click()
    until(lambda: not project.busy)
    strokes = []
    for index in range(20):
        layer, before = widget.view().painting.strokes.layer, project.flow.draft.version
        point = np.random.default_rng(index).integers(20, 490, 2)
        layer.paint(point, int(SAMPLE.truth[tuple(point)]))
        started = time.perf_counter()
        until(lambda b=before: project.flow.draft.version != b and not widget.labels_on_screen.busy)
        strokes.append(time.perf_counter() - started)
        until(lambda: not project.busy)
    print(f"| Stroke to view: median, worst of 20 | {np.median(strokes):.2f}, {max(strokes):.2f} s |")
    where_next(widget)
    times, memory = [], []
    for _ in range(steps):
        started = time.perf_counter()
        widget.images.step(1)
        shown()
        times.append(time.perf_counter() - started)
        QApplication.sendPostedEvents(None, 52)  # deferred deletion, which Qt's own loop does
        memory.append(psutil.Process().memory_info().rss / 2**20)
    print(f"| Step to the next picture and its labels: median, worst | {np.median(times):.2f}, {max(times):.2f} s |")
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 4))
    print(f"| Peak memory in each quarter of {steps} steps | {quarters} MB |", flush=True)
    project.saved = project.study  # or it would be offered for recovery
    viewer.close()
    gc.collect()


@click.command()
@click.option("--images", default=2000)
@click.option("--painted", default=30)
@click.option("--steps", default=200)
@click.option("--run/--no-run", default=True)
def main(images, painted, steps, run):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "study")
        folder.mkdir()
        ts.train(SAMPLE.image, SAMPLE.strokes).predict(SAMPLE.image)  # loads the compiled kernels
        print("| Step | |\n|---|---|")
        study = made_study(folder, images, painted)
        in_the_viewer(folder / "work.strokes", steps)
        if run:
            timed("Run", lambda: study.run(Path(name, "out")))
            timed("Run again, with nothing changed", lambda: study.run(Path(name, "out")))


if __name__ == "__main__":
    main()
